"""What the networks with modes have in common. Each lifts a field, splits it into K modes, advances
their coefficients by a frame, and sums them again."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, Self

import torch
from torch import nn

from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Field


@dataclass(frozen=True)
class Modes:
    """residuals[0] equals residuals[-1] plus the sum of coefficients[k] * bases[k]."""

    bases: list[Field]  # K of (batch, *space, width)
    coefficients: list[Field]  # K of (batch, *space, 1)
    residuals: list[Field]  # K + 1 of (batch, *space, width), the input first

    def mapped(self, change: Callable[[Field], Field]) -> Self:
        return type(self)(**{name: [*map(change, own)] for name, own in vars(self).items()})


class ModalNetwork(nn.Module, ABC):
    """(batch, *space, in_channels) -> (batch, *space, out_channels), on a grid of any size."""

    project: nn.Module
    ordering_weight: ClassVar[float]  # of each prefix of the modes, in the loss of `ordered`

    def __init__(
        self, in_channels: int, dimensions: int, K: int, width: int, ordered: bool
    ) -> None:
        super().__init__()
        self._dimensions, self.mode_count, self.ordered = dimensions, K, ordered
        self.lift = nn.Linear(in_channels, width)

    def forward(self, features: Field, return_modes: bool = False) -> Field | tuple[Field, Modes]:
        """With `return_modes`, also the modes that `OrthoLoss` takes."""
        modes = self.decompose(features)
        output = self.predict(modes)
        return (output, modes) if return_modes else output

    def decompose(self, features: Field) -> Modes:
        if features.ndim != self._dimensions + 2 or features.shape[-1] != self.lift.in_features:
            raise OrthoSolverError(
                f"the input has shape {tuple(features.shape)}; this model takes (batch, "
                f"{self._dimensions} space axes, {self.lift.in_features} channels)"
            )
        return self._split(self.lift(features))

    def predict(self, modes: Modes) -> Field:
        output: Field = self.project(synthesize(self._evolve(modes), modes.bases))
        return output

    def predict_by_count(self, modes: Modes) -> list[Field]:
        """The output from the first 0, 1, ..., K modes."""
        terms = (a * phi for a, phi in zip(self._evolve(modes), modes.bases, strict=True))
        return list(map(self.project, accumulate(terms, initial=torch.zeros_like(modes.bases[0]))))

    @abstractmethod
    def first(self, count: int) -> Self:
        """One that shares these weights, and computes only the first modes."""

    @abstractmethod
    def without(self, mode: int) -> Self:
        """One whose synthesis leaves that mode out, counting from 0."""

    @abstractmethod
    def _split(self, lifted: Field) -> Modes:
        """E: the modes, one after another (Eq. 10 to 12 of the paper)."""

    @abstractmethod
    def _evolve(self, modes: Modes) -> list[Field]:
        """S: each coefficient a frame later (Eq. 18)."""


def synthesize(coefficients: Sequence[Field], bases: Sequence[Field]) -> Field:
    """D: the sum of coefficient times basis, with no parameters (Eq. 19 of the paper)."""
    total = coefficients[0] * bases[0]
    for coefficient, basis in zip(coefficients[1:], bases[1:], strict=True):
        total = total.addcmul(coefficient, basis)
    return total
