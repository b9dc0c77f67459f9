"""Which frames of a trajectory a run uses."""

from dataclasses import dataclass
from typing import Literal

from orthosolver.config.by_dataset import for_dataset
from orthosolver.config.schema import Data
from orthosolver.support.errors import OrthoSolverError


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
