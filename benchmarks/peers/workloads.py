"""What is compared: each rrecpy call, its peer, their settings and the speed-up to reach."""

from dataclasses import dataclass
from typing import Any, Literal

TOP_N = 10
GIVEN_FACTORS = 32
QUALITY_TOLERANCE = 0.002

Metric = Literal["RMSE", "nDCG", "AUC"]


@dataclass(frozen=True)
class Call:
    """A rrecpy algorithm, or a peer's function in `adapters/<library>.py`, with its keywords."""

    library: str
    name: str
    settings: dict[str, Any]


@dataclass(frozen=True)
class Workload:
    metric: Metric
    target: float
    ours: Call
    peer: Call
    peer_variants: tuple[dict[str, Any], ...] = ({},)  # further settings to try; the fastest counts
    slow_cases: tuple[str, ...] = ()  # where the peer runs only on request


def _call(path: str, **settings: Any) -> Call:
    library, name = path.split(".")
    return Call(library, name, settings)


# fmt: off
WORKLOADS = {
    "ibknn": Workload(
        "RMSE", 20, _call("rrecpy.ibknn", neigh=30),
        _call("lenskit.item_knn", max_nbrs=30)),
    "ubknn": Workload(
        "RMSE", 20, _call("rrecpy.ubknn", neigh=30),
        _call("lenskit.user_knn", max_nbrs=30)),
    "slope_one": Workload(
        "RMSE", 30, _call("rrecpy.slope_one"),
        _call("surprise.slope_one")),
    "funksvd": Workload(
        "RMSE", 2, _call("rrecpy.funksvd", k=40, steps=20),
        _call("cornac.mf", k=40, max_iter=20, learning_rate=0.01, lambda_reg=0.08),
        # On small data its threads can lose more to shared cache lines than they gain.
        peer_variants=({}, {"num_threads": 1})),
    "lenskit_funksvd": Workload(
        "RMSE", 3, _call("rrecpy.lenskit_funksvd", k=40, steps=125, learning_rate=0.002, damping=5),
        _call("lenskit.funksvd", features=40, epochs=125, learning_rate=0.002, damping=5)),
    "als": Workload(
        "RMSE", 2, _call("rrecpy.als", k=40, steps=10),
        _call("cmfrec.als", k=40, niter=10, lambda_=0.1, scale_lam=True)),
    "svdpp": Workload(
        "RMSE", 50, _call("rrecpy.svdpp", k=20, steps=20),
        _call("surprise.svdpp", n_factors=20, n_epochs=20, cache_ratings=True),
        slow_cases=("ml-100k-5", "ml-1m-1", "ml-1m-5")),
    "bayesian_mf": Workload(
        "RMSE", 5, _call("rrecpy.bayesian_mf", k=16, steps=100),
        _call("myfm.gibbs", rank=16, n_iter=100)),
    "wals": Workload(
        "nDCG", 2, _call("rrecpy.wals", k=64, steps=10),
        _call("irspack.ials", n_components=64, train_epochs=10, alpha0=0.5, reg=15, nu=0)),
    "bpr": Workload(
        "nDCG", 3, _call("rrecpy.bpr", k=64, steps=100),
        _call("implicit.bpr", factors=64, iterations=100, learning_rate=0.01, regularization=0.01)),
    "ease": Workload(
        "nDCG", 3, _call("rrecpy.ease", reg_coef=300),
        _call("irspack.ease", reg=300)),
    "ibknn_binary": Workload(
        "nDCG", 2, _call("rrecpy.ibknn", neigh=100),
        _call("implicit.cosine_knn", K=100)),
    "auc": Workload(
        "AUC", 2, _call("rrecpy.given_factors"),
        _call("recometrics.auc")),
}
# fmt: on
