"""OrthoSolver's speed on a CPU. It needs Linux and a C++ compiler."""

import tempfile
from pathlib import Path
from typing import Any

import torch

from benchmarks import study
from benchmarks.speed import rates
from benchmarks.speed.race import race
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.utils.devices import describe
from orthosolver.utils.processes import workers

RACED = ("burgers", "ns1d", "ns2d", "reaction2d")


def main() -> None:
    record: dict[str, Any] = study.provenance() | {"hardware": describe(torch.device("cpu"))}
    record |= {"race": {}}
    with tempfile.TemporaryDirectory() as folder:
        for dataset in RACED:
            record["race"][dataset] = race(dataset, Path(folder))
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
