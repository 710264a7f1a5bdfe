"""Work past the limit is refused, and work below it stays small."""

import tracemalloc

import pytest

import rrecpy as rr


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_what_cannot_fit_is_refused_before_allocating():
    huge = rr.sample_ratings(400_000, 400_000, 400_000)
    model = rr.rrecsys(huge, "item_average")

    def refused():
        for call, remedy in (
            (lambda: rr.predict(model), "pairs="),
            (lambda: rr.recommend(model, 400_000), "top_n"),
            (lambda: rr.rrecsys(huge, "ease"), "rp3beta"),
            (lambda: rr.rrecsys(huge, "slim"), "rp3beta"),
            (lambda: rr.rrecsys(huge, "als", k=10**6), "Lower k"),
        ):
            with pytest.raises(MemoryError, match=rf"needs about [\d,.]+ GB.*{remedy}"):
                call()

    assert peak_bytes(refused) < 2e8


def test_folds_that_fit_only_one_at_a_time_name_n_jobs(monkeypatch):
    monkeypatch.setattr("rrecpy.runtime.memory.total_memory", lambda: 4e8)
    e = rr.eval_model(rr.define_data(rr.sample_ratings(6000, 5500, 9000), binary=True), 3)
    with pytest.raises(MemoryError, match=r"3 folds that run at once.*n_jobs=2"):
        rr.eval_rec(e, "ease", n_jobs=8)
    assert len(rr.eval_rec(e, "ease", n_jobs=2)) == 4


@pytest.mark.parametrize("name", ["ubknn", "ibknn", "slope_one", rr.algorithm("als", k=2)], ids=str)
def test_no_dense_square_or_users_by_items_array(name):
    e = rr.holdout(rr.sample_ratings(12_000, 10_000, 40_000), seed=1)
    few = rr.crossfold(e.data, 1, holdout=1, sample_size=300, seed=1)
    calls = (
        lambda: rr.eval_pred(e, name, n_jobs=2),
        lambda: rr.eval_rec(
            few if name == "slope_one" else e, name, positive_threshold=4, metrics=["nDCG", "AUC"], n_jobs=2
        ),
    )
    assert max(map(peak_bytes, calls)) < 12_000 * 10_000  # Not even a byte for each cell.
