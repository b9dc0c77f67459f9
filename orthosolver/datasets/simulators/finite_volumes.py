"""Second-order finite volumes on a periodic grid: limited slopes, and midpoint steps."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.datasets.simulators.equation import MOST_STEPS_PER_FRAME, TooManyStepsError
from orthosolver.utils.shapes import PerSample

Cells: TypeAlias = Float[Tensor, "batch ..."]
Faces: TypeAlias = Float[Tensor, "batch ..."]  # one more than the cells, along one axis


def around_faces(cells: Cells, axis: int) -> tuple[Faces, Faces, Faces, Faces]:
    """The values just left and right of each face, then those of the cells left and right."""
    count = cells.shape[axis]
    padded = torch.cat([cells.narrow(axis, -2, 2), cells, cells.narrow(axis, 0, 2)], dim=axis)
    jump = padded.diff(dim=axis)
    behind, ahead = jump.narrow(axis, 0, count + 2), jump.narrow(axis, 1, count + 2)
    # The MC limiter: the central slope, within twice each one-sided slope, and 0 at an extremum.
    lowest = torch.maximum(behind, ahead).clamp_(max=0)
    highest = torch.minimum(behind, ahead).clamp_(min=0)
    half_slope = (behind + ahead).mul_(0.25).clamp_(lowest, highest)
    left, right = padded.narrow(axis, 1, count + 1), padded.narrow(axis, 2, count + 1)
    return (
        left + half_slope.narrow(axis, 0, count + 1),
        right - half_slope.narrow(axis, 1, count + 1),
        left,
        right,
    )


def march(
    state: Cells,
    frame_interval: float,
    longest_step: Callable[[Cells], PerSample],
    advance: Callable[[Cells, PerSample], Cells],
) -> Iterator[Cells]:
    """Each trajectory takes its own time steps, and steps of 0 while it waits for the others."""
    while True:
        time_left = state.new_full((len(state),), frame_interval)
        while (time_left > 0).any():
            longest = longest_step(state)
            if (longest < frame_interval / MOST_STEPS_PER_FRAME).any():
                raise TooManyStepsError
            dt = torch.minimum(longest, time_left)
            state = advance(state, dt)
            time_left -= dt
        yield state


def midpoint_step(cells: Cells, dt: PerSample, dx: float, flux: Callable[[Cells], Faces]) -> Cells:
    """One step of u_t + flux(u)_x = 0 on a line. Trajectories that wait cost nothing."""
    running = dt.nonzero()[:, 0]
    u, ratio = cells.index_select(0, running), dt[running, None] / dx
    midpoint = u - 0.5 * ratio * flux(u).diff(dim=1)
    return cells.index_copy(0, running, u - ratio * flux(midpoint).diff(dim=1))
