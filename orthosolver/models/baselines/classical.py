"""The classical models, which a network has to beat to be worth training."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import torch
from torch import nn

from orthosolver.config.schema import Depth, Rank, Width, WindowSize
from orthosolver.nn.convolution import Conv
from orthosolver.nn.mesh import MeshGeometry
from orthosolver.nn.modules import ResidualMLP, zeroed
from orthosolver.nn.pod import LEAST_RIDGE, Basis, ClosedForm, Examples, LeastSquares
from orthosolver.utils.shapes import Field

RIDGES = (LEAST_RIDGE, *(10.0**power for power in range(-9, 2)))

MOST_BRANCH_POINTS = 16
CONVOLUTION_WIDTH = 32


class DMD(ClosedForm):
    """Exact dynamic mode decomposition (Tu et al., 2014), about the mean: the least-squares linear
    map from a state's POD coefficients to the whole output."""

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


class LinearFilter(ClosedForm):
    """One least-squares stencil over the frames read, the same at every point."""

    by_dimension: ClassVar = {"patch": (1, 1, 1), "window": (63, 7, 3)}

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        window: WindowSize = 7,
    ) -> None:
        super().__init__()
        self.stencil = Conv(in_channels, out_channels, periodic, kernel_size=window).requires_grad_(
            False
        )

    def fit_closed_form(self, examples: Examples) -> list[Callable[[], None]]:
        """A fit for each ridge. One that is best for a single step can blow up over ten."""
        sums = LeastSquares(self.stencil, ((self.stencil.gather(x), y) for x, y in examples()))
        return [partial(sums.set_layer, ridge) for ridge in RIDGES]

    def forward(self, features: Field) -> Field:
        output: Field = self.stencil(features)
        return output


class POD(ClosedForm):
    """Linear POD with a learned step between coefficients, which OrthoSolver sets out to replace.

    The input and the output each have a fixed basis. The step starts as the best linear one.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        grid: Sequence[int],
        rank: Rank = 128,
        width: Width = 128,
        depth: Depth = 2,
    ) -> None:
        super().__init__()
        self.before, self.after = (Basis((*grid, n), rank) for n in (in_channels, out_channels))
        self.linear = nn.Linear(rank, rank).requires_grad_(False)
        self.correction = ResidualMLP(rank, width, rank, depth)
        zeroed(self.correction.last)

    def fit_closed_form(self, examples: Examples) -> None:
        self.before.fit(features for features, _ in examples())
        self.after.fit(output for _, output in examples())
        pairs = ((self.before.encode(x), self.after.encode(y.nan_to_num())) for x, y in examples())
        LeastSquares(self.linear, pairs).set_layer()

    def forward(self, features: Field) -> Field:
        coefficients = self.before.encode(features)
        return self.after.decode(self.linear(coefficients) + self.correction(coefficients))


class PODDeepONet(ClosedForm):
    """POD-DeepONet (Lu et al., 2022). A convolutional branch reads the whole input, and weights the
    output's POD modes. On a mesh the branch is dense."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        grid: Sequence[int],
        mesh: MeshGeometry | None = None,
        rank: Rank = 128,
        width: Width = 128,
        depth: Depth = 1,
    ) -> None:
        super().__init__()
        self.trunk, self.branch = Basis((*grid, out_channels), rank), nn.Sequential()
        while not mesh and math.prod(grid) > MOST_BRANCH_POINTS:
            self.branch.extend(
                [Conv(in_channels, CONVOLUTION_WIDTH, periodic, stride=2), nn.GELU()]
            )
            in_channels, grid = CONVOLUTION_WIDTH, [math.ceil(n / 2) for n in grid]
        inputs = math.prod(grid) * in_channels
        self.branch.extend([nn.Flatten(), ResidualMLP(inputs, width, rank, depth)])

    def fit_closed_form(self, examples: Examples) -> None:
        self.trunk.fit(output for _, output in examples())

    def forward(self, features: Field) -> Field:
        return self.trunk.decode(self.branch(features))
