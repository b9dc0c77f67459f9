"""The pretrained Burgers and advection models in long rollouts, and on other grids."""

from itertools import islice
from typing import Any

import numpy as np
import torch

from benchmarks import study
from orthosolver.api.forecaster import Forecaster, load_forecaster
from orthosolver.data.regridding import AxisMap
from orthosolver.datasets.simulators import EQUATIONS
from orthosolver.evaluation.summary import headline
from orthosolver.surrogate.scoring import relative_l2
from orthosolver.utils.shapes import Frames

SEED = 1  # the models were trained and chosen on seed 0
TRAJECTORIES = 100
HORIZONS = (10, 50, 90)


def simulate(name: str, frames: int, points: int) -> Frames:
    """The same starts on any grid: drawn on the benchmark's, and resampled."""
    equation = EQUATIONS[name]
    starts = np.stack([equation.random_start(SEED, index) for index in range(TRAJECTORIES)])
    start = resample(torch.from_numpy(starts).float()[:, None], points)[:, 0]
    return torch.stack([start, *islice(equation.evolve(start), frames - 1)], dim=1)


def resample(frames: Frames, points: int) -> Frames:
    """Cubic interpolation between the cell centres of periodic 1D grids."""
    given = frames.shape[2]
    positions = (np.arange(points) + 0.5) * given / points - 0.5
    along = AxisMap(range(given), positions=positions, is_periodic=True)
    return torch.from_numpy(along.forward(frames.numpy(force=True), 2)).to(frames)


def errors(predicted: Frames, truth: Frames) -> dict[str, Any]:
    return headline(relative_l2(predicted.double(), truth.double()).tolist())


def long_rollouts(model: Forecaster, name: str) -> dict[int, Any]:
    data = model.config.data
    frames = simulate(name, data.frames_in + max(HORIZONS), data.grid[0])
    history, truth = frames.tensor_split([data.frames_in], dim=1)
    predicted = model.rollout(history, max(HORIZONS))
    return {
        n: {
            "all_frames": errors(predicted[:, :n], truth[:, :n]),
            "last_frame": errors(predicted[:, n - 1], truth[:, n - 1]),
        }
        for n in HORIZONS
    }


def other_grid(model: Forecaster, name: str, points: int) -> dict[str, Any]:
    data = model.config.data
    frames = simulate(name, data.frames_in + data.frames_out, points)
    history, truth = frames.tensor_split([data.frames_in], dim=1)
    on_own_grid = model.rollout(resample(history, data.grid[0]), data.frames_out)
    return {
        "as_it_is": errors(model.rollout(history, data.frames_out, same_spacing=True), truth),
        "resampled": errors(resample(on_own_grid, points), truth),
    }


@torch.no_grad()
def main() -> None:
    for name in ("burgers", "advection"):
        model = load_forecaster(study.PRETRAINED / f"{name}.safetensors")
        (points,) = model.config.data.grid
        record = {
            **study.provenance(),
            "params": {"seed": SEED, "trajectories": TRAJECTORIES},
            "by_frames_predicted": long_rollouts(model, name),
            "by_points": {n: other_grid(model, name, n) for n in (points // 2, 2 * points)},
        }
        study.keep("extrapolation", name, record)


if __name__ == "__main__":
    main()
