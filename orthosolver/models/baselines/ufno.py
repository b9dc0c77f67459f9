"""U-FNO (Wen et al., 2022).

Unlike the authors', it has GELU for ReLU between the layers, and no dropout.
"""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import nn
from torch.nn import functional

from orthosolver.config.schema import Depth, Wavenumbers, Width
from orthosolver.nn.convolution import BatchNorm, Conv, TransposedConv
from orthosolver.nn.fourier import SpectralConv
from orthosolver.nn.geometry import crop, pad_to_multiple
from orthosolver.nn.modules import mlp
from orthosolver.utils.shapes import Field

LEVELS = 3
LEAK = 0.1
PROJECTION_WIDTH = 128


class SmallUNet(nn.Module):
    """Of one width throughout, with strided convolutions in place of pooling."""

    def __init__(self, width: int, periodic: Sequence[bool]) -> None:
        super().__init__()
        self._periodic = tuple(periodic)

        def layer(stride: int) -> nn.Sequential:
            conv = Conv(width, width, periodic, stride=stride, bias=False)
            return nn.Sequential(conv, BatchNorm(width), nn.LeakyReLU(LEAK))

        self.down = nn.ModuleList([layer(2), *(layer(2) + layer(1) for _ in range(LEVELS - 1))])
        self.up = nn.ModuleList(
            TransposedConv(inputs, width, periodic, overlaps=True)
            for inputs in [width, *[2 * width] * (LEVELS - 1)]
        )
        self.out = Conv(2 * width, width, periodic)

    def forward(self, field: Field) -> Field:
        skips = [pad_to_multiple(field, 2**LEVELS, self._periodic, fewest=2)]
        for down in self.down:
            skips.append(down(skips[-1]))
        state = skips.pop()
        for up in self.up:
            state = torch.cat([skips.pop(), functional.leaky_relu(up(state), LEAK)], dim=-1)
        return crop(self.out(state), field)


class UFNO(nn.Module):
    """Fourier layers, of which the later half have a U-Net in parallel."""

    by_dimension: ClassVar = {"width": (32, 24, 8), "fourier_modes": (16, 4, 2)}

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        width: Width = 24,
        depth: Depth = 4,
        fourier_modes: Wavenumbers = 4,
    ) -> None:
        super().__init__()
        self.lift, self.layers = nn.Linear(in_channels, width), nn.ModuleList()
        for layer in range(depth):
            paths = [SpectralConv(width, fourier_modes, len(periodic)), nn.Linear(width, width)]
            if layer >= depth // 2:
                paths.append(SmallUNet(width, periodic))
            self.layers.append(_Sum(paths))
        self.project = mlp(width, PROJECTION_WIDTH, out_channels)

    def forward(self, features: Field) -> Field:
        state = self.lift(features)
        for layer in self.layers:
            state = functional.gelu(layer(state))
        output: Field = self.project(state)
        return output


class _Sum(nn.ModuleList):
    def forward(self, field: Field) -> Field:
        first, *others = (path(field) for path in self)
        total: Field = sum(others, first)
        return total
