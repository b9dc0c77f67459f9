"""Let a network predict only the change to the next frame, and keep its errors from piling up."""

from dataclasses import dataclass

from torch import Tensor

from orthosolver.transforms.amplitude import Amplitude
from orthosolver.transforms.scaling import Scaling
from orthosolver.transforms.step import Step, Transform
from orthosolver.utils.shapes import Field


@dataclass(frozen=True)
class Increment(Transform):
    """With `reads_changes`, the frames before the last go in as changes too."""

    scaling: Scaling
    reads_changes: bool

    def encode(self, step: Step) -> Step:
        if not self.reads_changes or step.recent.shape[1] == 1:
            return step
        scale = self.scaling.std / self.scaling.change / step.amplitude
        changes = (step.recent[:, 1:] - step.recent[:, :-1]).unbind(1)
        return step._replace(features=(*(each * scale for each in changes), step.features[-1]))

    def decode(self, output: Field, step: Step) -> Field:
        return step.base + output * step.scale


@dataclass(frozen=True)
class Damping(Transform):
    """A network's errors repeat from patch to patch, and carried on whole they would pile up. So a
    share of the detail that is finer than a `patch` is taken away: `before` the increment is added
    to the last frame, or `after` it is added to a reference forecast."""

    patch: tuple[int, ...]
    before: float = 0
    after: float = 0
    amplitude: Amplitude | None = None

    def encode(self, step: Step) -> Step:
        if not self.before:
            return step
        detail = step.grid.fine_detail(step.base, self.patch)
        if self.amplitude and isinstance(step.amplitude, Tensor):
            detail = detail * self.amplitude.damped_share(step.amplitude)
        return step._replace(base=step.base - self.before * detail)

    def decode(self, output: Field, step: Step) -> Field:
        return (
            output - self.after * step.grid.fine_detail(output, self.patch)
            if self.after
            else output
        )
