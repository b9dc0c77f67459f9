"""Linear POD with a learned step between coefficients: what OrthoSolver sets out to replace."""

from collections.abc import Sequence

from torch import nn

from orthosolver.layers.linear_fits import Basis, Examples, LeastSquares
from orthosolver.layers.pointwise import ResidualMLP
from orthosolver.layers.sizes import Depth, Rank, Width
from orthosolver.support.shapes import Field


class POD(nn.Module):
    """The input and the output each have a fixed basis. The step starts as the best linear one."""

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
        for parameter in self.correction.last.parameters():
            nn.init.zeros_(parameter)

    def fit_closed_form(self, examples: Examples) -> None:
        self.before.fit(features for features, _ in examples())
        self.after.fit(output for _, output in examples())
        pairs = ((self.before.encode(x), self.after.encode(y.nan_to_num())) for x, y in examples())
        LeastSquares(self.linear, pairs).set_layer()

    def forward(self, features: Field) -> Field:
        coefficients = self.before.encode(features)
        return self.after.decode(self.linear(coefficients) + self.correction(coefficients))
