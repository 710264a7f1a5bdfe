"""How a convention measures. This is the standard one; others subclass it and join `CONVENTIONS`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from rrecpy.metrics.registry import Metric
from rrecpy.models.model import Model
from rrecpy.models.ranking import Ranking


class Convention:
    """Who is averaged over, and what each metric's name means."""

    # Shown in the corner of result tables.
    caption: ClassVar[str] = ""
    # Whether all users count, even those with nothing to test, and whatever the algorithm has scored.
    counts_everyone: ClassVar[bool] = False
    # What AUC ranks by, if not what the lists do.
    auc_ranking: ClassVar[Ranking | None] = None
    formulas: ClassVar[Mapping[str, Callable[[Any], Any]]] = {}

    def version_of(self, metric: Metric) -> Metric:
        """The metric as this convention computes it."""
        if metric.own or metric.name not in self.formulas:
            return metric
        formula = self.formulas[metric.name]
        return replace(metric, per_user=formula) if metric.per_user else replace(metric, overall=formula)


CONVENTIONS: dict[str, Convention] = {Model.convention: Convention()}
