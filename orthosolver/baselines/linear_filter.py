"""A floor: one least-squares stencil over the frames read, the same at every point."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

from torch import nn

from orthosolver.layers.convolution import Conv
from orthosolver.layers.linear_fits import LEAST_RIDGE, Examples, LeastSquares
from orthosolver.layers.sizes import Window
from orthosolver.support.shapes import Field

RIDGES = (LEAST_RIDGE, *(10.0**power for power in range(-9, 2)))


class LinearFilter(nn.Module):
    by_dimension: ClassVar = {"patch": (1, 1, 1), "window": (63, 7, 3)}

    def __init__(
        self, in_channels: int, out_channels: int, periodic: Sequence[bool], *, window: Window = 7
    ) -> None:
        super().__init__()
        self.stencil = Conv(in_channels, out_channels, periodic, taps=window).requires_grad_(False)

    def fit_closed_form(self, examples: Examples) -> list[Callable[[], None]]:
        """A fit for each ridge. One that is best for a single step can blow up over ten."""
        sums = LeastSquares(self.stencil, ((self.stencil.gather(x), y) for x, y in examples()))
        return [partial(sums.set_layer, ridge) for ridge in RIDGES]

    def forward(self, features: Field) -> Field:
        output: Field = self.stencil(features)
        return output
