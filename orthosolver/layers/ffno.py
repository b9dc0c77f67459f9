"""The F-FNO layer (Tran et al., 2023), with an optional local kernel."""

from collections.abc import Sequence

from torch import nn

from orthosolver.layers.local import LocalConv
from orthosolver.layers.pointwise import mlp
from orthosolver.layers.spectral import FactorizedSpectralConv
from orthosolver.support.shapes import Field


class FFNOLayer(nn.Module):
    """x + MLP(spectral(x) + local(x)). With `local_taps` of 0 there is no local term."""

    def __init__(
        self,
        width: int,
        fourier_modes: int,
        periodic: Sequence[bool],
        local_taps: int,
        dilation: int,
    ) -> None:
        super().__init__()
        self.spectral = FactorizedSpectralConv(width, fourier_modes, len(periodic))
        self.local = LocalConv(width, local_taps, dilation, periodic) if local_taps else None
        self.feed_forward = mlp(width, 2 * width, width)

    def forward(self, field: Field) -> Field:
        mixed = self.spectral(field)
        if self.local is not None:
            mixed = mixed + self.local(field)
        update: Field = self.feed_forward(mixed)
        return field + update
