"""Choosing: among algorithms, and among one algorithm's parameters, and the weights of a blend."""
