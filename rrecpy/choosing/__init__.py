"""Choosing: among algorithms, and among one algorithm's parameters."""
