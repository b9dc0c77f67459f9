"""E: split a field into K modes, one after another (Eq. 10 to 12 of the paper)."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

from torch import nn

from orthosolver.layers.ffno import FFNOLayers
from orthosolver.layers.pointwise import mlp
from orthosolver.model.bounds import Bounded, squash, unit_rms
from orthosolver.support.shapes import Field


@dataclass(frozen=True)
class Modes:
    """residuals[0] equals residuals[-1] plus the sum of coefficients[k] * bases[k]."""

    bases: list[Field]  # K of (batch, *space, width)
    coefficients: list[Field]  # K of (batch, *space, 1)
    residuals: list[Field]  # K + 1 of (batch, *space, width), the input first


class Decomposition(nn.Module):
    def __init__(
        self, width: int, basis_operators: Iterable[FFNOLayers], hidden: int, bounded: Bounded
    ) -> None:
        super().__init__()
        self._bounded = bounded
        self.bases = nn.ModuleList(basis_operators)
        coefficients = [mlp(width, hidden, 1) for _ in self.bases]
        self.coefficients = nn.ModuleList(coefficients)
        if bounded == "coefficient":
            for *_, read_out in coefficients:
                nn.init.ones_(read_out.get_parameter("bias"))  # at 0, a basis gets no gradient

    def forward(self, field: Field) -> Modes:
        modes = Modes(bases=[], coefficients=[], residuals=[field])
        for find_basis, find_coefficient in zip(self.bases, self.coefficients, strict=True):
            residual = modes.residuals[-1]
            coefficient = find_coefficient(residual)
            if self._bounded == "basis":
                basis = unit_rms(find_basis(residual))
            else:
                # Without the operator's skip connection, the bases start out nearly orthogonal.
                basis = cast(FFNOLayers, find_basis).change(residual)
                coefficient = squash(coefficient)
            modes.bases.append(basis)
            modes.coefficients.append(coefficient)
            modes.residuals.append(residual.addcmul(-coefficient, basis))
        return modes
