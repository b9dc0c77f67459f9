"""S: advance one mode's coefficient by a frame (Eq. 18 of the paper)."""

from torch import nn
from torch.nn import functional

from orthosolver.model.bounds import Bounded, squash
from orthosolver.support.shapes import Field


class ModeSolver(nn.Module):
    def __init__(self, width: int, operator: nn.Module, hidden: int, bounded: Bounded) -> None:
        super().__init__()
        self._bounded = bounded
        self.merge = nn.Linear(1 + width, hidden)
        self.operator = operator
        self.read_out = nn.Linear(hidden, 1)
        if bounded == "coefficient":
            nn.init.ones_(self.read_out.bias)

    def forward(self, coefficient: Field, basis: Field) -> Field:
        """(batch, *space, 1) and (batch, *space, width) -> (batch, *space, 1)."""
        # As `merge` of the two side by side, without copying the basis.
        of_coefficient, of_basis = self.merge.weight.tensor_split([1], dim=1)
        state = functional.linear(basis, of_basis, self.merge.bias)
        state = state.addcmul(coefficient, of_coefficient.T)
        evolved: Field = self.read_out(self.operator(state))
        return squash(evolved) if self._bounded == "coefficient" else evolved
