"""A floor: exact dynamic mode decomposition (Tu et al., 2014), about the mean."""

import math
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import nn

from orthosolver.layers.linear_fits import Basis, Examples, LeastSquares
from orthosolver.layers.sizes import Rank
from orthosolver.support.shapes import Field


class DMD(nn.Module):
    """The least-squares linear map from a state's POD coefficients to the whole output."""

    by_dimension: ClassVar = {"predicts": ("frame",) * 3}
    fits_plain_frames = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        grid: Sequence[int],
        rank: Rank = 128,
    ) -> None:
        super().__init__()
        self.basis = Basis((*grid, in_channels), rank)
        self.operator = nn.Linear(rank, math.prod(grid) * out_channels).requires_grad_(False)

    def fit_closed_form(self, examples: Examples) -> None:
        self.basis.fit(features for features, _ in examples())
        pairs = ((self.basis.encode(x), y.flatten(1)) for x, y in examples())
        LeastSquares(self.operator, pairs).set_layer()

    def forward(self, features: Field) -> Field:
        output: Field = self.operator(self.basis.encode(features))
        return torch.unflatten(output, 1, (*features.shape[1:-1], -1))
