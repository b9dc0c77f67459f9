"""Measurement noise: how much a dataset has, and frames without it."""

import functools
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from orthosolver.data.prepared import checksums_of, read_description, read_split
from orthosolver.layers.detail import fine_detail, moving_mean
from orthosolver.support.shapes import Field, Frames

MOST_VALUES = 2**20
ORDER = 4  # of the differences, which leave little of a smooth signal
MEDIAN_OF_A_NORMAL = 0.6745  # of its magnitude
# Of a channel's deviation. A field that is rougher than this in space and in time is just that.
MOST_NOISE = 0.5
ALL_OF_THE_NOISE = 1.1  # of its variance, which is only an estimate


def noise_in(prepared: Path) -> tuple[float, ...]:
    """For each channel, in physical units: the deviation of what is new at each point and frame."""
    return _noise_in(prepared, checksums_of(prepared))


@functools.lru_cache(maxsize=8)
def _noise_in(prepared: Path, contents: object) -> tuple[float, ...]:
    data, split = read_description(prepared), read_split(prepared, "train")
    frames = min(ORDER + 1, split.shape[1])
    most = max(1, MOST_VALUES // (frames * math.prod(split.shape[2:])))
    windows = range(0, len(split), math.ceil(len(split) / most))
    values = torch.from_numpy(np.stack([split[each, -frames:] for each in windows])).double()
    for axis in (1, 2 + int(np.argmax(data.grid))):
        order = min(ORDER, values.shape[axis] - 1)
        values = values.diff(order, dim=axis) / math.sqrt(math.comb(2 * order, order))
    # A median, so that a few sharp fronts do not count.
    shares = values.flatten(0, -2).abs().nanmedian(dim=0).values / MEDIAN_OF_A_NORMAL
    pairs = zip(shares.tolist(), data.statistics.std, strict=True)
    return tuple(share * std if share < MOST_NOISE else 0 for share, std in pairs)


def denoised(frames: Frames, noise: Sequence[float], periodic: Sequence[bool]) -> Frames:
    """Each channel is smoothed as far as that takes no more from it than its `noise`."""

    def smoothed(field: Field, deviation: float) -> Field:
        sides = [1] * len(periodic)
        while 16 * sides[0] <= max(field.shape[1:-1]):
            detail = fine_detail(field, wider := [2 * side for side in sides], periodic)
            if not detail.square().nanmean() < ALL_OF_THE_NOISE * deviation**2:
                break
            sides = wider
        # Twice, since one mean lets through enough to spoil a slope.
        return moving_mean(moving_mean(field, sides, periodic), sides, periodic)

    channels = zip(frames.flatten(0, 1).split(1, dim=-1), noise, strict=True)
    return torch.cat([smoothed(*each) for each in channels], dim=-1).view_as(frames)
