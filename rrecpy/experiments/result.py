"""What an experiment returns: LensKit's three tables, each built when it is first read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rrecpy.experiments.columns import FAILURE_COLUMNS, KEYS, PREDICTION_COLUMNS, TIMES, USER_COLUMNS, Layout
from rrecpy.experiments.jobs import Failure, Finished, Task
from rrecpy.runtime.values import lazy
from rrecpy.splits.fold import Fold

_COUNTS = ("NUsers", "NAttempted", "NGood")


@dataclass(frozen=True, eq=False, repr=False)
class ExperimentResult:
    """The tables of an experiment, as `train_test` returns them.

    Each starts with Algorithm, DataSet, Partition (from 0) and the parameters that vary in a grid.

    Attributes
    ----------
    summary, users, predictions : pandas.DataFrame
        A row for each algorithm and partition; for each test user in those; and for each test rating.
    averages : pandas.DataFrame
        The summary's means over partitions; empty where a job failed, since that would be a mean of other folds.
    tuning : pandas.DataFrame
        A row for each trial of a tuned or blended algorithm in each partition, and whether it was chosen.
    failures : pandas.DataFrame
        The Error and Traceback of each job that failed. The other tables have no rows for those.
    manifest : dict
        Seeds, versions, hashes and parameters, and how many jobs were run, reused and failed.
    """

    _tasks: Sequence[Task]
    _results: Sequence[Finished | Failure]
    _layout: Layout
    manifest: dict[str, Any]

    @lazy
    def summary(self) -> pd.DataFrame:
        """A row for each algorithm and partition. Times are in milliseconds."""
        outcomes = [finished.outcome for _, finished in self._finished]
        times = np.array([(each.build_seconds, each.test_seconds) for each in outcomes]).reshape(-1, 2)
        times = pd.DataFrame(np.rint(1000 * times).astype(np.int64), columns=TIMES)
        metrics = pd.DataFrame([each.overall for each in outcomes], dtype=float)
        metrics = metrics.reindex(columns=list(self._layout.overall.values())).set_axis(
            list(self._layout.overall), axis=1
        )
        return self._keyed([place for place, _ in self._finished], _with_counts(times.join(metrics)))

    @lazy
    def averages(self) -> pd.DataFrame:
        """The means of `summary` over partitions, for each data set and algorithm."""
        keys = ["DataSet", "Algorithm", *self._layout.varied]
        failing = {
            id(task.entry) for task, each in zip(self._tasks, self._results, strict=True) if isinstance(each, Failure)
        }
        is_whole = np.array([id(self._tasks[place].entry) not in failing for place, _ in self._finished], bool)
        values = self.summary.drop(columns=[*keys, "Partition"]).astype(float)
        values[~is_whole] = np.nan
        return self.summary[keys].join(values).groupby(keys, sort=False, dropna=False).mean().reset_index()

    @lazy
    def users(self) -> pd.DataFrame:
        """A row for each algorithm, partition and test user. TestTime is in seconds."""
        filled = {key for _, finished in self._finished for key in finished.outcome.per_user}
        keys = {name: key for name, key in self._layout.per_user.items() if key in filled}
        return _with_counts(self._stacked(self._finished, partial(_user_rows, keys), [*USER_COLUMNS, *keys]))

    @lazy
    def tuning(self) -> pd.DataFrame:
        """A row for each trial in each partition."""
        trials = [(place, row) for place, each in self._finished if each.tuning for row in each.tuning["trials"]]
        table = pd.DataFrame([row for _, row in trials] or {"trial": [], "chosen": np.empty(0, bool)})
        keyed = self._keyed([place for place, _ in trials], table[[*table.columns.drop("chosen"), "chosen"]])
        # A parameter that varies in one algorithm's grid may be tuned in another.
        return keyed.T.groupby(level=0, sort=False).first().T.infer_objects() if keyed.columns.has_duplicates else keyed

    @lazy
    def predictions(self) -> pd.DataFrame:
        """A row for each algorithm that predicted ratings and each test rating."""
        predicting = [(place, each) for place, each in self._finished if len(each.predictions)]
        return self._stacked(predicting, _prediction_rows, PREDICTION_COLUMNS)

    @lazy
    def failures(self) -> pd.DataFrame:
        """A row for each job that raised an error."""
        failed = {place: each for place, each in enumerate(self._results) if isinstance(each, Failure)}
        return self._keyed(list(failed), pd.DataFrame(list(failed.values()), columns=FAILURE_COLUMNS))

    def __repr__(self) -> str:
        jobs = self.manifest["jobs"]
        counts = f"Jobs: {jobs['run']:,} run, {jobs['reused']:,} reused, {jobs['failed']:,} failed."
        if not self._finished:
            return counts
        table = self.averages.drop(columns=list(_COUNTS), errors="ignore")
        table = table.drop(
            columns=[name for name in self._layout.overall if name in table and self.summary[name].isna().all()]
        )
        shown = table.astype(object).mask(table.isna(), "").astype(str)
        for name in table.columns[2 + len(self._layout.varied) :]:
            shown[name] = table[name].map(("{:,.0f} ms" if name in TIMES else "{:.4f}").format, "ignore")
        return f"Means over partitions:\n{shown.to_string(index=False, na_rep='')}\n{counts}"

    @lazy
    def _finished(self) -> list[tuple[int, Finished]]:
        return [(place, each) for place, each in enumerate(self._results) if isinstance(each, Finished)]

    def _keyed(self, places: Any, table: pd.DataFrame) -> pd.DataFrame:
        """`table` after the key columns of the task at each row's place."""
        keys = pd.DataFrame([(task.entry.label, task.dataset, task.job.fold - 1) for task in self._tasks], columns=KEYS)
        for name in self._layout.varied:
            keys[name] = _parameter_column([task.entry.varied.get(name) for task in self._tasks])
        return pd.concat([keys.take(places).reset_index(drop=True), table], axis=1)

    def _stacked(
        self,
        finished: list[tuple[int, Finished]],
        rows_of: Callable[[Fold, Finished], dict[str, Any]],
        columns: Sequence[str],
    ) -> pd.DataFrame:
        by_fold: dict[tuple[str, int], list[tuple[int, Finished]]] = {}
        for place, job in finished:
            task = self._tasks[place]
            by_fold.setdefault((task.dataset, task.job.fold), []).append((place, job))
        tables = {}
        for (_, number), own in by_fold.items():
            fold = self._tasks[own[0][0]].job.e.fold(number)
            for place, job in own:
                tables[place] = pd.DataFrame(rows_of(fold, job), copy=False).reindex(columns=columns)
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


def _user_rows(keys: dict[str, str], fold: Fold, finished: Finished) -> dict[str, Any]:
    """Users are scored together, so each gets the share of the time that their test ratings make up."""
    outcome, test = finished.outcome, fold.test
    tested = test.user_counts[outcome.users]
    fixed = test.users[outcome.users], outcome.test_seconds * tested / test.size, fold.activity[outcome.users], tested
    values = {name: outcome.per_user[key] for name, key in keys.items() if key in outcome.per_user}
    return dict(zip(USER_COLUMNS, fixed, strict=True)) | values


def _prediction_rows(fold: Fold, finished: Finished) -> dict[str, Any]:
    test = fold.test
    ids = test.users.take(test.user_positions()), test.items.take(test.rows.indices)
    return dict(zip(PREDICTION_COLUMNS, (*ids, test.rows.values, finished.predictions), strict=True))


def _with_counts(table: pd.DataFrame) -> pd.DataFrame:
    """Counts as integers, of the nullable kind where a ranker leaves some empty."""
    counts = [name for name in _COUNTS if name in table]
    return table.astype({name: "Int64" if table[name].isna().any() else "int64" for name in counts})


def _parameter_column(values: list[Any]) -> Any:
    column = pd.array(values)
    if column.dtype.kind in "biuf":
        return column
    return pd.Series([np.nan if value is None else str(value) for value in values])
