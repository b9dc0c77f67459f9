"""Fine-tune the pretrained Burgers model on a few runs at another viscosity, beside training from
nothing with the same runs and steps."""

import argparse
from statistics import fmean, stdev
from typing import Any

import h5py
import numpy as np
import torch

import orthosolver
from benchmarks import study, viscosity
from orthosolver.utils.devices import describe

VISCOSITY = 0.008  # the model knows 0.001
COUNTS = (5, 20)  # with those for validation
SEEDS = (0, 1, 2)
STEPS = 300


def runs(seed: int, count: int) -> np.ndarray:
    """(sample, time, x). The test file's starts are from seed 1, and the model's from seed 0."""
    path = viscosity.FOLDER / "tuning" / f"{seed}.h5"
    with h5py.File(viscosity.simulated(path, VISCOSITY, 2 + seed, range(max(COUNTS)))) as file:
        return np.asarray(file["tensor"][:count])


def errors(count: int, test: np.ndarray, **settings: Any) -> dict[str, Any]:
    models = (
        orthosolver.fit(runs(seed, count), steps=STEPS, seed=seed, verbose=False, **settings)
        for seed in SEEDS
    )
    found = [orthosolver.evaluate(model, test)["rel_l2"] for model in models]
    return {"mean": fmean(found), "deviation": stdev(found), "by_seed": found}


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    record = study.provenance() | {"hardware": describe(torch.device("cpu")), "steps": STEPS}
    with h5py.File(viscosity.test_file(VISCOSITY)) as file:
        test = file["tensor"][:]
    record |= {"viscosity": VISCOSITY, "untuned": orthosolver.evaluate("burgers", test)["rel_l2"]}
    for count in COUNTS:
        record[f"{count} runs"] = {
            "fine_tuned": errors(count, test, start_from="burgers"),
            "from_nothing": errors(count, test),
        }
    study.keep("fine_tuning", "burgers", record)


if __name__ == "__main__":
    main()
