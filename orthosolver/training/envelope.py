"""The range within which a forecast has to stay, which widens as the data's own does."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.data.prepared import StoredSplit

MOST_RUNS, FRAMES, MOST_VALUES = 32, 17, 2**22  # that are sampled
GROWTH_MAY_RISE = 2  # times its rate in the data


@dataclass(frozen=True)
class Envelope:
    """In widths of each channel's range, and in frames."""

    growth: Float[Tensor, "down_and_up channel"]  # of the range, in a frame
    drift: Float[Tensor, " channel"]  # the fastest of any point, in a frame
    lasts: Float[Tensor, " channel"]  # until the drift has changed by its own size

    @classmethod
    def of(cls, runs: StoredSplit) -> "Envelope":
        """From the later halves of some of the `runs`, which are end to end, beside the earlier."""
        lengths = np.asarray(runs.lengths)
        count = min(max(1, MOST_VALUES // (FRAMES * math.prod(runs.shape[1:]))), MOST_RUNS)
        chosen = spread(len(lengths), count)
        shares = np.linspace(0, 1, FRAMES)[:, None]
        rows = (lengths.cumsum() - lengths)[chosen] + (shares * (lengths[chosen] - 1)).round()
        values = torch.from_numpy(runs[rows.astype(int)]).flatten(1, -2)
        half, frames = FRAMES // 2, float(lengths[chosen].mean() - 1) / 2
        reach = torch.stack([-values, values]).nan_to_num(-torch.inf).amax(dim=2)
        early, whole = reach[:, :half].amax(dim=1), reach.amax(dim=1)
        scale = whole.sum(dim=0) * frames
        before, after = (values[[0, half, -1]].diff(dim=0)).nan_to_num()
        lasts = frames * after.norm(dim=0) / (after - before).norm(dim=0)
        found = (whole - early) / scale, after.abs().amax(dim=0) / scale, lasts
        return cls(*(each.nan_to_num() for each in found))

    def margins(self, step: int, least: float) -> Float[Tensor, "down_and_up channel"]:
        drifted = self.drift * self.lasts.clamp_max(step)
        return drifted.clamp_min(least) + (GROWTH_MAY_RISE * step * self.growth).expm1()


def spread(total: int, count: int) -> np.ndarray:
    """At most `count` of the indices below `total`, with the last."""
    return np.unique(np.linspace(total - 1, 0, count).round().astype(int))
