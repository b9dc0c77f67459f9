"""What the transforms have in common."""

from typing import NamedTuple

from torch import Tensor

from orthosolver.nn.geometry import Grid
from orthosolver.utils.shapes import Field, Frames, Uniform


class Step(NamedTuple):
    """One step of the field form, on its way to the network. Frames are normalized."""

    grid: Grid
    recent: Frames  # those that the network reads
    conditions: Field | None  # the inputs, side by side and in physical units
    features: tuple[Field, ...]  # for the network: at first the frames, and at last one field
    base: Field  # what an increment is added to
    scale: Tensor  # the usual size of an increment
    amplitude: Uniform | int = 1  # of the last frame's fluctuations
    uniform: Uniform | None = None  # features that the network gets once for each patch

    @property
    def last(self) -> Field:
        return self.recent[:, -1]


class Transform:
    """A surrogate takes its transforms in order on the way in, and in reverse on the way out."""

    def encode(self, step: Step) -> Step:
        """The way in, towards the network."""
        return step

    def decode(self, output: Field, step: Step) -> Field:
        """The way out, towards the next frame. `step` has been through every `encode`."""
        return output
