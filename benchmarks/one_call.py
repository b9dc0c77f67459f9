"""`fit` on a benchmark as an anonymous array, beside the `full` profile in the same minutes."""

import argparse
import time
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

import orthosolver
from benchmarks import study
from orthosolver.data.io import open_trajectories
from orthosolver.datasets.benchmarks import BENCHMARKS, PUBLISHED
from orthosolver.datasets.simulators import EQUATIONS
from orthosolver.datasets.simulators.run import ORIGIN, simulate
from orthosolver.utils.devices import describe

TRAJECTORIES = {"ns1d": 500, "diffusion_sorption": 60, "ns2d": 60, "reaction2d": 100}  # else 1,000
FRAMES, SEED, TEST_SHARE = 20, 0, 0.2
CPU = torch.device("cpu")


def array_of(dataset: str) -> np.ndarray:
    """(sample, time, *space, channel), at 1,024 points or 64 x 64."""
    path = study.WORK / "one_call" / f"{dataset}.hdf5"
    if not path.exists():
        count = TRAJECTORIES.get(dataset, 1000)
        simulate(dataset, path, trajectories=count, frames=FRAMES, seed=SEED, device=CPU)
    with open_trajectories(path) as file:
        points = [slice(None, None, len(file.grid))] * len(file.grid)
        return np.stack([file.read(index, (slice(None), *points)) for index in range(file.count)])


def full_settings(dataset: str) -> dict[str, Any]:
    """All that the profile knows of this benchmark, as keywords. It is not compiled, which in five
    minutes costs about what it gains."""
    stated = study.stated_for(study.full_profile(), dataset, "orthosolver")
    channels = EQUATIONS[dataset].channels
    names = {name: f"u_{n}" if len(channels) > 1 else "u" for n, name in enumerate(channels)}
    settings = stated.encoding | stated.network | stated.training
    for key in ("log_channels", "velocity"):
        settings[key] = [names[name] for name in settings.get(key, ())]
    for key in ("steps", "epochs", "processes", "compile"):
        del settings[key]
    known = {"periodic": BENCHMARKS[dataset].periodic, "vectors": [], "windows": "first"}
    return settings | known | {"floor": "none", "objective": asdict(stated.objective)}


def run(values: np.ndarray, minutes: float, settings: dict[str, Any]) -> dict[str, Any]:
    began = time.monotonic()
    model = orthosolver.fit(values, minutes=minutes, test=TEST_SHARE, device="cpu", **settings)
    errors = {split: scores["rel_l2"] for split, scores in model.scores.items()}
    reference = model.config.reference
    spent = {
        "minutes": round((time.monotonic() - began) / 60, 2),
        "floor": reference and str(reference),
    }
    return errors | spent | {"settings": model.settings}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", choices=PUBLISHED)
    parser.add_argument("--minutes", type=float, default=5)
    flags = parser.parse_args()
    for dataset in flags.datasets:
        values = array_of(dataset)
        provenance = study.provenance() | {"hardware": describe(CPU), "shape": values.shape}
        fit, full = (run(values, flags.minutes, each) for each in ({}, full_settings(dataset)))
        record = {"data": ORIGIN.format(how=f"with seed {SEED}"), "fit": fit, "full": full}
        study.keep("one_call", dataset, provenance | record | {"ratio": fit["test"] / full["test"]})


if __name__ == "__main__":
    main()
