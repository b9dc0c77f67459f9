"""`fit` with no settings, beside the best model whose facts are stated, on problems from seeds."""

import argparse
import json
from statistics import median
from typing import Any

import torch

from benchmarks import study
from benchmarks.defaults.problems import HORIZONS
from benchmarks.defaults.runs import STEPS, kept_record
from orthosolver.utils.devices import describe
from orthosolver.utils.processes import workers

# The defaults are worked on with seeds below this, and reported on those from it.
FIRST_REPORTED, COUNT = 2000, 60


def ratio_in(record: dict[str, Any]) -> float:
    """Of `fit`'s error to that of the stated model which validates best."""
    best = min(record["stated"], key=lambda each: each["validation"] or float("inf"))
    ours, theirs = (each["error"] or float("inf") for each in (record["fit"], best))
    return float(ours / theirs)


def summary_of(records: list[dict[str, Any]]) -> dict[str, Any]:
    ratios = list(map(ratio_in, records))
    return {
        "problems": len(records),
        "blew_up": sum(each["fit"]["blew_up"] for each in records),
        "within_twice": sum(each <= 2 for each in ratios),
        "within_five_times": sum(each <= 5 for each in ratios),
        "median_ratio": median(ratios),
        "largest_ratio": max(ratios),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", help="try these, and write no record")
    parser.add_argument("--jobs", type=int, default=1)
    flags, records = parser.parse_args(), []
    seeds = flags.seeds or range(FIRST_REPORTED, FIRST_REPORTED + COUNT)
    with workers(flags.jobs) as pool:
        for seed, record in zip(seeds, pool.map(kept_record, seeds), strict=True):
            records.append(record)
            print(f"seed {seed}: {ratio_in(record):.2f} times the stated model's error", flush=True)
    print(json.dumps(summary := summary_of(records), indent=2))
    if not flags.seeds:
        method = {"hardware": describe(torch.device("cpu")), "steps": STEPS, "horizons": HORIZONS}
        study.keep("defaults", "problems", method | summary | {"records": records})


if __name__ == "__main__":
    main()
