"""Registering a metric of one's own."""

import rrecpy as rr
from rrecpy.metrics import registry


def test_a_function_passed_directly_keeps_its_direction_and_version(monkeypatch):
    monkeypatch.setattr(registry, "_registry", dict(registry._registry))

    def worst_miss(predictions):
        return (predictions["prediction"] - predictions["rating"]).abs().max()

    rr.register_metric(worst_miss, higher_is_better=False, version=2)
    metric = registry.one_metric("worst_miss")
    assert (metric.higher_is_better, metric.version) == (False, 2)
