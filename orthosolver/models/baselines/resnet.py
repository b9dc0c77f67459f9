"""A residual network of local layers: F-FNO without its Fourier term.

It has the lean form's layers and its linear projection, and so all of that form but the modes.
"""

from collections.abc import Sequence

from torch import nn

from orthosolver.config.schema import Depth, Dilations, KernelSize, Wavenumbers, Width
from orthosolver.nn.ffno import reach_of, spacings_for
from orthosolver.nn.mesh import MeshGeometry
from orthosolver.nn.resnet import StencilLayer, projection, taps_for
from orthosolver.utils.shapes import Field


class ResNet(nn.Module):
    """(batch, *space, in_channels) -> (batch, *space, out_channels), on a grid of any size.

    The layers share out the `dilations` in order.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        mesh: MeshGeometry | None = None,
        width: Width = 40,
        depth: Depth = 4,
        fourier_modes: Wavenumbers = 0,
        local_taps: KernelSize = 3,
        dilations: Dilations = (4, 2, 1, 1),
    ) -> None:
        super().__init__()
        spacings = spacings_for(dilations, depth)
        self.reach = None if mesh else reach_of(local_taps, spacings, fourier_modes)
        taps = (taps_for(periodic, local_taps, each, mesh) for each in spacings)
        self.lift = nn.Linear(in_channels, width)
        self.layers = nn.Sequential(
            *(StencilLayer(width, each, len(periodic), fourier_modes) for each in taps)
        )
        self.project = projection(width, out_channels)

    def forward(self, features: Field) -> Field:
        output: Field = self.project(self.layers(self.lift(features)))
        return output
