"""F = D o S o E, between a pointwise lift and a pointwise projection."""

from collections.abc import Sequence

from torch import nn

from orthosolver.layers.ffno import FFNOLayer
from orthosolver.layers.pointwise import mlp
from orthosolver.model.decomposition import Decomposition, Modes
from orthosolver.model.solver import ModeSolver
from orthosolver.support.shapes import Field


class OrthoSolver(nn.Module):
    """(batch, *space, in_channels) -> (batch, *space, out_channels), on a grid of any size.

    `periodic` has one entry for each space axis. Mode k's basis takes `dilations[k]` for its
    local kernel, and the list repeats if it is shorter than K.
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
    ) -> None:
        super().__init__()

        def ffno(dilation: int) -> nn.Module:
            return nn.Sequential(
                *(
                    FFNOLayer(width, fourier_modes, periodic, local_taps, dilation)
                    for _ in range(depth)
                )
            )

        self.lift = nn.Linear(in_channels, width)
        self.decomposition = Decomposition(
            width, [ffno(dilations[k % len(dilations)]) for k in range(K)]
        )
        self.solvers = nn.ModuleList(ModeSolver(width, ffno(1)) for _ in range(K))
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
