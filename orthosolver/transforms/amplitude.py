"""Scale a step by how strongly the frame fluctuates about its mean, so that rest stays rest."""

from dataclasses import dataclass

import torch

from orthosolver.config.schema import Positive
from orthosolver.nn.geometry import Grid
from orthosolver.transforms.step import Step, Transform
from orthosolver.utils.devices import constant
from orthosolver.utils.errors import SettingError
from orthosolver.utils.shapes import Field, Uniform

AT_REST = 1e-5  # about the rounding of a normalized frame


@dataclass(frozen=True)
class Amplitude(Transform):
    """Frames are normalized, and a usual one has an amplitude of 1."""

    sizes: tuple[Positive, ...]  # of each channel's usual fluctuation
    drives: tuple[bool, ...]  # whether the change per frame grows with that
    damps_at_rest: bool = False  # the channels that drive; models of format 9 do not

    def __post_init__(self) -> None:
        if len(self.sizes) != len(self.drives) or not any(self.drives):
            raise SettingError("drives", "needs a flag for each size, and one that is true")

    def encode(self, step: Step) -> Step:
        """The network reads the fluctuations, at their usual size if they drive, and apart from
        them all that this leaves out."""
        *earlier, last = step.features
        amplitude = self.of(last, step.grid)
        return step._replace(
            features=(*earlier, self._fluctuations(last, step.grid) / self._divisors(amplitude)),
            uniform=torch.cat([step.grid.mean(last), _saturated(amplitude)], dim=-1),
            scale=step.scale * amplitude,
            amplitude=amplitude,
        )

    def of(self, frame: Field, grid: Grid) -> Uniform:
        squares = grid.mean(self._fluctuations(frame, grid).square())
        mean = (squares * constant(self.drives, frame)).sum(-1, keepdim=True) / sum(self.drives)
        return (mean + AT_REST**2).sqrt()

    def frame_from(self, fluctuations: Field, uniform: Uniform) -> Field:
        """The last frame, from the two features that `encode` made of it."""
        means, share = uniform.tensor_split([-1], dim=-1)
        sizes = self._divisors(share / (1 - share)) * constant(self.sizes, means)
        return means + fluctuations * sizes

    def damped_share(self, amplitude: Uniform) -> Uniform:
        """The factor on a model's damping. A channel that does not drive keeps its detail at rest,
        where the step is too small to put any back."""
        in_full = constant(self.drives, amplitude) * self.damps_at_rest
        return _saturated(amplitude).maximum(in_full)

    def _divisors(self, amplitude: Uniform) -> Uniform:
        return torch.where(constant(self.drives, amplitude) > 0, amplitude, 1)

    def _fluctuations(self, frame: Field, grid: Grid) -> Field:
        return (frame - grid.mean(frame)) / constant(self.sizes, frame)


def _saturated(amplitude: Uniform) -> Uniform:
    """Between 0 and 1."""
    return amplitude / (1 + amplitude)
