"""The layer of the lean form and of the ResNet baseline: a small network on each point and its
neighbours."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.nn.ffno import FactorizedSpectralConv, neighbours
from orthosolver.nn.geometry import Taps
from orthosolver.nn.mesh import MeshGeometry
from orthosolver.nn.modules import Layer, squash
from orthosolver.utils.shapes import Field

GATES = 8
FIRST_OUTPUT = 0.1  # of the usual size of a linear layer's


def taps_for(
    periodic: Sequence[bool], kernel_size: int, dilation: int, mesh: MeshGeometry | None
) -> Taps:
    """On a grid they are the neighbours along each axis, and on a mesh the derivatives."""
    if mesh is not None and kernel_size:
        return mesh.taps(dilation)
    stencil = partial(neighbours, kernel_size=kernel_size, dilation=dilation, periodic=periodic)
    return Taps(len(periodic) * max(0, kernel_size - 1), stencil)


class StencilLayer(Layer):
    """The laws of fluids and reactions are products, which GELUs draw slowly. So a quarter of the
    hidden values are products of two linear maps, and a few gates multiply the output.

    With `fourier_modes` it also reads the whole field, as F-FNO does. Beside its change, it gives
    `factors` more numbers at each point, which start near 1 and stay between -2 and 2.
    """

    def __init__(
        self, width: int, taps: Taps, dimensions: int, fourier_modes: int, factors: int = 0
    ) -> None:
        super().__init__()
        self._taps, products = taps, width // 4
        self._hidden = [width - products, products, products]
        self._width, self._bounded = width, [min(GATES, width), factors]
        self.spectral = (
            FactorizedSpectralConv(width, fourier_modes, dimensions) if fourier_modes else None
        )
        self.first = nn.Linear((1 + taps.count) * width, sum(self._hidden))
        self.last = nn.Linear(width, width + sum(self._bounded))
        nn.init.ones_(self.last.bias[width:])

    def change(self, field: Field) -> Field:
        return self.with_factors(field)[0]

    def with_factors(self, field: Field) -> tuple[Field, Field]:
        """(batch, *space, width) -> the change of that shape, and (batch, *space, factors)."""
        centre = field if self.spectral is None else field + self.spectral(field)
        read: Tensor = self.first(torch.cat([centre, *self._taps.of(field)], dim=-1))
        plain, left, right = read.split(self._hidden, dim=-1)
        hidden = torch.cat([functional.gelu(plain.contiguous()), left * squash(right)], dim=-1)
        change, bounded = self.last(hidden).split([self._width, sum(self._bounded)], dim=-1)
        gates, factors = squash(bounded).split(self._bounded, dim=-1)
        rounds, rest = divmod(self._width, gates.shape[-1])
        return change * torch.cat([gates] * rounds + [gates[..., :rest]] * bool(rest), -1), factors


def projection(width: int, out_channels: int) -> nn.Linear:
    """It starts small, or a network that has hardly trained would blow up in a few frames."""
    layer = nn.Linear(width, out_channels)
    with torch.no_grad():
        layer.weight.mul_(FIRST_OUTPUT)
        layer.bias.zero_()
    return layer
