"""The Fourier Neural Operator (Li et al., 2021).

Unlike PDEBench's copy of the authors' code, its last MLP has twice the width and not 128, and it
adds no padding and no coordinate on a periodic axis.
"""

from collections.abc import Sequence
from typing import ClassVar

from torch import nn
from torch.nn import functional

from orthosolver.config.schema import Depth, Wavenumbers, Width
from orthosolver.nn.fourier import SpectralConv
from orthosolver.nn.modules import mlp
from orthosolver.utils.shapes import Field


class FNO(nn.Module):
    """(batch, *space, in_channels) -> (batch, *space, out_channels), on a grid of any size."""

    by_dimension: ClassVar = {"patch": (2, 2, 2), "fourier_modes": (257, 6, 4)}

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        width: Width = 32,
        depth: Depth = 4,
        fourier_modes: Wavenumbers = 6,
    ) -> None:
        super().__init__()
        self.lift = nn.Linear(in_channels, width)
        self.spectral = nn.ModuleList(
            SpectralConv(width, fourier_modes, len(periodic)) for _ in range(depth)
        )
        self.skips = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.project = mlp(width, 2 * width, out_channels)

    def forward(self, features: Field) -> Field:
        state = self.lift(features)
        for layer, (spectral, skip) in enumerate(zip(self.spectral, self.skips, strict=True)):
            if layer:
                state = functional.gelu(state)
            state = skip(state) + spectral(state)
        output: Field = self.project(state)
        return output
