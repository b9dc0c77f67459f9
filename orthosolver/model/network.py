"""F = D o S o E, between a pointwise lift and a pointwise projection."""

from collections.abc import Sequence

from torch import nn

from orthosolver.layers.ffno import FFNOLayer, Stencil
from orthosolver.layers.pointwise import mlp
from orthosolver.model.bounds import Bounded
from orthosolver.model.decomposition import Decomposition, Modes
from orthosolver.model.solver import ModeSolver
from orthosolver.support.shapes import Field


class OrthoSolver(nn.Module):
    """(batch, *space, in_channels) -> (batch, *space, out_channels), on a grid of any size.

    `periodic` has one entry for each space axis. Mode k's basis takes `dilations[k]` for its
    local kernel, and the list repeats if it is shorter than K. The solvers are as wide and deep
    as the basis operators, unless given a size of their own.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        K: int,
        width: int,
        depth: int,
        fourier_modes: int,
        local_taps: int = 0,
        dilations: Sequence[int] = (1,),
        stencil: Stencil = "depthwise",
        bounded: Bounded = "basis",
        solver_width: int | None = None,
        solver_depth: int | None = None,
    ) -> None:
        super().__init__()

        def ffno(channels: int, layers: int, dilation: int) -> nn.Module:
            return nn.Sequential(
                *(
                    FFNOLayer(channels, fourier_modes, periodic, local_taps, dilation, stencil)
                    for _ in range(layers)
                )
            )

        self.lift = nn.Linear(in_channels, width)
        hidden = solver_width or width
        operators = [ffno(width, depth, dilations[k % len(dilations)]) for k in range(K)]
        self.decomposition = Decomposition(width, operators, hidden, bounded)
        self.solvers = nn.ModuleList(
            ModeSolver(width, ffno(hidden, solver_depth or depth, 1), hidden, bounded)
            for _ in range(K)
        )
        self.project = mlp(width, 2 * width, out_channels)

    def forward(self, features: Field) -> Field:
        return self.predict(self.decompose(features))

    def decompose(self, features: Field) -> Modes:
        modes: Modes = self.decomposition(self.lift(features))
        return modes

    def predict(self, modes: Modes) -> Field:
        evolved = [
            solver(coefficient, basis)
            for solver, coefficient, basis in zip(
                self.solvers, modes.coefficients, modes.bases, strict=True
            )
        ]
        output: Field = self.project(synthesize(evolved, modes.bases))
        return output


def synthesize(coefficients: Sequence[Field], bases: Sequence[Field]) -> Field:
    """D: the sum of coefficient times basis, with no parameters (Eq. 19 of the paper)."""
    first, *others = (a * phi for a, phi in zip(coefficients, bases, strict=True))
    return sum(others, first)
