"""The errors of rollouts frame by frame, in the form by which forecasts are compared."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.forecast.scoring import Cases, without_masked
from orthosolver.forecast.stepper import Stepper

RESOLUTION = 0.2  # of an error; what is left of it without the noise is not known any finer


@dataclass(frozen=True)
class Misses:
    """Sums of squares, as shares of that of each run's truth."""

    squares: Float[Tensor, "run frame"]
    noise: Float[Tensor, "run frame"]  # what the noise in the truth accounts for

    @classmethod
    @torch.no_grad()
    def of(cls, model: Stepper, cases: Iterable[Cases], noise: Sequence[float]) -> "Misses":
        parts = []
        for history, truth, inputs in cases:
            predicted = model.unchecked_rollout(history, truth.shape[1], inputs).double()
            variances = predicted.new_tensor(noise).square() * ~truth.isnan()
            predicted, truth = without_masked(predicted, truth.double())
            squares = torch.stack([(predicted - truth).square(), variances]).flatten(3).sum(dim=3)
            parts.append(squares / truth.square().flatten(1).sum(dim=1, keepdim=True))
        return cls(*torch.cat(parts, dim=1).cpu())

    @property
    def error(self) -> float:
        """The mean relative L2, which is infinite if a rollout did not stay finite."""
        return _mean_norm(self.squares)

    def on_signal(self, frames: slice = slice(None)) -> float:
        """The error over these frames without the noise, which no forecast can get below."""
        error, noise = (_mean_norm(each[:, frames]) for each in (self.squares, self.noise))
        return math.sqrt(max(error * error - noise * noise, RESOLUTION**2 * error * error))


def _mean_norm(squares: Float[Tensor, "run frame"]) -> float:
    return squares.sum(dim=1).sqrt().mean().nan_to_num(math.inf, math.inf).item()
