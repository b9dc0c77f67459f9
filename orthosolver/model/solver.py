"""S: advance one mode's coefficient by a frame (Eq. 18 of the paper)."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from orthosolver.layers.abreast import ffno_abreast, linear_abreast
from orthosolver.layers.ffno import FFNOLayers
from orthosolver.model.bounds import Bounded, squash
from orthosolver.support.shapes import Field

WIDEST_ABREAST = 48  # channels; past that, the zeros of the joint matrices cost more than they save


class ModeSolver(nn.Module):
    def __init__(self, width: int, operator: FFNOLayers, hidden: int, bounded: Bounded) -> None:
        super().__init__()
        self._bounded = bounded
        self.merge = nn.Linear(1 + width, hidden)
        self.operator = operator
        self.read_out = nn.Linear(hidden, 1)
        if bounded == "coefficient":
            nn.init.ones_(self.read_out.bias)

    def forward(self, coefficient: Field, basis: Field) -> Field:
        """(batch, *space, 1) and (batch, *space, width) -> (batch, *space, 1)."""
        return self.bound(self.read_out(self.operator(self.merged(coefficient, basis))))

    def merged(self, coefficient: Field, basis: Field) -> Field:
        """As `merge` of the two side by side, without copying the basis."""
        of_coefficient, of_basis = self.merge.weight.tensor_split([1], dim=1)
        state = functional.linear(basis, of_basis, self.merge.bias)
        return state.addcmul(coefficient, of_coefficient.T)

    def bound(self, coefficient: Field) -> Field:
        return squash(coefficient) if self._bounded == "coefficient" else coefficient


def evolve(
    solvers: Sequence[ModeSolver], coefficients: Sequence[Field], bases: Sequence[Field]
) -> list[Field]:
    """What each solver gives for its own mode. Narrow ones run abreast."""
    first, modes = solvers[0], list(zip(solvers, coefficients, bases, strict=True))
    together = WIDEST_ABREAST // first.merge.out_features
    if min(together, len(solvers)) < 2 or not first.operator.layers[0].is_dense:
        return [solver(coefficient, basis) for solver, coefficient, basis in modes]
    evolved: list[Field] = []
    for start in range(0, len(solvers), together):
        group = solvers[start : start + together]
        state = torch.cat([s.merged(a, phi) for s, a, phi in modes[start : start + together]], -1)
        for layers in zip(*(solver.operator.layers for solver in group), strict=True):
            state = ffno_abreast(layers, state)
        read = linear_abreast([solver.read_out for solver in group], state)
        evolved += first.bound(read).split(1, dim=-1)
    return evolved
