"""The F-FNO layer (Tran et al., 2023), with an optional local kernel."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import torch
from torch import nn

from orthosolver.layers.local import LocalConv, neighbours
from orthosolver.layers.pointwise import mlp
from orthosolver.layers.spectral import FactorizedSpectralConv
from orthosolver.support.shapes import Field

Stencil: TypeAlias = Literal["depthwise", "dense"]


class FFNOLayer(nn.Module):
    """x + MLP(spectral(x) + local(x)). A size of 0 leaves the spectral or the local term out.

    A dense stencil is x + MLP(x + spectral(x), the neighbours of x): the MLP's first matrix does
    the convolution, which a CPU runs far more efficiently than a depthwise one.
    """

    def __init__(
        self,
        width: int,
        fourier_modes: int,
        periodic: Sequence[bool],
        local_taps: int,
        dilation: int,
        stencil: Stencil = "depthwise",
    ) -> None:
        super().__init__()
        self.is_dense = stencil == "dense" and local_taps > 0
        self.taps = (local_taps, dilation, tuple(periodic))
        self.spectral: FactorizedSpectralConv | None = None
        self.local: nn.Module | None = None
        if fourier_modes:
            self.spectral = FactorizedSpectralConv(width, fourier_modes, len(periodic))
        if self.is_dense:
            self.feed_forward = mlp(width * (1 + len(periodic) * (local_taps - 1)), width, width)
            return
        if local_taps:
            self.local = LocalConv(width, local_taps, dilation, periodic)
        self.feed_forward = mlp(width, 2 * width, width)

    def forward(self, field: Field) -> Field:
        return field + self.change(field)

    def change(self, field: Field) -> Field:
        terms = [mix(field) for mix in (self.spectral, self.local) if mix is not None]
        if self.is_dense:
            mixed = torch.cat([sum(terms, field), *neighbours(field, *self.taps)], dim=-1)
        else:
            mixed = sum(terms[1:], terms[0])
        update: Field = self.feed_forward(mixed)
        return update


class FFNOLayers(nn.Sequential):
    @property
    def layers(self) -> list[FFNOLayer]:
        return [layer for layer in self if isinstance(layer, FFNOLayer)]

    def change(self, field: Field) -> Field:
        """The output less the input, in fewer passes over memory."""
        first, *others = self.layers
        total = first.change(field)
        for layer in others:
            total = total + layer.change(field + total)
        return total
