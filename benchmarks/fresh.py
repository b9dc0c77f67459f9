"""New simulated trajectories, on which no model was trained or chosen."""

from pathlib import Path

import torch

from benchmarks import study
from orthosolver.api.forecaster import Forecaster
from orthosolver.config.schema import Reading
from orthosolver.datasets.simulators.run import simulate
from orthosolver.evaluation.cases import cases_from, windows_to_score
from orthosolver.utils.shapes import Frames

SEED = 29  # that of the training data is 0
# Those that are slow to simulate or to forecast get fewer runs.
TEST_RUNS = {"diffusion_sorption": 100, "ns2d": 100, "reaction2d": 100}
LONG_RUNS = {"diffusion_sorption": 64, "ns2d": 12, "reaction2d": 16}
GIVEN = 10  # frames, and as many are predicted


def test_runs(name: str) -> Path:
    return _simulated(name, TEST_RUNS.get(name, 1000), 2 * GIVEN, SEED)


def long_runs(name: str, steps: int, seed: int) -> Path:
    return _simulated(name, LONG_RUNS.get(name, 128), GIVEN + steps, seed)


def _simulated(name: str, count: int, frames: int, seed: int) -> Path:
    """The file is kept for the next call."""
    path = study.WORK / "fresh" / f"{name}-{count}x{frames}-seed{seed}.h5"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        simulate(
            name, path, trajectories=count, frames=frames, seed=seed, device=torch.device("cpu")
        )
    return path


def history_and_truth(model: Forecaster, path: Path, steps: int) -> tuple[Frames, Frames]:
    """On the model's grid."""
    with windows_to_score(model.surrogate, path, Reading(), steps) as segments:
        histories, truths, _ = zip(*cases_from(model.surrogate, segments, path), strict=True)
    return torch.cat(histories), torch.cat(truths)
