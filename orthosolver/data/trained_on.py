"""What a model remembers of its training frames, and which windows of a file are among them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from orthosolver.data.readers import Piece
from orthosolver.data.steps import Prints, read_prints, together
from orthosolver.description.dataset import Description
from orthosolver.description.maps import Maps

MOST_REMEMBERED = 2**15  # steps, at 8 bytes each


def remembered(prints: Iterable[Prints], data: Description) -> Prints | None:
    """Of the training steps in their order: all, or evenly spaced ones. None if no step tells."""
    kept = together(prints)[:: _spacing(data)]
    return np.unique(kept[kept != 0]) if kept.any() else None


def with_earlier(maps: Maps, earlier: Maps) -> Maps:
    """For a fine-tuned model, which also trained on the frames of the one that it came from."""
    if maps.trained is None or earlier.trained is None:
        return maps
    spacing = math.ceil(len(earlier.trained) / MOST_REMEMBERED)
    return replace(maps, trained=np.union1d(maps.trained, earlier.trained[::spacing]))


def among_trained(
    windows: Sequence[Piece], memory: Prints, data: Description, frames_in: int
) -> list[bool]:
    """Whether each has a frame to predict that is in `memory`, or next to one if it has gaps."""
    found: list[bool] = []
    known, spacing = set(memory.tolist()), _spacing(data)
    for _, group in groupby(windows, lambda each: each.trajectory):
        own = [(each.frames[frames_in:], _predicted(each, frames_in)) for each in group]
        hits = np.sort([f for fs, ps in own for f, p in zip(fs, ps, strict=True) if p in known])
        is_trained = False
        for frames, prints in own:
            if any(prints):  # a field that has come to rest counts as it did before
                reach = (spacing - 1) * frames.step
                first, last = np.searchsorted(hits, [frames[0] - reach, frames[-1] + reach + 1])
                is_trained = bool(last > first)
            found.append(is_trained)
    return found


def _predicted(window: Piece, frames_in: int) -> list[int]:
    frames = window.frames[frames_in - 1 :]
    return list(read_prints(Piece(window.source, window.trajectory, frames)).tolist())


def _spacing(data: Description) -> int:
    frames = data.whole_frames or data.trajectories["train"] * (data.frames_in + data.frames_out)
    return math.ceil(frames / MOST_REMEMBERED)
