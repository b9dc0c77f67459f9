"""F-FNO's factorized spectral convolution (Tran et al., 2023)."""

from functools import lru_cache

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.layers.axes import along
from orthosolver.support.shapes import Field


class FactorizedSpectralConv(nn.Module):
    """Along each axis: transform, mix channels on the lowest modes, transform back. Then sum."""

    def __init__(self, width: int, fourier_modes: int, dimensions: int) -> None:
        super().__init__()
        # (axis, mode, channel in, real | imaginary part of channel out)
        self.weight = nn.Parameter(torch.randn(dimensions, fourier_modes, width, 2 * width) / width)

    def forward(self, field: Field) -> Field:
        first, *others = (self._convolve(field, axis) for axis in range(len(self.weight)))
        return sum(others, first)

    def _convolve(self, field: Field, axis: int) -> Field:
        lines = along(field, axis)
        before, points, after, width = lines.shape
        modes = min(self.weight.shape[1], points // 2 + 1)
        forward, inverse = _truncated_dft(points, modes, field.dtype, field.device)

        spectrum = torch.bmm(forward.expand(before, -1, -1), lines.flatten(2))
        by_mode = spectrum.view(before, modes, 2, after, width).permute(1, 2, 0, 3, 4)
        products = torch.bmm(by_mode.reshape(modes, -1, width), self.weight[axis, :modes])
        # Rows are the input's real and imaginary parts, columns the weight's.
        real, imaginary = products.view(modes, 2, before, after, 2, width).unbind(1)
        (rr, ri), (ir, ii) = real.unbind(3), imaginary.unbind(3)
        mixed = torch.stack([rr - ii, ri + ir], dim=1).permute(2, 0, 1, 3, 4)
        result = torch.bmm(inverse.expand(before, -1, -1), mixed.reshape(before, 2 * modes, -1))
        return result.view(field.shape)


@lru_cache(maxsize=32)
@torch.inference_mode(False)  # the cached matrices must also serve later training
def _truncated_dft(
    points: int, modes: int, dtype: torch.dtype, device: torch.device
) -> tuple[Float[Tensor, "2*modes points"], Float[Tensor, "points 2*modes"]]:
    """The real DFT's lowest modes and their inverse. With few modes this beats an FFT."""
    wavenumber = torch.arange(modes)
    turns = torch.outer(wavenumber, torch.arange(points)) % points
    angle = turns.double() * (2 * torch.pi / points)
    waves = torch.stack([angle.cos(), -angle.sin()], dim=1)
    # Each mode also stands for its conjugate, except the mean and the Nyquist mode.
    copies = torch.where(2 * wavenumber % points == 0, 1, 2)
    forward = waves.flatten(0, 1) / points
    inverse = (waves * copies[:, None, None]).flatten(0, 1).T.contiguous()
    return forward.to(device, dtype), inverse.to(device, dtype)
