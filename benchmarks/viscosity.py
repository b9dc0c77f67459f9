"""Train Burgers over a range of viscosities, and test at others inside and outside that range."""

import argparse
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch

from benchmarks import study
from benchmarks.measure import ROOT
from orthosolver.api.forecaster import load_forecaster
from orthosolver.config.schema import LocalFile
from orthosolver.datasets.simulators import burgers
from orthosolver.evaluation.summary import summarize_file
from orthosolver.utils.files import atomic

FOLDER = ROOT / "data" / "studies" / "viscosity"
TRAINED = (0.001, 0.002, 0.004, 0.008, 0.016)
TESTED = {
    "trained": TRAINED,
    "inside": (0.0014, 0.0028, 0.0057, 0.011),
    "outside": (0.00025, 0.0005, 0.032, 0.064),
}
TRAINING_TRAJECTORIES = 400  # at each viscosity, before the split
TEST_TRAJECTORIES = 100
FRAMES = 20
STEPS = 2000  # as in the comparison of the three networks
SEEDS = (0, 1, 2)
# The architecture, and the parameters that it reads.
MODELS = {
    "orthosolver": ("orthosolver", ("Nu",)),
    "orthosolver_blind": ("orthosolver", ()),
    "ffno": ("ffno", ("Nu",)),
    "fno": ("fno", ("Nu",)),
}


def simulated(path: Path, nu: float, seed: int, indices: range) -> Path:
    """A file in PDEBench's layout, which has its viscosity as the attribute `Nu`."""
    if not path.exists():
        starts = np.stack([burgers.EQUATION.random_start(seed, index) for index in indices])
        batches = [
            torch.stack([start, *islice(burgers.evolve(start.clone(), nu), FRAMES - 1)], dim=1)
            for start in torch.from_numpy(starts).float().split(TEST_TRAJECTORIES)
        ]
        with atomic(path) as draft, h5py.File(draft, "w") as file:
            file["tensor"], file.attrs["Nu"] = torch.cat(batches)[..., 0].numpy(), nu
    return path


def training_folder() -> Path:
    """Every trajectory has a start of its own."""
    for number, nu in enumerate(TRAINED):
        indices = range(number * TRAINING_TRAJECTORIES, (number + 1) * TRAINING_TRAJECTORIES)
        simulated(FOLDER / "train" / f"{nu}.h5", nu, 0, indices)
    return FOLDER / "train"


def test_file(nu: float) -> Path:
    """The same starts at every viscosity, none of them trained on."""
    return simulated(FOLDER / "test" / f"{nu}.h5", nu, 1, range(TEST_TRAJECTORIES))


def train(name: str, seed: int) -> study.Trained:
    architecture, parameters = MODELS[name]
    # From the folder that a study works in. Under this name, it gets the settings of Burgers.
    entry = LocalFile(f"../viscosity/{training_folder().name}", parameters=parameters)
    params = study.full_profile()
    params = replace(params, seeds=(seed,), data=replace(params.data, local={"burgers": entry}))
    short = {"steps": STEPS, "validations": 2, "compile": False}
    return study.train(study.changed(params, architecture, short), "burgers", architecture)


def run(name: str, seed: int) -> dict[str, Any]:
    trained = train(name, seed)
    model, kept = load_forecaster(trained.path), ("rel_l2", "rel_l2_interval", "rel_l2_worst")

    def errors(nu: float) -> dict[str, Any]:
        summary = summarize_file(model.surrogate, test_file(nu))
        return {key: summary[key] for key in kept}

    return trained.record | {kind: {nu: errors(nu) for nu in TESTED[kind]} for kind in TESTED}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=MODELS)
    name = parser.parse_args().model
    study.keep("viscosity", name, {f"seed {seed}": run(name, seed) for seed in SEEDS})


if __name__ == "__main__":
    main()
