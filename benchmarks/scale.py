"""How time and memory grow from 250,000 to 25 million synthetic ratings, over five folds.

python benchmarks/scale.py [--sizes 250000 2500000] [--workloads wals]
"""

import argparse
import json
import resource
import subprocess
import sys
import time

# Ten times the ratings come from more users and more items alike, as they do in real catalogues.
SHAPES = {250_000: (1_600, 6_000), 2_500_000: (16_000, 19_000), 25_000_000: (160_000, 60_000)}
WORKLOADS = ("ibknn", "funksvd", "wals")


def measure(workload: str, ratings: int) -> dict[str, float]:
    """One measurement, in a process of its own. The peak covers making the data too."""
    import rrecpy as rr

    def evaluate(e: rr.EvalModel) -> float:
        if workload == "wals":
            return rr.eval_rec(e, "wals", top_n=10, positive_threshold=1).at["Average", "nDCG"]
        return rr.eval_pred(e, workload).at["Average", "globalRMSE"]

    evaluate(rr.eval_model(rr.sample_ratings(), seed=1))
    e = rr.eval_model(rr.sample_ratings(*SHAPES[ratings], ratings), 5, seed=1)
    start = time.perf_counter()
    quality = evaluate(e)
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {"seconds": seconds, "GB": peak / 1e9 * (1 if sys.platform == "darwin" else 1024), "quality": quality}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.child:
        print(json.dumps(measure(arguments.workloads[0], arguments.sizes[0])))
        return
    print("| workload | users x items | ratings | seconds | growth | peak GB | quality |\n" + "|---" * 7 + "|")
    for workload in arguments.workloads:
        before = None
        for size in arguments.sizes:
            command = [sys.executable, __file__, "--child", "--sizes", str(size), "--workloads", workload]
            row = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            growth, before = f"{row['seconds'] / before:.1f}x" if before else "", row["seconds"]
            shape = "{:,} x {:,}".format(*SHAPES[size])
            cells = f"{size:,} | {row['seconds']:.2f} | {growth} | {row['GB']:.2f} | {row['quality']:.4f}"
            print(f"| {workload} | {shape} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
