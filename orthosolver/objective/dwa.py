"""Dynamic Weight Averaging (Liu et al., 2019; Eq. 33 and 34 of the paper)."""

from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor, nn

PerTerm: TypeAlias = Float[Tensor, "term"]

# CLUB can be zero or negative, so a ratio is taken between magnitudes, and capped.
SMALLEST_LOSS = 1e-12
LARGEST_RATIO = 2.0


class DynamicWeights(nn.Module):
    """Weights that sum to 1 and favour the terms that fall most slowly. All stays on the device."""

    weights: PerTerm
    sums: PerTerm
    previous: PerTerm

    def __init__(self, terms: int, temperature: float, period: int) -> None:
        super().__init__()
        self._temperature, self._period = temperature, period
        self.register_buffer("weights", torch.full((terms,), 1 / terms))
        self.register_buffer("sums", torch.zeros(terms))
        self.register_buffer("previous", torch.zeros(terms))

    def observe(self, losses: PerTerm, step: int) -> None:
        """Steps count from 1. After each period from the second on, update the weights."""
        self.sums += losses
        if step % self._period:
            return
        latest = (self.sums.abs() / self._period).clamp_min(SMALLEST_LOSS)
        if step > self._period:
            ratios = (latest / self.previous).clamp_max(LARGEST_RATIO)
            self.weights = torch.softmax((ratios - ratios.max()) / self._temperature, dim=0)
        self.previous, self.sums = latest, torch.zeros_like(latest)
