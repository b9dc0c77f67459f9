"""The Factorized Fourier Neural Operator (Tran et al., 2023), from OrthoSolver's own layers.

Unlike the authors', it has GELU for ReLU, and a smaller last MLP, which reads the residual stream.
"""

from collections.abc import Sequence

from torch import nn

from orthosolver.layers.ffno import FFNOLayer, Stencil
from orthosolver.layers.pointwise import mlp
from orthosolver.layers.sizes import Depth, Dilations, Taps, Wavenumbers, Width
from orthosolver.support.shapes import Field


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
        local_taps: Taps = 3,
        dilations: Dilations = (4, 2, 1, 1),
        stencil: Stencil = "dense",
    ) -> None:
        super().__init__()
        self.lift = nn.Linear(in_channels, width)
        spacings = (dilations[layer % len(dilations)] for layer in range(depth))
        self.layers = nn.Sequential(
            *(FFNOLayer(width, fourier_modes, periodic, local_taps, d, stencil) for d in spacings)
        )
        self.project = mlp(width, 2 * width, out_channels)

    def forward(self, features: Field) -> Field:
        output: Field = self.project(self.layers(self.lift(features)))
        return output
