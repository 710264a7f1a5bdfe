"""Choosing among algorithms, among one algorithm's parameters, and among a blend's weights."""
