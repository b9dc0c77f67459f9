"""What a network reads beside the frames, and the patches in which it reads all of them."""

from dataclasses import dataclass

import torch

from orthosolver.data.metadata.dataset import Input
from orthosolver.nn import patches
from orthosolver.transforms.scaling import scaled_input
from orthosolver.transforms.step import Step, Transform
from orthosolver.utils.shapes import Field


@dataclass(frozen=True)
class Headroom(Transform):
    """A field that is mostly at rest has peaks of many deviations, on which a network saturates or
    diverges. So the network reads and predicts it at a smaller scale."""

    factor: float

    def encode(self, step: Step) -> Step:
        return step._replace(features=tuple(each / self.factor for each in step.features))

    def decode(self, output: Field, step: Step) -> Field:
        return output * self.factor


@dataclass(frozen=True)
class Conditioning(Transform):
    """The coordinates along some `axes`, and the model's `inputs`."""

    axes: tuple[int, ...]
    inputs: tuple[Input, ...]

    @property
    def channels(self) -> int:
        """A cycle takes two."""
        return len(self.axes) + sum(1 + each.is_cycle for each in self.inputs)

    def encode(self, step: Step) -> Step:
        others = step.grid.coordinates(self.axes, step.last)
        if step.conditions is not None:
            others += map(scaled_input, self.inputs, step.conditions.to(step.last).split(1, dim=-1))
        return step._replace(features=(*step.features, *others))


class Mask(Transform):
    """A masked point is NaN. A network reads it as 0, which is its channel's mean, beside a
    flag."""

    def encode(self, step: Step) -> Step:
        flag = step.last.isnan().to(step.last).mean(dim=-1, keepdim=True)
        filled = (each.masked_fill(each.isnan(), 0) for each in step.features)
        return step._replace(features=(*filled, flag))

    def decode(self, output: Field, step: Step) -> Field:
        return output.masked_fill(step.last.isnan(), torch.nan)


@dataclass(frozen=True)
class Patches(Transform):
    """Blocks of points become channels, so that the network runs on a coarser grid."""

    sides: tuple[int, ...]

    def encode(self, step: Step) -> Step:
        folded = patches.to_patches(torch.cat(step.features, dim=-1), self.sides, step.grid)
        if step.uniform is not None:
            folded = torch.cat([folded, step.uniform.expand(*folded.shape[:-1], -1)], dim=-1)
        return step._replace(features=(folded,))

    def decode(self, output: Field, step: Step) -> Field:
        return patches.from_patches(output, self.sides, step.grid)
