"""Training one model on all the data, using it, and keeping it."""
