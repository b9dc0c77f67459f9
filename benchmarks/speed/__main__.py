"""OrthoSolver's speed on a CPU. It needs Linux, a C++ compiler and this repository's history."""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import torch

from benchmarks import study
from benchmarks.measure import checkout
from benchmarks.speed import rates
from benchmarks.speed.race import race
from orthosolver.sources.benchmarks import PUBLISHED
from orthosolver.support.device import describe
from orthosolver.support.pools import workers

RACED = ("burgers", "ns1d", "ns2d", "reaction2d")
EARLIER = "cc911a6"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", default=EARLIER, help="the commit to race")
    earlier = parser.parse_args().earlier
    record: dict[str, Any] = study.provenance() | {"hardware": describe(torch.device("cpu"))}
    record |= {"earlier": earlier, "race": {}}
    with tempfile.TemporaryDirectory() as folder:
        tree = checkout(earlier, Path(folder, "tree"))
        for dataset in RACED:
            record["race"][dataset] = race(dataset, tree, Path(folder))
            print(dataset, record["race"][dataset]["ratios"], flush=True)
    # A new process for each, since torch compiles a function for only so many models.
    with workers(1, tasks_each=1) as pool:
        for key, measure, datasets in (
            ("rates", rates.shares, RACED),
            ("growth", rates.growth, rates.LARGER_GRIDS),
            ("against_simulator", rates.against_simulator, PUBLISHED),
        ):
            record[key] = dict(zip(datasets, pool.map(measure, datasets), strict=True))
    study.keep("speed", "cpu", record)


if __name__ == "__main__":
    main()
