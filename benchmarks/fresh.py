"""New simulated trajectories, on which no model was trained or chosen."""

from pathlib import Path

import torch

from benchmarks import study
from orthosolver.api.forecaster import Forecaster
from orthosolver.config.schema import Reading
from orthosolver.datasets.simulators.run import simulate
from orthosolver.evaluation.cases import cases_from, windows_to_score
from orthosolver.utils.shapes import Frames


def simulated(name: str, count: int, frames: int, seed: int) -> Path:
    """Seed 0 is the training data's. The file is kept for the next call."""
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
