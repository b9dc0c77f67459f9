"""OrthoSolver's speed on one core. It needs Linux and a C++ compiler."""

import argparse
from typing import Any

import torch

from benchmarks import study
from benchmarks.speed import grids, race, rollouts
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.utils.devices import describe
from orthosolver.utils.processes import workers

PARTS: dict[str, Any] = {
    "grids": (grids.cost_on, grids.GRIDS),
    "race": (race.race, race.DATASETS),
    "small_burgers": (rollouts.small_model, ["burgers"]),
    "pretrained": (rollouts.pretrained, PUBLISHED),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1, help="measurements at a time")
    record: dict[str, Any] = study.provenance() | {"hardware": describe(torch.device("cpu"))}
    # A new process for each, so that it has its own memory, imports and compiled functions.
    with workers(parser.parse_args().jobs, tasks_each=1) as pool:
        started = {
            part: {name: pool.submit(measure, name) for name in names}
            for part, (measure, names) in PARTS.items()
        }
        for part, futures in started.items():
            for name, future in futures.items():
                record.setdefault(part, {})[name] = future.result()
                print(part, name, record[part][name].get("ratios", future.result()), flush=True)
    study.keep("speed", "cpu", record)


if __name__ == "__main__":
    main()
