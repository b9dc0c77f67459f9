"""Run a simulator into a file, with one frame of one batch in memory at a time."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import torch

from orthosolver.data.io import open_trajectories
from orthosolver.data.io.folders import files_at
from orthosolver.data.io.writers import new_hdf5, write_coordinates, write_parameters, writer
from orthosolver.datasets.simulators import EQUATIONS
from orthosolver.datasets.simulators.equation import Equation, Start, TooManyStepsError
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.files import require_output, require_space
from orthosolver.utils.progress import progress

Parameters: TypeAlias = Mapping[str, Sequence[float]]  # by name, for each trajectory

MOST_SIMULATED_FRAMES = 10**7
POINTS_PER_CUDA_BATCH = 2**20
ORIGIN = "simulated by a classical numerical solver {how}, not PDEBench's published file"


def simulate(
    name: str, path: Path, *, trajectories: int, frames: int, seed: int, device: torch.device
) -> None:
    """Trajectory i depends on `seed` and i alone."""
    equation = EQUATIONS[name]
    start = partial(equation.random_start, seed)
    _require_few_enough(name, trajectories * (frames + equation.settling_frames))
    drawn = [
        equation.random_parameters(seed, i) for i in range(trajectories) if equation.parameters
    ]
    parameters = {key: [each[key] for each in drawn] for key in equation.parameters}
    how, skipped = f"with seed {seed}", equation.settling_frames
    _write(name, path, start, parameters, trajectories, frames, device, how, skipped)


def simulate_at(name: str, path: Path, parameters: Parameters, *, frames: int, seed: int) -> None:
    """A trajectory for each of these values, on the CPU."""
    count, start = len(next(iter(parameters.values()))), partial(EQUATIONS[name].random_start, seed)
    _write(name, path, start, parameters, count, frames, torch.device("cpu"), f"with seed {seed}")


def simulate_from(
    name: str,
    path: Path,
    source: Path,
    *,
    trajectories: int | None,
    frames: int,
    device: torch.device,
) -> None:
    """Start each trajectory from its first frame in `source`. None takes all that it has."""
    equation = EQUATIONS[name]
    if equation.parameters:
        raise OrthoSolverError(f"--start-from: {name} has its own start, and draws its parameters")
    with open_trajectories(source) as file:
        require_output(path, files_at(source, None))
        if (file.grid, len(file.channels)) != (equation.grid, len(equation.channels)):
            raise OrthoSolverError(
                f"{source}: has the grid {file.grid} and channels {', '.join(file.channels)}; "
                f"{name} needs {equation.grid} and {', '.join(equation.channels)}"
            )
        count = trajectories or file.count
        if count > file.count:
            raise OrthoSolverError(f"{source}: has {file.count} trajectories, not {count}")

        def start(index: int) -> Start:
            frame: Start = file.read(index, (slice(1),))[0]
            _check_start(equation, frame, f"{source}: trajectory {index}, frame 0")
            return frame

        _write(
            name, path, start, {}, count, frames, device, f"from the first frames of {source.name}"
        )


def too_many(name: str, frames: int) -> str | None:
    if frames <= MOST_SIMULATED_FRAMES:
        return None
    return (
        f"{frames:,} frames of {name} are past the limit of {MOST_SIMULATED_FRAMES:,} to simulate"
    )


def _require_few_enough(name: str, frames: int) -> None:
    if excess := too_many(name, frames):
        raise OrthoSolverError(excess)


def _check_start(equation: Equation, frame: Start, place: str) -> None:
    for channel, values in zip(equation.channels, np.moveaxis(frame, -1, 0), strict=True):
        if not np.isfinite(values).all():
            raise OrthoSolverError(f"{place} has NaN or infinite values in {channel}")
        if channel in equation.nonnegative and values.min() < 0:
            raise OrthoSolverError(f"{place} has negative values in {channel}")


def _write(
    name: str,
    path: Path,
    start: Callable[[int], Start],
    parameters: Parameters,
    count: int,
    frames: int,
    device: torch.device,
    how: str,
    skipped: int = 0,
) -> None:
    equation = EQUATIONS[name]
    _require_few_enough(name, count * frames)
    shape = (count, frames, *equation.grid)
    require_space(path, 4 * math.prod(shape) * len(equation.channels))
    is_on_cpu = device.type == "cpu" or equation.mesh
    batch = equation.batch if is_on_cpu else POINTS_PER_CUDA_BATCH // math.prod(shape[2:])
    with (
        new_hdf5(path) as file,
        progress(f"simulate {name}", count * frames, "frame") as bar,
        torch.inference_mode(),
    ):
        origin = ORIGIN.format(how=how)
        file.attrs.update(equation.attributes, origin=origin.encode(errors="replace").decode())
        write = writer(file, equation.layout, equation.channels, shape)
        write_parameters(file, parameters)
        axes = [equation.centres[:points] for points in equation.grid if not equation.mesh]
        if equation.mesh:
            file["points"], file["cells"] = equation.mesh()
        write_coordinates(file, equation.layout, axes, frames, equation.frame_interval)
        for first in range(0, count, batch):
            indices = range(first, min(first + batch, count))
            states = _evolve(name, indices, start, parameters, batch, device)
            for frame, state in enumerate(islice(states, skipped, skipped + frames)):
                write(first, frame, state[:, None])
                bar.update(len(indices))


def _evolve(
    name: str,
    indices: range,
    start: Callable[[int], Start],
    parameters: Parameters,
    batch: int,
    device: torch.device,
) -> Iterator[np.ndarray]:
    """Frame after frame of these trajectories, each (trajectory, *space, channel)."""
    equation, starts = EQUATIONS[name], [start(index) for index in indices]

    def filled_up(items: list[Any]) -> torch.Tensor:
        """Rounding can depend on a batch's size, and compiled steps do."""
        items = items + items[-1:] * (batch - len(items))
        return torch.from_numpy(np.stack(items)).to(device, equation.dtype)

    first = filled_up(starts)
    own = {key: filled_up([each[i] for i in indices]) for key, each in parameters.items()}
    try:
        frames = chain([first] * equation.keeps_start, equation.evolve(first, **own))
        for frame, state in enumerate(frames):
            values = state[: len(indices)].float().cpu()
            if broken := (~values.isfinite()).flatten(1).any(dim=1).nonzero().tolist():
                raise OrthoSolverError(
                    f"{name}: trajectory {indices[broken[0][0]]} turned NaN or infinite by frame "
                    f"{frame}; its start is outside the range that the scheme can follow"
                )
            yield values.numpy()
    except TooManyStepsError as error:
        raise OrthoSolverError(
            f"{name}: trajectories {indices[0]} to {indices[-1]}: {error}"
        ) from None
