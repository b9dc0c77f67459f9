"""Find a periodic axis whose last point is its first again, as on linspace(0, L, n + 1)."""

import numpy as np

from orthosolver.data.readers import Trajectories
from orthosolver.description.axes import Axis
from orthosolver.description.coordinate import as_slice

SAME_WITHIN = 1e-3  # of the difference between neighbours
FRAMES_COMPARED = 3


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
