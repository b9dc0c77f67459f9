"""Runs of different lengths that a file stores in one array, padded with NaN."""

import math
from bisect import bisect_left
from dataclasses import replace
from itertools import groupby

import numpy as np

from orthosolver.data.readers import Trajectories
from orthosolver.support.notices import warn

RUNS_SAMPLED = 200


def without_padding(file: Trajectories) -> Trajectories:
    """Each run ends at its last frame that has values."""
    lengths = [length_of(file, index) for index in range(file.count)]
    cut = [index for index, length in enumerate(lengths) if length < file.frames_of(index)]
    if not cut:
        return file
    others = f", as are the last frames of {len(cut) - 1:,} more" * (len(cut) > 1)
    warn(
        f"{file.name_of(cut[0])} is NaN everywhere from frame {lengths[cut[0]]} on{others}; those "
        "frames are left out"
    )
    batches = []
    for (number, length), run in groupby(
        range(file.count), lambda i: (file.locate(i)[0], lengths[i])
    ):
        times = tuple(file.times_of(index)[:length] for index in run)
        batches.append(replace(file.batches[number], count=len(times), frames=length, times=times))
    return replace(file, batches=tuple(batches))


def seems_padded(file: Trajectories) -> bool:
    """From some of its runs, where there is no time to look at all."""
    some = range(0, file.count, math.ceil(file.count / RUNS_SAMPLED))
    return any(length_of(file, index) < file.frames_of(index) for index in some)


def length_of(file: Trajectories, index: int) -> int:
    def is_blank(frame: int) -> bool:
        return bool(np.isnan(file.read(index, (slice(frame, frame + 1),))).all())

    frames = file.frames_of(index)
    # One that is blank from the start stays, and is refused when it is read.
    return (
        (bisect_left(range(frames), True, key=is_blank) or frames)
        if is_blank(frames - 1)
        else frames
    )
