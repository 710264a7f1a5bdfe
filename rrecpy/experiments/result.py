"""What an experiment returns: LensKit's three tables, each built when it is first read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rrecpy.experiments.jobs import Failure, Task
from rrecpy.experiments.measuring import Outcome
from rrecpy.experiments.metrics import Metric
from rrecpy.runtime.values import lazy
from rrecpy.splits.folds import Fold

_KEYS = ("Algorithm", "DataSet", "Partition")
_TIMES = ("BuildTime", "TestTime")
_USER_COLUMNS = ("User", "TestTime", "TrainEvents", "TestEvents")
_PREDICTION_COLUMNS = ("User", "Item", "Rating", "Prediction")
_FAILURE_COLUMNS = ("Error", "Traceback")
_COUNTS = ("NUsers", "NAttempted", "NGood")


class Layout(NamedTuple):
    """The columns that depend on the experiment: the parameters that vary, and the metrics."""

    varied: list[str]
    overall: list[str]
    per_user: list[str]


def layout_of(varied: Sequence[str], metrics: Sequence[Metric]) -> Layout:
    """The columns, if no two in a table would share a name."""
    overall, per_user = ([name for metric in metrics for name in metric.columns[side]] for side in (0, 1))
    layout = Layout(list(dict.fromkeys(varied)), overall, per_user)
    for own in ((*_TIMES, *overall), (*_USER_COLUMNS, *per_user), _PREDICTION_COLUMNS, _FAILURE_COLUMNS):
        if len(repeated := (names := pd.Index([*_KEYS, *layout.varied, *own]))[names.duplicated()]):
            raise ValueError(
                f"Two columns would be named {repeated[0]!r}. Rename the metric function or the parameter."
            )
    return layout


@dataclass(frozen=True, eq=False, repr=False)
class ExperimentResult:
    """The tables of an experiment, as `train_test` returns them.

    Each starts with Algorithm, DataSet, Partition (from 0) and the parameters that vary in a grid.

    Attributes
    ----------
    summary, users, predictions : pandas.DataFrame
        A row for each algorithm and partition; for each test user in those; and for each test rating.
    averages : pandas.DataFrame
        The summary's means over partitions.
    failures : pandas.DataFrame
        The Error and Traceback of each job that failed. The other tables have no rows for those.
    manifest : dict
        Seeds, versions, hashes and parameters, and how many jobs were run, reused and failed.
    """

    _tasks: Sequence[Task]
    _results: Sequence[Outcome | Failure]
    _layout: Layout
    manifest: dict[str, Any]

    @lazy
    def summary(self) -> pd.DataFrame:
        """A row for each algorithm and partition. Times are in milliseconds."""
        outcomes = [outcome for _, outcome in self._finished]
        times = np.array([(each.build_seconds, each.test_seconds) for each in outcomes]).reshape(-1, 2)
        times = pd.DataFrame(np.rint(1000 * times).astype(np.int64), columns=_TIMES)
        metrics = pd.DataFrame([each.overall for each in outcomes], columns=self._layout.overall, dtype=float)
        return self._keyed([place for place, _ in self._finished], _with_counts(times.join(metrics)))

    @lazy
    def averages(self) -> pd.DataFrame:
        """The means of `summary` over partitions, for each data set and algorithm."""
        keys = ["DataSet", "Algorithm", *self._layout.varied]
        groups = self.summary.drop(columns="Partition").groupby(keys, sort=False, dropna=False)
        return groups.mean().astype(float).reset_index()

    @lazy
    def users(self) -> pd.DataFrame:
        """A row for each algorithm, partition and test user. TestTime is in seconds."""
        filled = {name for _, outcome in self._finished for name in outcome.per_user}
        columns = [*_USER_COLUMNS, *(name for name in self._layout.per_user if name in filled)]
        return _with_counts(self._stacked(self._finished, _user_rows, columns))

    @lazy
    def predictions(self) -> pd.DataFrame:
        """A row for each algorithm that predicted ratings and each test rating."""
        predicting = [(place, outcome) for place, outcome in self._finished if len(outcome.predictions)]
        return self._stacked(predicting, _prediction_rows, _PREDICTION_COLUMNS)

    @lazy
    def failures(self) -> pd.DataFrame:
        """A row for each job that raised an error."""
        failed = {place: each for place, each in enumerate(self._results) if isinstance(each, Failure)}
        return self._keyed(list(failed), pd.DataFrame(list(failed.values()), columns=_FAILURE_COLUMNS))

    def __repr__(self) -> str:
        jobs = self.manifest["jobs"]
        counts = f"Jobs: {jobs['run']:,} run, {jobs['reused']:,} reused, {jobs['failed']:,} failed."
        if not self._finished:
            return counts
        table = self.averages.drop(columns=list(_COUNTS), errors="ignore")
        shown = table.astype(object).mask(table.isna(), "").astype(str)
        for name in table.columns[2 + len(self._layout.varied) :]:
            shown[name] = table[name].map(("{:,.0f} ms" if name in _TIMES else "{:.4f}").format, "ignore")
        return f"Means over partitions:\n{shown.to_string(index=False, na_rep='')}\n{counts}"

    @lazy
    def _finished(self) -> list[tuple[int, Outcome]]:
        return [(place, each) for place, each in enumerate(self._results) if isinstance(each, Outcome)]

    def _keyed(self, places: Any, table: pd.DataFrame) -> pd.DataFrame:
        """`table` after the key columns of the task at each row's place."""
        keys = pd.DataFrame(
            [(task.entry.label, task.dataset, task.job.fold - 1) for task in self._tasks], columns=_KEYS
        )
        for name in self._layout.varied:
            keys[name] = _parameter_column([task.entry.varied.get(name) for task in self._tasks])
        return pd.concat([keys.take(places).reset_index(drop=True), table], axis=1)

    def _stacked(
        self,
        finished: list[tuple[int, Outcome]],
        rows_of: Callable[[Fold, Outcome], dict[str, Any]],
        columns: Sequence[str],
    ) -> pd.DataFrame:
        by_fold: dict[tuple[str, int], list[tuple[int, Outcome]]] = {}
        for place, outcome in finished:
            task = self._tasks[place]
            by_fold.setdefault((task.dataset, task.job.fold), []).append((place, outcome))
        tables = {}
        for (_, number), own in by_fold.items():
            fold = self._tasks[own[0][0]].e.fold(number)
            for place, outcome in own:
                tables[place] = pd.DataFrame(rows_of(fold, outcome), copy=False).reindex(columns=columns)
        if not tables:
            return self._keyed([], pd.DataFrame(columns=columns))
        places = sorted(tables)
        # Ids of different types share a column as text, in which each is exact.
        as_text = {
            name: str
            for name in ("User", "Item")
            if name in columns and len({table[name].dtype for table in tables.values()}) > 1
        }
        stacked = pd.concat([tables[place].astype(as_text) for place in places], ignore_index=True)
        return self._keyed(np.repeat(places, [len(tables[place]) for place in places]), stacked)


def _user_rows(fold: Fold, outcome: Outcome) -> dict[str, Any]:
    """Users are scored together, so each gets the share of the time that their test ratings make up."""
    train, test, users = fold.train, fold.test, outcome.users
    trained = np.pad(train.user_counts, (0, len(test.users) - len(train.users)))
    tested = test.user_counts[users]
    fixed = test.users[users], outcome.test_seconds * tested / test.size, trained[users], tested
    return dict(zip(_USER_COLUMNS, fixed, strict=True)) | outcome.per_user


def _prediction_rows(fold: Fold, outcome: Outcome) -> dict[str, Any]:
    test = fold.test
    ids = test.users.take(test.user_positions()), test.items.take(test.rows.indices)
    return dict(zip(_PREDICTION_COLUMNS, (*ids, test.rows.values, outcome.predictions), strict=True))


def _with_counts(table: pd.DataFrame) -> pd.DataFrame:
    """Counts as integers, of the nullable kind where a ranker leaves some empty."""
    counts = [name for name in _COUNTS if name in table]
    return table.astype({name: "Int64" if table[name].isna().any() else "int64" for name in counts})


def _parameter_column(values: list[Any]) -> Any:
    column = pd.array(values)
    if column.dtype.kind in "biuf":
        return column
    return pd.Series([np.nan if value is None else str(value) for value in values])
