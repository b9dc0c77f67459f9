"""The Factorized Fourier Neural Operator (Tran et al., 2023), from OrthoSolver's own layers.

Unlike the authors', it has GELU for ReLU, and a smaller last MLP, which reads the residual stream.
"""

from collections.abc import Sequence
from itertools import cycle, islice

from torch import nn

from orthosolver.config.schema import Depth, Dilations, KernelSize, Wavenumbers, Width
from orthosolver.nn.ffno import Stencil, ffno_block, reach_of
from orthosolver.nn.modules import Layers, mlp
from orthosolver.utils.shapes import Field


class FFNO(nn.Module):
    """(batch, *space, in_channels) -> (batch, *space, out_channels), on a grid of any size.

    Layer i takes `dilations[i]` for its local kernel, and the list repeats.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        width: Width = 40,
        depth: Depth = 4,
        fourier_modes: Wavenumbers = 4,
        local_taps: KernelSize = 3,
        dilations: Dilations = (4, 2, 1, 1),
        stencil: Stencil = "dense",
    ) -> None:
        super().__init__()
        self.lift = nn.Linear(in_channels, width)
        block = ffno_block(periodic, fourier_modes, local_taps, stencil)
        spacings = [*islice(cycle(dilations), depth)]
        self.layers = Layers.of(block, width, spacings)
        self.reach = reach_of(local_taps, spacings, fourier_modes)
        self.project = mlp(width, 2 * width, out_channels)

    def forward(self, features: Field) -> Field:
        output: Field = self.project(self.layers(self.lift(features)))
        return output
