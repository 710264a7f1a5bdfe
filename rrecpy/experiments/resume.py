"""The resume folder: a file for each finished job, named by everything that its outcome depends on."""

import io
import json
import warnings
import zipfile
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import numpy as np

from rrecpy.data.ratings import Ratings
from rrecpy.experiments.fingerprint import Fingerprint, fingerprint
from rrecpy.experiments.jobs import Task
from rrecpy.experiments.measuring import Outcome
from rrecpy.experiments.versions import versions
from rrecpy.runtime.files import replacing
from rrecpy.splits.folds import EvalModel

FORMAT = 1


def data_digest(data: Ratings) -> str:
    """Stands for the ratings, ids, times and scale, wherever they were read from."""
    scale = tuple(vars(data.declared).values())
    axes = data.users.to_numpy(), data.items.to_numpy()
    return fingerprint((*data.rows, *axes, data.timestamps, scale, data.binary)).digest


def split_digest(e: EvalModel) -> str:
    """Stands for which fold trains on and tests each rating."""
    return fingerprint((e.tested_in, e.folds, e.order.encode())).digest


def job_keys(tasks: Sequence[Task], digests: dict[str, tuple[str, str]]) -> list[str | None]:
    """Each task's key, or None if its inputs cannot be fingerprinted. `digests` are those of data and splits."""
    code: dict[int, Fingerprint] = {}
    keys: list[str | None] = []
    # Optuna decides what `tune` tries, and is imported too late for a fingerprint to find it.
    libraries = versions(), [found.version for found in metadata.distributions(name="optuna")]
    for dataset, e, entry, request, job in tasks:
        if id(entry) not in code:
            code[id(entry)] = fingerprint((job.algorithm.spec, dict(job.algorithm.params), request))
            if obstacle := code[id(entry)].obstacle:
                warnings.warn(
                    f"{entry.label} runs afresh every time: it or a metric uses something that resume cannot "
                    f"check for changes ({obstacle}).",
                    stacklevel=4,
                )
        own = code[id(entry)]
        settings = json.dumps([FORMAT, libraries, digests[dataset], e.seed, e.convention, job.fold, own.digest])
        key = fingerprint((settings.encode(), job.rng.bit_generator.state)).digest
        keys.append(None if own.obstacle else key)
    return keys


def save_job(folder: Path, key: str, outcome: Outcome) -> None:
    """Keep an outcome, whole or not at all."""
    header = {
        "format": FORMAT,
        "key": key,
        "seconds": [outcome.build_seconds, outcome.test_seconds],
        "overall": list(outcome.overall),
        "per_user": list(outcome.per_user),
    }
    with replacing(folder / f"{key}.npz") as temporary:
        np.savez(
            temporary,
            header=np.array(json.dumps(header)),
            overall=np.array(list(outcome.overall.values())),
            users=outcome.users,
            per_user=np.array(list(outcome.per_user.values())),
            predictions=outcome.predictions,
        )


def load_job(folder: Path, key: str) -> Outcome | None:
    """The outcome kept under `key`; None if there is none, or it is damaged or of another format."""
    try:
        # Reading each member to its end, which np.load need not do, has its checksum verified.
        with zipfile.ZipFile(folder / f"{key}.npz") as archive:
            header, overall, users, per_user, predictions = (
                np.load(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)
                for name in ("header", "overall", "users", "per_user", "predictions")
            )
        header = json.loads(header.item())
        if (header["format"], header["key"]) != (FORMAT, key):
            return None
        build_seconds, test_seconds = header["seconds"]
        overall = dict(zip(header["overall"], overall.tolist(), strict=True))
        per_user = dict(zip(header["per_user"], per_user, strict=True))
    except Exception:  # Damage shows as any of a dozen errors, and the remedy for all is to run the job.
        return None
    return Outcome(build_seconds, test_seconds, overall, users, per_user, predictions)
