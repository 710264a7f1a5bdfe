"""The algorithms of an experiment: their labels, and the parameters that vary under one label."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

from rrecpy.algorithms.registry import Algorithm
from rrecpy.choosing.tuning import Search
from rrecpy.evaluation.runner import convention_of
from rrecpy.splits.folds import EvalModel


class Entry(NamedTuple):
    """One configured algorithm. `varied` holds the parameters that tell it from others of its label."""

    label: str
    algorithm: Algorithm
    varied: dict[str, Any]


def labelled_algorithms(algorithms: Any) -> dict[str, list[Any]]:
    """The `algorithms` argument as a list for each label. Without labels, each is labelled as it is written."""
    if isinstance(algorithms, Mapping):
        pairs = list(algorithms.items())
    else:
        pairs = [(each, each) for each in _listed(algorithms)]
    return {label: _listed(given) for label, given in by_label("algorithms", pairs).items()}


def by_label(argument: str, pairs: Sequence[tuple[Any, Any]]) -> dict[str, Any]:
    """The values by their labels as text, which must be distinct."""
    if not pairs:
        raise ValueError(f"{argument} is empty. Give at least one.")
    labelled = {}
    for label, value in pairs:
        if str(label) in labelled:
            raise ValueError(f"{argument} has {str(label)!r} twice. Drop one, or give each its own label.")
        labelled[str(label)] = value
    return labelled


def entries_of(label: str, given: list[Any], e: EvalModel) -> list[Entry]:
    """The algorithms under one label, checked for training on `e`."""
    if not given:
        raise ValueError("The list is empty. Give at least one algorithm, or drop the label.")
    algorithms = [convention_of(e).configure(each, {}, e.data) for each in given]
    bases = [untuned(algorithm) for algorithm in algorithms]
    if len({base.name for base in bases}) != 1:
        raise ValueError(
            f"A list under one label is a grid: one algorithm with different parameters. {given} is not. "
            "Give each algorithm its own label."
        )
    cells = [{name: _cell(value) for name, value in base.params.items()} for base in bases]
    names = [name for name in cells[0] if len({each.get(name) for each in cells}) > 1]
    entries = [
        Entry(label, algorithm, {name: own.get(name) for name in names})
        for algorithm, own in zip(algorithms, cells, strict=True)
    ]
    if len({tuple(entry.varied.values()) for entry in entries}) < len(entries):
        raise ValueError(
            f"Two of {given} show the same parameters, so their rows could not be told apart. Drop one, or "
            "give each its own label."
        )
    return entries


def untuned(algorithm: Algorithm) -> Algorithm:
    """The algorithm itself or, if it is tuned, the one that its search starts from."""
    return algorithm.spec.train.base if isinstance(algorithm.spec.train, Search) else algorithm


def _listed(given: Any) -> list[Any]:
    is_several = hasattr(given, "__iter__") and not isinstance(given, str | Mapping)
    return list(given) if is_several else [given]


def _cell(value: Any) -> Any:
    """A parameter's value as a table can hold it."""
    return value if value is None or isinstance(value, Real | str) else repr(value)
