"""The data of each problem, in one file whose runs are in the order train, validation, test."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float

from benchmarks import study
from orthosolver.api.keywords import Keywords, prepare_for_fit
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.prepared import read_maps, read_metadata, read_split
from orthosolver.datasets.simulators.run import simulate, simulate_at
from orthosolver.models.latent import LatentModel

FOLDER = study.WORK / "compact"
SEED = 0
# Lee and Carlberg's two test points, and three more.
INFLOW_TEST = ((4.3, 0.021), (5.15, 0.0285), (4.6, 0.017), (4.9, 0.024), (5.4, 0.019))
REYNOLDS = (*range(70, 161, 10), 95, 145, 85, 115, 135)


@dataclass(frozen=True)
class Problem:
    file: Callable[[], Any]  # or anything else that `fit` takes
    reading: dict[str, Any]  # the keywords of `fit` that make the splits
    settings: dict[str, Any]  # of the model, chosen on validation data


@dataclass(frozen=True)
class Windows:
    """In physical units, with each frame flattened, and without the masked values."""

    frames: Float[np.ndarray, "window time value"]
    parameters: Float[np.ndarray, "window parameter"]


@dataclass(frozen=True)
class Splits:
    data: Metadata
    live: np.ndarray  # whether each value of a frame is kept
    roots: np.ndarray  # of the size of each one's cell, on a mesh
    train: Windows  # of whole runs, or from the last frame that is given
    validation: Windows
    test: Windows

    def tested_on(self, some: slice) -> "Splits":
        return replace(self, test=Windows(self.test.frames[some], self.test.parameters[some]))


def inflow_file() -> Path:
    grid = [(a, b) for a in np.linspace(4.25, 5.5, 10) for b in np.linspace(0.015, 0.03, 8)]
    drawn = np.random.default_rng(SEED).uniform((4.25, 0.015), (5.5, 0.03), (8, 2))
    mu1, mu2 = np.concatenate([grid, drawn, INFLOW_TEST]).T.tolist()
    parameters = {"mu1": mu1, "mu2": mu2}
    return _made("inflow", partial(simulate_at, parameters=parameters, frames=100, seed=SEED))


def burgers_file() -> Path:
    device = torch.device("cpu")
    return _made(
        "burgers", partial(simulate, trajectories=1000, frames=20, seed=SEED, device=device)
    )


def wake_file() -> Path:
    return _made("wake", partial(simulate_at, parameters={"Re": REYNOLDS}, frames=211, seed=SEED))


def _made(name: str, make: Callable[[str, Path], None]) -> Path:
    if not (path := FOLDER / f"{name}.h5").exists():
        make(name, path)
    return path


PROBLEMS = {
    "inflow": Problem(
        inflow_file,
        {"parameters": ["mu1", "mu2"], "periodic": False, "frames_in": 6, "frames_out": 94}
        | {"validation": 8 / 93, "test": 5 / 93},
        {"K": 8, "steps": 15000, "lr": 0.004, "rank": 64, "local_width": 32, "leap": 4}
        | {"solver_width": 96, "input_noise": 0.001},
    ),
    "burgers": Problem(
        burgers_file,
        {"space_stride": 4, "windows": "first", "periodic": True, "test": 0.2},
        {"K": 32, "steps": 5000, "lr": 0.004, "solver_width": 128},
    ),
    "wake": Problem(
        wake_file,
        {"parameters": ["Re"], "periodic": False, "frames_in": 1, "frames_out": 210}
        | {"validation": 2 / 15, "test": 3 / 15},
        {"K": 4, "steps": 8000, "lr": 0.003, "rank": 192, "input_noise": 0.001},
    ),
}


def from_elsewhere(path: Path) -> Problem:
    """With every default."""
    return Problem(lambda: path, {"test": 0.2}, {"K": 16})


def splits_of(problem: Problem) -> Splits:
    """Just as `fit` makes them."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "prepared")
        prepare_for_fit(problem.file(), Keywords.of(problem.reading, LatentModel), folder, None)
        data = read_metadata(folder)
        stored = [read_split(folder, name) for name in ("train", "validation", "test")]
        live = ~np.isnan(stored[0][0][0]).ravel()
        runs = stored[0].end_to_end()
        first = 0 if data.whole_frames else data.frames_in - 1
        train = runs[:].reshape(len(np.asarray(runs.lengths)), -1, *runs.shape[1:])[:, first:]

        def windows(frames: np.ndarray, inputs: Any) -> Windows:
            physical = frames.astype(float) * data.statistics.std + data.statistics.mean
            given = inputs[:].reshape(len(frames), -1, inputs.shape[-1])[:, 0] if inputs else None
            parameters = np.zeros((len(frames), 0)) if given is None else given.astype(float)
            return Windows(physical.reshape(*frames.shape[:2], -1)[..., live], parameters)

        held_out = (windows(each[:], each.inputs) for each in stored[1:])
        sizes = np.asarray(read_maps(folder).weights) if data.mesh_axes else np.ones(data.grid)
        roots = np.sqrt(sizes).repeat(len(data.channels))[live]
        return Splits(data, live, roots, windows(train, runs.inputs), *held_out)


def error(
    predicted: Float[np.ndarray, "window time value"], truth: Float[np.ndarray, "window time value"]
) -> float:
    """The mean over windows of the relative L2, and infinite if any blew up."""
    with np.errstate(all="ignore"):
        missed, size = (np.linalg.norm(each, axis=(1, 2)) for each in (predicted - truth, truth))
    return float(np.nan_to_num((missed / size).mean(), nan=np.inf, posinf=np.inf))
