"""Predictions, lists and scores become numbers: as a rule, one for each user."""
