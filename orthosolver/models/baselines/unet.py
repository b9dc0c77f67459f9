"""U-Net (Ronneberger et al., 2015), with the batch norm that PDEBench gives it.

It has ReLU as in its paper, where PDEBench's has tanh.
"""

from collections.abc import Sequence
from typing import ClassVar

import torch
from torch import nn

from orthosolver.config.schema import Depth, Width
from orthosolver.nn.convolution import TransposedConv, double_conv, max_pool
from orthosolver.nn.geometry import crop, pad_to_multiple
from orthosolver.utils.shapes import Field


class UNet(nn.Module):
    """Halves the grid and doubles the width `depth` times, and comes back with skips."""

    by_dimension: ClassVar = {"width": (32, 16, 8)}

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        width: Width = 16,
        depth: Depth = 2,
    ) -> None:
        super().__init__()
        self._periodic, widths = tuple(periodic), [width << level for level in range(depth + 1)]
        self.encoders = nn.ModuleList(
            double_conv((before, own, own), periodic, nn.ReLU)
            for before, own in zip([in_channels, *widths], widths, strict=False)
        )
        rising = widths[-2::-1]
        self.upsamplers = nn.ModuleList(TransposedConv(2 * own, own, periodic) for own in rising)
        self.decoders = nn.ModuleList(
            double_conv((2 * own, own, own), periodic, nn.ReLU) for own in rising
        )
        self.project = nn.Linear(width, out_channels)

    def forward(self, features: Field) -> Field:
        # Batch norm needs two values, even in a batch of one.
        state = pad_to_multiple(features, 2 ** len(self.decoders), self._periodic, fewest=2)
        skips: list[Field] = []
        for encoder in self.encoders:
            skips.append(encoder(max_pool(skips[-1]) if skips else state))
        state = skips.pop()
        for upsampler, decoder in zip(self.upsamplers, self.decoders, strict=True):
            state = decoder(torch.cat([upsampler(state), skips.pop()], dim=-1))
        return crop(self.project(state), features)
