"""The users' values of a finished experiment, from its result or from its files."""

import json
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

import pandas as pd

from rrecpy.choosing.samples import KEYS, Sample, testable
from rrecpy.evaluation.request import SHARE_NAMES, share_of
from rrecpy.metrics.registry import Metric, named_metrics, one_metric
from rrecpy.runtime.checks import import_extra, listed, plain, suggestion
from rrecpy.runtime.files import file_digest
from rrecpy.runtime.text_safety import spreadsheet_restored

_KEYS = ["Partition", "User", "TrainEvents", "TestEvents"]
# LensKit's per-user columns, and the metrics that each serves.
_SERVES = {"RMSE": ("RMSE", "globalRMSE"), "MAE": ("MAE", "globalMAE"), "nDCG": ("ndcg_predict",)}
_NOT_METRICS = ("NAttempted", "NGood", "Coverage", *SHARE_NAMES)


def is_finished(given: Any) -> bool:
    """Whether it is the result of `train_test`, its table of users, or the path of one of its files."""
    return isinstance(given, str | os.PathLike | pd.DataFrame) or hasattr(given, "manifest")


def finished_samples(source: Any, labels: Any, metric: Any, top_n: int | None) -> dict[str, Sample]:
    """The chosen algorithms and metrics, all by default, for each data set."""
    if isinstance(source, str | os.PathLike):
        users, manifest = _read(Path(source).expanduser())
    else:
        users, manifest = (source, {}) if isinstance(source, pd.DataFrame) else (source.users, source.manifest)
    if lacking := [name for name in ("Algorithm", "DataSet", *_KEYS) if name not in users]:
        raise ValueError(
            f"This is not an experiment's table of users: it has no {lacking[0]}. Pass the result of train_test, or "
            "the file that it wrote as user_output=."
        )
    users = users.assign(Algorithm=_labels(users))
    chosen = list(users["Algorithm"].unique()) if labels is None else list(map(str, labels))
    if labels is None and (failures := manifest.get("failures")):
        raise ValueError(f"Jobs of {failures[0]['algorithm']} failed. Run them again, or list the others' labels.")
    if unknown := set(chosen) - set(known := users["Algorithm"].unique()):
        raise ValueError(f"The experiment has no algorithm {min(unknown)!r}. Its labels: {', '.join(known)}.")
    if len(set(chosen)) < 2:
        raise ValueError("compare needs two or more algorithms. Add one to the experiment, or to the list.")
    offered = _offered(users, manifest, metric)
    metrics = list(offered) if metric is None else testable([_find(each, offered, top_n) for each in listed(metric)])
    samples = {
        dataset: _sample(dataset, rows, chosen, {each: offered[each] for each in metrics}, manifest, metric is None)
        for dataset, rows in users.groupby("DataSet", sort=False)
    }
    if not (samples := {label: sample for label, sample in samples.items() if sample.metrics}):
        raise ValueError("No metric has a value for each user under every algorithm. Add one, such as with top_n=.")
    return samples


def _sample(
    dataset: str, rows: pd.DataFrame, labels: list[str], columns: dict[Metric, str], manifest: Any, may_skip: bool
) -> Sample:
    own = {label: rows[rows["Algorithm"] == label].sort_values(_KEYS[:2], ignore_index=True) for label in labels}
    for label, table in own.items():
        if not table[_KEYS].equals(own[labels[0]][_KEYS]):
            raise ValueError(
                f"On {dataset}, {label} and {labels[0]} have different partitions or users, so they cannot be paired. "
                "Run the experiment again, whole."
            )
    tables, metrics = {label: table[_KEYS].set_axis(KEYS, axis=1) for label, table in own.items()}, []
    for metric, column in columns.items():
        if obstacles := [each for label in labels if (each := _obstacle(own[label], metric, column, label))]:
            if may_skip:
                continue
            raise ValueError(f"On {dataset}, {obstacles[0]}")
        metrics.append(metric)
        share = (kind := share_of(metric)) and (kind.name if kind.name in rows else "fallback")
        for label, table in own.items():
            values = pd.DataFrame({("value", metric.column): table[column]})
            values["fallback", metric.column] = table.get(share, float("nan"))
            tables[label] = tables[label].join(values.set_axis(values.columns.to_flat_index(), axis=1))
    known = manifest.get("datasets", {}).get(dataset, {})
    about = {"protocol": known.get("protocol", known.get("split", "")), "caption": known.get("caption", "")}
    about |= {"repeats": known.get("repeats", 1), "seed": known.get("seed"), "convention": known.get("convention")}
    return Sample(tables, metrics, about | {"threshold": known.get("positive_threshold")})


def _obstacle(table: pd.DataFrame, metric: Metric, column: str, label: str) -> str | None:
    if table[column].isna().all():
        return f"{label} has no {metric.column}. Choose another metric, or list the other algorithms' labels."
    if "predictions" in metric.needs and "Coverage" in table and table["Coverage"].lt(1).any():
        return (
            f"{label} left some ratings unpredicted, so its errors are over other ratings than the rest. Use "
            "compare(e, algorithms, ...), which fills them."
        )
    return None


def _labels(users: pd.DataFrame) -> pd.Series:
    """Each row's algorithm, with the parameters that vary in its grid."""
    varied = list(users.columns[users.columns.get_loc("Partition") + 1 : users.columns.get_loc("User")])
    groups = users.groupby(["Algorithm", *varied], sort=False, dropna=False).ngroup()
    labels = {}
    for number, row in users.assign(group=groups).drop_duplicates("group").set_index("group").astype(object).iterrows():
        settings = ", ".join(f"{name}={str(row[name]).removesuffix('.0')}" for name in varied if pd.notna(row[name]))
        labels[number] = f"{row['Algorithm']} ({settings})" if settings else str(row["Algorithm"])
    return groups.map(labels)


def _offered(users: pd.DataFrame, manifest: Any, asked: Any) -> dict[Metric, str]:
    """The metrics that have a column, of those whose direction the manifest, their name or `asked` tells."""
    offered, own = dict[Metric, str](), manifest.get("own_metrics", {})
    given = {each.name: each for one in listed(asked) if not isinstance(one, str | None) for each in named_metrics(one)}
    for column in users.columns[users.columns.get_loc("TestEvents") + 1 :].difference(_NOT_METRICS, sort=False):
        stem, _, cutoff = column.partition("@")
        top_n = int(cutoff) if cutoff.isdecimal() else None
        if about := own.get(column):
            metrics = [Metric(stem, tuple(about["needs"]), float, None, about["higher_is_better"], top_n=top_n)]
        elif stem in given:
            metrics = [replace(given[stem], top_n=top_n)]
        else:
            metrics = []
            with suppress(ValueError):
                metrics = list(named_metrics(_SERVES.get(column, column)))
        offered |= {metric: column for metric in metrics if metric.can_be_tested}
    return offered


def _find(given: Any, offered: dict[Metric, str], top_n: int | None) -> Metric:
    try:
        wanted = one_metric(given).column
    except ValueError:
        wanted = str(given)
    name, _, cutoff = wanted.partition("@")
    cutoff = cutoff or str(top_n or "")
    found = [
        each
        for each in offered
        if plain(each.name) == plain(name) and (each.top_n is None or cutoff in ("", str(each.top_n)))
    ]
    if len(found) != 1:
        names = [each.column for each in offered]
        raise ValueError(
            f"The experiment has {'several values' if found else 'no value'} of {wanted} for each user."
            f"{suggestion(wanted, names)} Choose from {', '.join(names) or 'none'}, or run it with that metric. "
            "Without its manifest, pass a metric of your own as the function itself."
        )
    return found[0]


def _read(path: Path) -> tuple[pd.DataFrame, Any]:
    """The table of users and the manifest, given either of them or any other output beside them."""
    if not path.is_file():
        raise FileNotFoundError(f"There is no file {path}. Name an output of train_test.")
    manifest, digest = {}, file_digest(path)
    for candidate in [path] if path.suffix == ".json" else sorted(path.parent.glob("*.manifest.json")):
        content: Any = {}
        with suppress(ValueError):
            content = json.loads(candidate.read_bytes())
        if candidate == path or any(each["sha256"] == digest for each in content.get("outputs", {}).values()):
            if "user_output" not in content.get("outputs", {}):
                raise ValueError(
                    "This experiment wrote no table of users. Run it with user_output=, or pass its result."
                )
            written = content["outputs"]["user_output"]
            if digest != written["sha256"]:
                beside = candidate.with_name(PureWindowsPath(written["path"]).name)
                path = beside if beside.is_file() else Path(written["path"])
                if file_digest(path) != written["sha256"]:
                    raise ValueError(f"{path} has changed since {candidate.name} was written. Pass that file itself.")
            manifest = content
            break
    if path.suffix.lower() == ".parquet":
        import_extra("pyarrow", "parquet")
        return pd.read_parquet(path), manifest
    texts = dict.fromkeys(("Algorithm", "DataSet", "User"), str)
    options: Any = {"keep_default_na": False, "na_values": [""]}
    return spreadsheet_restored(pd.read_csv(path, dtype=texts, **options)), manifest
