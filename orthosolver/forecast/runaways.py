"""Find the frame at which a rollout runs away: it turns NaN, or leaves the training range."""

from collections.abc import Mapping
from itertools import islice

import torch
from jaxtyping import Float, Int
from torch import Tensor

from orthosolver.description.ranges import limits_around
from orthosolver.forecast.stepper import Stepper
from orthosolver.support.notices import warn
from orthosolver.support.shapes import Frames

MOST_LISTED = 5
CONSTANT_WITHIN = 0.01  # of a channel that has one value, and so a range of no width


class Limits:
    """For each trajectory, the training range and that of its `known` frames, with a margin."""

    def __init__(self, model: Stepper, history: Frames, *known: Frames) -> None:
        self._masked = history[:, -1:].isnan()
        ranges = history.new_tensor(model.blueprint.data.ranges, dtype=torch.float64)
        low, high = ranges.unbind(-1)
        for frames in (history, *known):
            least, most = _ends(frames.detach(), frames.isnan())
            low, high = low.minimum(least.amin(dim=1)), high.maximum(most.amax(dim=1))
        slack = (high == low) * CONSTANT_WITHIN * high.abs().where(high != 0, 1)
        low, high = low - slack, high + slack
        self._low, self._high = limits_around(low, high)
        if positive := model.positive:
            lowest, _ = limits_around(low[:, positive], high[:, positive], logarithmic=True)
            self._low[:, positive] = lowest.nan_to_num()

    def first_outside(self, frames: Frames) -> Int[Tensor, " batch"]:
        """Counted from 1, and 0 for a trajectory that stays inside."""
        least, most = _ends(frames.detach(), self._masked)
        outside = ~((least >= self._low[:, None]) & (most <= self._high[:, None])).all(dim=-1)
        return (outside.byte().argmax(dim=1) + 1) * outside.any(dim=1)


def runaways_in(firsts: Int[Tensor, " batch"], offset: int = 0) -> dict[int, int]:
    """Those that ran away."""
    return {index: frame for index, frame in enumerate(firsts.tolist(), offset) if frame}


def runaway_text(frames: Mapping[int, int], count: int) -> str:
    listed = [
        f"trajectory {i} at frame {frame}" for i, frame in islice(frames.items(), MOST_LISTED)
    ]
    return (
        f"{len(frames):,} of {count:,} rollouts ran away from the range of the training data: "
        + ", ".join(listed + ["and more"] * (len(frames) > MOST_LISTED))
    )


def warn_of_runaways(frames: Mapping[int, int], count: int, place: object) -> None:
    if frames:
        warn(f"{place}: {runaway_text(frames, count)}. Do not trust them from that frame on")


def _ends(
    frames: Frames, masked: Tensor
) -> tuple[Float[Tensor, "batch time channel"], Float[Tensor, "batch time channel"]]:
    """Channels go first, since a reduction over any but the last axis is many times slower."""
    values, masked = (each.movedim(-1, 2).flatten(3) for each in (frames, masked))
    if not masked.any():
        return values.amin(dim=3), values.amax(dim=3)
    least, most = (values.masked_fill(masked, far) for far in (torch.inf, -torch.inf))
    return least.amin(dim=3), most.amax(dim=3)
