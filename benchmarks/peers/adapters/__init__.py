"""One module for each library, imported only in the environment that has it.

An adapter builds the library's own data structures, off the clock, and returns the function to time:
it trains, scores and returns the quality.
"""
