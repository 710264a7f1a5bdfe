"""What the parts of a saved model of format 1 are today."""

from typing import Any

# Format 1 named each part by its class.
TAGS = {
    "BiasScorer": "biases",
    "ClampedFactors": "clamped factors",
    "DenseLinearScorer": "dense weights",
    "FactorScorer": "factors",
    "FixedNeighbours": "rrecsys neighbours",
    "ItemNeighbours": "item neighbours",
    "Model": "model",
    "PairwiseFactors": "pairwise factors",
    "ProjectedFactors": "projected factors",
    "RandomScorer": "random",
    "RankingFactors": "ranking factors",
    "RatingFactors": "rating factors",
    "Ratings": "ratings",
    "ReweightedFactors": "rrecsys factors",
    "Ridge": "ridge",
    "Rows": "rows",
    "RrecsysModel": "rrecsys model",
    "Scale": "scale",
    "SlopeOne": "slope one",
    "SparseLinearScorer": "sparse weights",
    "Tuning": "tuning",
    "UserMeans": "user means",
    "UserNeighbours": "user neighbours",
    "WeightedFactors": "weighted factors",
}
# A field's name today, or None if it is gone. Fields that came later take their defaults.
_FIELDS: dict[tuple[str, str], str | None] = {("Ratings", "split_order"): None}


def from_format_1(name: str, fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The tag and the fields for a class name and its fields."""
    return TAGS[name], {new: value for old, value in fields.items() if (new := _FIELDS.get((name, old), old))}
