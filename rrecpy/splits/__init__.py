"""Ratings become folds: pairs of a training set and a test set."""
