"""Predictions, lists and scores become numbers: as a rule, one for each user."""

# Importing a file enters its metrics in the registry.
from rrecpy.metrics import auc, catalogue, errors, ranking  # noqa: F401
