"""What each of rrecsys's ways does to a result: the same call on the same folds, under both conventions.

python benchmarks/conventions.py u.data
"""

import sys

import rrecpy as rr

LISTS = {"positive_threshold": 3, "top_n": 3}
# ease is the same under both conventions, so its rows show the metrics' differences alone.
CALLS = [
    (rr.eval_pred, "ibknn", {"neigh": 5}, ["globalRMSE"]),
    (rr.eval_pred, "ubknn", {"neigh": 10}, ["globalRMSE"]),
    (rr.eval_pred, "slope_one", {}, ["globalRMSE"]),
    (rr.eval_pred, "funksvd", {"k": 5}, ["globalRMSE"]),
    (rr.eval_pred, "item_average", {}, ["globalRMSE", "RMSE"]),
    (rr.eval_rec, "funksvd", {"k": 5} | LISTS, ["precision"]),
    (rr.eval_rec, "ibknn", LISTS, ["precision"]),
    (rr.eval_rec, "popular", LISTS, ["precision"]),
    (rr.eval_rec, "wals", {"scheme": "uni", "top_n": 3}, ["precision"]),
    (
        rr.eval_rec,
        "ease",
        {"positive_threshold": 5, "top_n": 3},
        ["precision", "recall", "nDCG", "rankscore", "TN", "item_coverage"],
    ),
    (rr.get_auc, "ease", {"positive_threshold": 4}, ["AUC"]),
    (rr.get_auc, "global_average", {"positive_threshold": 4}, ["AUC"]),
]


def main() -> None:
    ratings = rr.read_ratings(sys.argv[1])
    print("| call | metric | rrecsys | standard |\n|---|---|---|---|")
    for evaluate, name, params, metrics in CALLS:
        data = rr.define_data(ratings, binary=True) if name == "wals" else ratings
        as_in_r = rr.eval_model(data, 5, seed=42, convention="rrecsys")
        averages = [
            evaluate(e, name, **params).loc["Average"]
            for e in (as_in_r, rr.eval_model(data, as_in_r.to_frame(), seed=42))
        ]
        for metric in metrics:
            print(f"| {name} {params} | {metric} | {averages[0][metric]:.3f} | {averages[1][metric]:.3f} |")


if __name__ == "__main__":
    main()
