"""Experiments: data sets x folds x algorithms x metrics, with results that are kept."""
