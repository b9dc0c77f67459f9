"""Find the periodic axes of data that does not say, and those whose last point is their first."""

import math
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Float

from orthosolver.config.schema import LocalFile
from orthosolver.data.io import Trajectories
from orthosolver.data.metadata.axes import Axis, as_slice
from orthosolver.utils.errors import OrthoSolverError

SAME_WITHIN = 1e-3  # of the difference between neighbours
FRAMES_COMPARED = 3

RUNS_SAMPLED, FRAMES_SAMPLED, LINES_SAMPLED, VALUES_SAMPLED = 32, 256, 16, 2**20
FEWEST_BLOCKS, NEARBY, ORDERS = 8, 3, (2, 6)
SEAM_WITHIN = 2  # times the bend beside the seam, or the usual one
SLOPES_AGREE, MOVES = 0.4, 0.5
ROUNDING = 1e-5

Lines: TypeAlias = Float[np.ndarray, "point line"]


def repeats_end(
    file: Trajectories, axis: int, trajectory: int, frames: range, *, must_move: bool = False
) -> bool:
    """With `must_move`, ends that are merely held at one value do not count."""
    points = file.grid[axis]
    if points < 4:
        return False
    if Axis.of(file.axes[axis], file.coordinates[axis]).circles_the_globe(points - 1):
        return True
    some = frames[:: max(1, (len(frames) - 1) // (FRAMES_COMPARED - 1))]

    def edge(where: slice) -> np.ndarray:
        space = (where if each == axis else slice(None) for each in range(len(file.grid)))
        values = file.read(trajectory, (as_slice(some), *space))
        return np.moveaxis(np.where(np.isfinite(values), values, 0), axis + 1, 0)

    (first, second), (before, last) = edge(slice(2)), edge(slice(points - 2, points))
    # A field that is its own mirror image also has equal ends, and then equal neighbours too.
    scale = min(np.abs(a - b).max() for a, b in ((first, second), (last, before), (second, before)))
    moves = np.abs(first - first[0]).max() > SAME_WITHIN * scale
    return bool(np.abs(last - first).max() < SAME_WITHIN * scale and (moves or not must_move))


def with_periodic(
    entry: LocalFile, file: Trajectories, wrapping: list[str] | None, key: str = "--periodic"
) -> LocalFile:
    """Spelt out for each axis, so that the user sees what to correct."""
    if unknown := [axis for axis in wrapping or () if axis not in file.axes]:
        raise OrthoSolverError(
            f"{key}: {unknown[0]} is not one of the space axes, {', '.join(file.axes)}"
        )
    if wrapping is None and file.periodic is not None:
        return entry
    wrapping = (
        [a for n, a in enumerate(file.axes) if _wraps(file, n)] if wrapping is None else wrapping
    )
    flags: dict[Any, bool] = {axis: axis in wrapping for axis in file.axes}
    return replace(entry, periodic=flags)


def _wraps(file: Trajectories, axis: int) -> bool:
    """Only where the file shows it: by points that close a ring, a repeated end point, or no
    seam."""
    known = Axis.of(file.axes[axis], file.coordinates[axis])
    positions = file.positions if axis < 2 else None
    if known.circles_the_globe(file.grid[axis]) or (positions and positions.closes(axis)):
        return True
    is_repeated = repeats_end(file, axis, 0, range(file.frames_of(0)), must_move=True)
    return is_repeated or _has_no_seam(file, axis)


def _has_no_seam(file: Trajectories, axis: int) -> bool:
    """Whether the values bend no more from the last point to the first than beside them, though
    they could have: the slope goes on across the seam as it changes from frame to frame. Ends that
    are at rest, or hold only noise, show nothing. The means of blocks, which have less noise, may.
    """
    lines = _lines(file, axis)
    while lines.size and len(lines) >= FEWEST_BLOCKS:
        if any(_breaks(lines, order) for order in ORDERS if len(lines) > 2 * order):
            return False
        before, across, after = (np.roll(lines, -1, axis=0) - lines)[[-2, -1, 0]]
        # Walls that hold the value would leave it still, and with slopes that differ.
        is_no_wall = (
            _agree(before, after) or lines[[0, -1]].mean(axis=0).std() > MOVES * lines.std()
        )
        if is_no_wall and _agree(across, (before + after) / 2):
            return True
        # An odd point goes from the middle, so that the ends stay as they are.
        lines = np.delete(lines, len(lines) // 2, axis=0) if len(lines) % 2 else lines
        lines = (lines[::2] + lines[1::2]) / 2
    return False


def _lines(file: Trajectories, axis: int) -> Lines:
    """From the later half of some runs. Each point's mean is left out, since a field that never
    changes shows nothing."""
    space = [slice(None, None, math.ceil(n / LINES_SAMPLED)) for n in file.grid]
    space[axis] = slice(None)
    runs, parts = range(0, file.count, math.ceil(file.count / RUNS_SAMPLED)), []
    most = max(2, min(FRAMES_SAMPLED, VALUES_SAMPLED // math.prod(file.grid)) // len(runs))
    for index in runs:
        frames = file.frames_of(index)
        some = slice(frames // 2 * (file.count > 1), None, math.ceil(frames / 2 / most))
        parts.append(np.moveaxis(file.read(index, (some, *space)), axis + 1, 0))
    values: np.ndarray = np.concatenate(parts, axis=1, dtype=np.float64)
    values = values.reshape(*values.shape[:2], -1)
    values = values[..., np.isfinite(values).all(axis=(0, 1))]
    values -= values.mean(axis=1, keepdims=True)
    sizes = np.sqrt(np.square(values).mean(axis=(0, 1)))
    return np.reshape(values[..., sizes > 0] / sizes[sizes > 0], (len(values), -1))


def _breaks(lines: Lines, order: int) -> bool:
    """Whether the differences of this order that span the seam stand out."""
    sizes = np.abs(np.diff(np.concatenate([lines, lines[:order]]), order, axis=0)).mean(axis=1)
    inside, across = sizes[:-order], sizes[-order:]
    usual = max(inside.mean(), *inside[:NEARBY], *inside[-NEARBY:])
    return bool(across.max() > SEAM_WITHIN * usual + 2**order * ROUNDING)


def _agree(one: Float[np.ndarray, " line"], other: Float[np.ndarray, " line"]) -> bool:
    """By a correlation in which the sizes count too, so that a faint tail agrees with nothing."""
    return bool(2 * np.mean(one * other) > SLOPES_AGREE * np.mean(one**2 + other**2) + ROUNDING**2)
