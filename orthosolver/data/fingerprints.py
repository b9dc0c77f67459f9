"""Fingerprints of the steps from frame to frame, by which the same data is known again, and by
which a model remembers the frames that it trained on."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeAlias

import numpy as np
from jaxtyping import Int64

from orthosolver.data.io import Segment, Trajectory
from orthosolver.data.metadata.axes import as_slice
from orthosolver.data.metadata.dataset import Maps, Metadata

Prints: TypeAlias = Int64[np.ndarray, " step"]

VALUES_PER_BLOCK = 2**22
LEAST_CHANGE = 2**-19  # of a channel's peak: 16 times the rounding of a float32
_MIXER = np.int64(0x2545F4914F6CDD1D)

MOST_REMEMBERED = 2**15  # steps, at 8 bytes each


def prints_of(frames: Trajectory) -> Prints:
    """One for each frame but the first. It is 0 for a step that unrelated runs may well share,
    since the field is at rest or uniform. Models store these, so they must never change."""
    with np.errstate(all="ignore"):
        # In float32, so that a copy in either precision is known. Adding 0 turns -0 into 0.
        values = np.moveaxis(frames, -1, 1).astype("<f4", order="C") + np.float32(0)
        values = values.reshape(*values.shape[:2], -1)
        low, high = np.fmin.reduce(values, 2)[1:], np.fmax.reduce(values, 2)[1:]
        values[np.isnan(values)] = 0
        change = np.abs(np.diff(values, axis=0)).max(axis=2)
        tells = np.minimum(change, high - low) > LEAST_CHANGE * np.maximum(high, -low)
    digests = b"".join(hashlib.sha256(frame.data).digest()[:8] for frame in values)
    each = np.frombuffer(digests, "<i8")
    return np.where(tells.any(axis=1), each[:-1] * _MIXER + each[1:], 0)


def read_prints(segment: Segment) -> Prints:
    source, frames = segment.source, segment.frames
    length = max(1, VALUES_PER_BLOCK // (math.prod(source.grid) * len(source.channels)))
    blocks = (frames[start : start + length + 1] for start in range(0, len(frames) - 1, length))
    return together(prints_of(source.read(segment.trajectory, (as_slice(own),))) for own in blocks)


def together(parts: Iterable[Prints]) -> Prints:
    return np.concatenate([np.empty(0, np.int64), *parts])


def remembered(prints: Iterable[Prints], data: Metadata) -> Prints | None:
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
    windows: Sequence[Segment], memory: Prints, data: Metadata, frames_in: int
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


def _predicted(window: Segment, frames_in: int) -> list[int]:
    frames = window.frames[frames_in - 1 :]
    return list(read_prints(Segment(window.source, window.trajectory, frames)).tolist())


def _spacing(data: Metadata) -> int:
    frames = data.whole_frames or data.trajectories["train"] * (data.frames_in + data.frames_out)
    return math.ceil(frames / MOST_REMEMBERED)
