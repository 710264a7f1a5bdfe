"""The two ways to search parameters. Each returns what it tried, in order."""

import math
import threading
from collections.abc import Callable
from itertools import product
from typing import Any

from rrecpy.algorithms.parameters import Range
from rrecpy.runtime.checks import import_extra
from rrecpy.runtime.threads import portion, serial_map

Params = dict[str, Any]
Space = tuple[tuple[str, Any], ...]  # Each parameter with its Range, or its tuple of values.
_VERBOSITY = threading.Lock()


def search_grid(space: Space, gain: Callable[[Params], float]) -> list[Params]:
    """Every combination."""
    values = dict(space)
    tried = [dict(zip(values, combination, strict=True)) for combination in product(*values.values())]
    serial_map(gain, tried)
    return tried


def search_ranges(
    space: Space, gain: Callable[[Params], float], defaults: Params, trials: int, seed: int
) -> list[Params]:
    """The defaults, if the space holds them, and then Optuna's tree-structured Parzen estimator."""
    optuna = import_extra("optuna", "tune")
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=max(3, trials // 3))
    with _VERBOSITY:  # Optuna announces each study, and its verbosity is one setting for the whole process.
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        optuna.logging.set_verbosity(verbosity)

    tried, gains = [], []
    starts_at_defaults = all(_holds(values, defaults[name]) for name, values in space)
    for number in range(trials):
        trial = None if number == 0 and starts_at_defaults else study.ask()
        tried.append(defaults if trial is None else {name: _suggest(trial, name, values) for name, values in space})
        with portion(1 / trials):
            gains.append(gain(tried[-1]))
        if trial is not None and math.isnan(gains[-1]):
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
        elif trial is not None:
            study.tell(trial, gains[-1])
    return tried


def _holds(values: Any, default: Any) -> bool:
    """A default of None is one that the algorithm derives from the data."""
    if isinstance(values, Range):
        return default is None or values.low <= default <= values.high
    return default in values


def _suggest(trial: Any, name: str, values: Any) -> Any:
    if not isinstance(values, Range):
        return values[trial.suggest_categorical(name, range(len(values)))]
    if isinstance(values.low, int) and isinstance(values.high, int):
        return trial.suggest_int(name, values.low, values.high, log=values.log)
    # Three digits are all that matter, and can be copied into a paper.
    rounded = float(f"{trial.suggest_float(name, values.low, values.high, log=values.log):.3g}")
    return min(max(rounded, values.low), values.high)
