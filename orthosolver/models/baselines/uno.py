"""U-NO, the U-shaped neural operator (Rahman et al., 2022).

Unlike the authors', its skips are resampled linearly, and each level keeps modes in proportion to
its grid.
"""

import math
from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import nn
from torch.nn import functional

from orthosolver.config.schema import Wavenumbers, Width
from orthosolver.nn.fourier import SpectralConv
from orthosolver.nn.geometry import resample
from orthosolver.nn.modules import mlp
from orthosolver.utils.shapes import Field

# The grid's share of the input's at each level, and its width as a multiple of the first.
SCALES = (1, 0.75, 0.5, 0.25)
WIDTHS = (1, 1.5, 3, 6)


class OperatorLayer(nn.Module):
    """A Fourier layer whose output is on another grid."""

    def __init__(
        self, inputs: int, outputs: int, fourier_modes: int, periodic: Sequence[bool]
    ) -> None:
        super().__init__()
        self._periodic = tuple(periodic)
        self.spectral = SpectralConv(inputs, fourier_modes, len(periodic), outputs)
        self.skip = nn.Linear(inputs, outputs)

    def forward(self, field: Field, grid: Sequence[int]) -> Field:
        skipped = resample(self.skip(field), grid, self._periodic)
        return functional.gelu(self.spectral(field, grid) + skipped)


class UNO(nn.Module):
    """Three layers shrink the grid, one keeps it, and three grow it back, each with a skip.

    `fourier_modes` is that of the outermost layers. The others keep fewer, as their grids do.
    """

    by_dimension: ClassVar = {"width": (24, 12, 8), "fourier_modes": (49, 6, 3)}

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        width: Width = 12,
        fourier_modes: Wavenumbers = 6,
    ) -> None:
        super().__init__()
        widths, last = [int(width * factor) for factor in WIDTHS], len(SCALES) - 1

        def layer(inputs: int, outputs: int, level: int) -> OperatorLayer:
            modes = max(1, int(fourier_modes * SCALES[level] / SCALES[1]))
            return OperatorLayer(inputs, outputs, modes, periodic)

        self.lift = mlp(in_channels, max(width // 2, in_channels), width).append(nn.GELU())
        self.down = nn.ModuleList(layer(widths[n], widths[n + 1], n + 1) for n in range(last))
        self.middle = layer(widths[last], widths[last], last)
        self.up = nn.ModuleList(
            layer(widths[n] * (1 if n == last else 2), widths[n - 1], n) for n in range(last, 0, -1)
        )
        self.project = mlp(2 * width, 4 * width, out_channels)

    def forward(self, features: Field) -> Field:
        skips = [self.lift(features)]
        for down, scale in zip(self.down, SCALES[1:], strict=True):
            skips.append(down(skips[-1], [math.ceil(scale * n) for n in features.shape[1:-1]]))
        state = skips.pop()
        state = self.middle(state, state.shape[1:-1])
        for up, skip in zip(self.up, reversed(skips), strict=True):
            state = torch.cat([up(state, skip.shape[1:-1]), skip], dim=-1)
        output: Field = self.project(state)
        return output
