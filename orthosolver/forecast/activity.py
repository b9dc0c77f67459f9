"""How strongly a frame fluctuates about its mean, for a model whose step is in proportion."""

from dataclasses import dataclass
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.config.schema import Positive
from orthosolver.support.errors import SettingError
from orthosolver.support.shapes import Field

Uniform: TypeAlias = Float[Tensor, "batch *ones value"]  # the same at every point

AT_REST = 1e-5  # about the rounding of a normalized frame


@dataclass(frozen=True)
class Activity:
    """Frames are normalized, and a usual one has an activity of 1."""

    sizes: tuple[Positive, ...]  # of each channel's usual fluctuation
    drives: tuple[bool, ...]  # whether the change per frame grows with that
    damps_at_rest: bool = False  # the channels that drive; models of format 9 do not

    def __post_init__(self) -> None:
        if len(self.sizes) != len(self.drives) or not any(self.drives):
            raise SettingError("drives", "needs a flag for each size, and one that is true")

    def of(self, frame: Field) -> Uniform:
        squares = space_mean(self._fluctuations(frame).square())
        mean = (squares * frame.new_tensor(self.drives)).sum(-1, keepdim=True) / sum(self.drives)
        return (mean + AT_REST**2).sqrt()

    def apart(self, frame: Field) -> tuple[Field, Uniform]:
        """The fluctuations, at their usual size if they drive, and all that this leaves out."""
        activity = self.of(frame)
        left_out = torch.cat([space_mean(frame), saturated(activity)], dim=-1)
        return self._fluctuations(frame) / self._divisors(activity), left_out

    def together(self, fluctuations: Field, left_out: Uniform) -> Field:
        """The inverse of `apart`."""
        means, share = left_out.tensor_split([-1], dim=-1)
        sizes = self._divisors(share / (1 - share)) * means.new_tensor(self.sizes)
        return means + fluctuations * sizes

    def damped_share(self, activity: Uniform) -> Uniform:
        """The factor on a model's damping. A channel that does not drive keeps its detail at rest,
        where the step is too small to put any back."""
        in_full = activity.new_tensor(self.drives) * self.damps_at_rest
        return saturated(activity).maximum(in_full)

    def _divisors(self, activity: Uniform) -> Uniform:
        return torch.where(activity.new_tensor(self.drives) > 0, activity, 1)

    def _fluctuations(self, frame: Field) -> Field:
        return (frame - space_mean(frame)) / frame.new_tensor(self.sizes)


def saturated(activity: Uniform) -> Uniform:
    """Between 0 and 1."""
    return activity / (1 + activity)


def space_mean(field: Field) -> Uniform:
    return field.mean(tuple(range(1, field.ndim - 1)), keepdim=True)
