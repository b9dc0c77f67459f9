"""Fingerprints of the steps from frame to frame, by which the same data is known again."""

import hashlib
import math
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from jaxtyping import Int64

from orthosolver.data.readers import Piece, Trajectory
from orthosolver.description.coordinate import as_slice

Prints: TypeAlias = Int64[np.ndarray, " step"]

VALUES_PER_BLOCK = 2**22
LEAST_CHANGE = 2**-19  # of a channel's peak: 16 times the rounding of a float32
_MIXER = np.int64(0x2545F4914F6CDD1D)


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


def read_prints(piece: Piece) -> Prints:
    source, frames = piece.source, piece.frames
    length = max(1, VALUES_PER_BLOCK // (math.prod(source.grid) * len(source.channels)))
    blocks = (frames[start : start + length + 1] for start in range(0, len(frames) - 1, length))
    return together(prints_of(source.read(piece.trajectory, (as_slice(own),))) for own in blocks)


def together(parts: Iterable[Prints]) -> Prints:
    return np.concatenate([np.empty(0, np.int64), *parts])
