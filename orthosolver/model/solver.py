"""S: advance one mode's coefficient by a frame (Eq. 18 of the paper)."""

import torch
from torch import nn

from orthosolver.support.shapes import Field


class ModeSolver(nn.Module):
    def __init__(self, width: int, operator: nn.Module) -> None:
        super().__init__()
        self.merge = nn.Linear(1 + width, width)
        self.operator = operator
        self.read_out = nn.Linear(width, 1)

    def forward(self, coefficient: Field, basis: Field) -> Field:
        """(batch, *space, 1) and (batch, *space, width) -> (batch, *space, 1)."""
        state = self.merge(torch.cat([coefficient, basis], dim=-1))
        evolved: Field = self.read_out(self.operator(state))
        return evolved
