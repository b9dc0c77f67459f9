"""E: split a field into K modes, one after another (Eq. 10 to 12 of the paper)."""

from collections.abc import Iterable
from dataclasses import dataclass

from torch import nn

from orthosolver.layers.pointwise import mlp
from orthosolver.support.shapes import Field


@dataclass(frozen=True)
class Modes:
    """residuals[0] equals residuals[-1] plus the sum of coefficients[k] * bases[k]."""

    bases: list[Field]  # K of (batch, *space, width), each with unit RMS per sample
    coefficients: list[Field]  # K of (batch, *space, 1)
    residuals: list[Field]  # K + 1 of (batch, *space, width), the input first


class Decomposition(nn.Module):
    def __init__(self, width: int, basis_operators: Iterable[nn.Module]) -> None:
        super().__init__()
        self.bases = nn.ModuleList(basis_operators)
        self.coefficients = nn.ModuleList(mlp(width, width, 1) for _ in self.bases)

    def forward(self, field: Field) -> Modes:
        modes = Modes(bases=[], coefficients=[], residuals=[field])
        for find_basis, find_coefficient in zip(self.bases, self.coefficients, strict=True):
            residual = modes.residuals[-1]
            basis, coefficient = _unit_rms(find_basis(residual)), find_coefficient(residual)
            modes.bases.append(basis)
            modes.coefficients.append(coefficient)
            modes.residuals.append(residual - coefficient * basis)
        return modes


def _unit_rms(basis: Field) -> Field:
    # Unbounded, the product of basis and coefficient runs away in a rollout.
    mean_square = (basis * basis).mean(dim=tuple(range(1, basis.ndim)), keepdim=True)
    return basis * (mean_square + 1e-12).rsqrt()
