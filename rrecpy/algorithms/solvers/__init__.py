"""The numerical methods that algorithms train by."""
