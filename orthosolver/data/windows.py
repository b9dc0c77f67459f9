"""Which trajectories, frames and grid points a run uses."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

import numpy as np

from orthosolver.config.schema import Data, for_dataset
from orthosolver.data.io import Trajectories
from orthosolver.utils.errors import OrthoSolverError, warn

RUNS_SAMPLED = 200


def split_trajectories(
    count: int, shares: Mapping[str, float], at_most: int, place: object
) -> dict[str, range]:
    """Train, validation and, unless its share is 0, test: in order, of the `count` in `place`.

    With `at_most` below `count`, each part keeps its first trajectories, so a small run still
    tests only on the whole file's test split.
    """
    whole, allowed = (part_sizes(n, **shares) for n in (count, min(count, at_most)))
    if min(whole["train"], allowed["train"]) < 1:
        raise OrthoSolverError(
            f"{place}: {min(count, at_most)} trajectories are too few to split "
            f"(the file has {count}; size.trajectories allows {at_most})"
        )
    parts, start = {}, 0
    for part, size in whole.items():
        if size:
            parts[part] = range(start, start + min(size, allowed[part]))
        start += size
    return parts


def part_sizes(count: int, validation: float, test: float) -> dict[str, int]:
    shares = {"validation": validation, "test": test}
    held_out = {part: max(int(share > 0), round(share * count)) for part, share in shares.items()}
    return {"train": count - sum(held_out.values()), **held_out}


def stride_for(length: int, points: int) -> int:
    """The largest stride that leaves at least `points` and divides `length`.

    Any other stride would leave an uneven gap where a periodic axis wraps.
    """
    return max((s for s in range(1, length // points + 1) if length % s == 0), default=1)


@dataclass(frozen=True)
class Window:
    first: int
    stride: int
    frames_in: int
    frames_out: int | Literal["rest"]

    @classmethod
    def of(cls, data: Data, dataset: str, dimensions: int) -> "Window":
        stride = for_dataset(data.time_stride, dataset, dimensions)
        return cls(data.first_frame, stride, data.frames_in, data.frames_out)

    @property
    def length(self) -> int:
        """The frames in use, or for `rest` the fewest that it can have."""
        return self.frames_in + (1 if self.frames_out == "rest" else self.frames_out)

    @property
    def frames_needed(self) -> int:
        """The fewest frames that a trajectory can have."""
        return self.first + (self.length - 1) * self.stride + 1

    def frames(self, available: int, place: object) -> range:
        """The frames to use, of the `available` ones that `place` has."""
        if available < self.frames_needed:
            raise OrthoSolverError(
                f"{place}: has {available} frames, but needs {self.frames_needed} for "
                f"data.frames_in {self.frames_in}, frames_out {self.frames_out}, "
                f"first_frame {self.first} and time_stride {self.stride}"
                + joining_advice(available)
            )
        stop = available if self.frames_out == "rest" else self.frames_needed
        return range(self.first, stop, self.stride)


def joining_advice(frames: int) -> str:
    """The end of a message about too few `frames`."""
    return "; if each file is a frame, state `join: frames`" if frames == 1 else ""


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
    return next((n + 1 for n in reversed(range(frames)) if not is_blank(n)), frames)
