"""Calibrate the intervals of a pretrained model, store them in it, and test them on other runs."""

import argparse
from typing import Any

import torch
from scipy.stats import spearmanr

import orthosolver
from benchmarks import study, viscosity
from benchmarks.apebench.runs import model_path
from benchmarks.apebench.scenarios import PROBLEMS, runs_of
from benchmarks.fresh import history_and_truth, simulated
from orthosolver.api.forecaster import Forecaster
from orthosolver.config.schema import Split
from orthosolver.data.windows import part_sizes
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.evaluation.scores import LEVEL
from orthosolver.surrogate.inputs import Inputs
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Frames

FRAMES = (1, 10, 50)
CALIBRATION_SEED, TEST_SEED = 3, 4
RUNS = {"diffusion_sorption": 64, "ns2d": 12, "reaction2d": 16}  # that are slow to simulate
USUAL_RUNS = 128


@torch.no_grad()
def checked(model: Forecaster, history: Frames, truth: Frames, inputs: Inputs) -> dict[str, Any]:
    """The share of values inside, and how the widths rank the trajectories by their error."""
    frames, low, high = model.rollout(history, truth.shape[1], inputs, interval=LEVEL)
    std = truth.new_tensor(model.config.data.statistics.std)

    def at(frame: int) -> dict[str, float]:
        inside = ((low <= truth) & (truth <= high))[:, frame - 1]
        sizes = (
            (each[:, frame - 1] / std).flatten(1).norm(dim=1)
            for each in (high - low, frames - truth)
        )
        return {"coverage": inside.double().mean().item(), "spearman": float(spearmanr(*sizes)[0])}

    kind = model.surrogate.calibration and model.surrogate.calibration.kind
    by_frame = {frame: at(frame) for frame in FRAMES if frame <= truth.shape[1]}
    return {"spread": kind, "runs": len(truth), "by_frame": by_frame}


def benchmark(name: str) -> dict[str, Any]:
    model, steps = orthosolver.load(name), max(FRAMES)
    size = (name, RUNS.get(name, USUAL_RUNS), model.config.data.frames_in + steps)
    orthosolver.calibrate(model, simulated(*size, CALIBRATION_SEED), steps=steps)
    model.save(study.PRETRAINED / f"{name}.safetensors")
    return checked(model, *history_and_truth(model, simulated(*size, TEST_SEED), steps), {})


def on_apebench(name: str) -> dict[str, Any]:
    """Calibrated on the runs that `fit` validated on. So is an ensemble of the seeds that
    `benchmarks.apebench` left in data/studies/."""
    train, test, steps = runs_of(name, "train"), runs_of(name, "test"), max(FRAMES)
    held_out = train[part_sizes(len(train), Split.validation, 0)["train"] :]
    history, truth = torch.from_numpy(test[:, : steps + 1]).tensor_split([1], dim=1)
    model = orthosolver.load(f"apebench_{name}")
    orthosolver.calibrate(model, held_out)
    model.save(study.PRETRAINED / f"apebench_{name}.safetensors")
    record = checked(model, history, truth, {})
    paths = [model_path(name, "orthosolver", seed) for seed in range(3)]
    if all(path.exists() for path in paths):
        ensemble = orthosolver.Ensemble(paths)
        orthosolver.calibrate(ensemble, held_out)
        record["ensemble"] = checked(ensemble, history, truth, {})
    return record


def unseen_viscosities() -> dict[str, Any]:
    model = orthosolver.load(viscosity.train("orthosolver", 0).path)

    def at(nu: float) -> dict[str, Any]:
        history, truth = history_and_truth(model, viscosity.test_file(nu), 10)
        try:
            return checked(model, history, truth, {"Nu": nu})
        except OrthoSolverError as error:
            return {"refused": str(error)}

    return {kind: {nu: at(nu) for nu in values} for kind, values in viscosity.TESTED.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*PUBLISHED, *(f"apebench_{name}" for name in PROBLEMS), "viscosities"]
    parser.add_argument("names", nargs="+", choices=names)
    for name in parser.parse_args().names:
        record = study.provenance()
        if name in PUBLISHED:
            record |= benchmark(name)
        elif name == "viscosities":
            record |= unseen_viscosities()
        else:
            record |= on_apebench(name.removeprefix("apebench_"))
        study.keep("error_bars", name, record)


if __name__ == "__main__":
    main()
