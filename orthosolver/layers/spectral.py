"""F-FNO's factorized spectral convolution (Tran et al., 2023)."""

from functools import lru_cache

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.layers.axes import along
from orthosolver.support.shapes import Field


class FactorizedSpectralConv(nn.Module):
    """Along each axis: transform, mix channels on the lowest modes, transform back. Then sum."""

    channel_axes = (-2, -1)  # of the weight, for the optimizer

    def __init__(self, width: int, fourier_modes: int, dimensions: int) -> None:
        super().__init__()
        # (axis, mode, channel in, real | imaginary part of channel out)
        self.weight = nn.Parameter(torch.randn(dimensions, fourier_modes, width, 2 * width) / width)

    def forward(self, field: Field) -> Field:
        return spectral_conv(field, self.weight)


def spectral_conv(field: Field, weight: Float[Tensor, "axis mode channel 2*channel"]) -> Field:
    first, *others = (_convolve(field, axis, each) for axis, each in enumerate(weight.unbind()))
    return sum(others, first)


def _convolve(field: Field, axis: int, weight: Float[Tensor, "mode channel 2*channel"]) -> Field:
    lines = along(field, axis)
    before, points, after, width = lines.shape
    modes = min(len(weight), points // 2 + 1)
    dft = _truncated_dft if torch.compiler.is_compiling() else _cached_dft
    forward, inverse = dft(points, modes, field.dtype, field.device)

    spectrum = torch.bmm(forward.expand(before, -1, -1), lines.flatten(2))
    by_mode = spectrum.view(before, modes, 2 * after, width).transpose(0, 1)
    weight = weight if modes == len(weight) else weight[:modes]
    # Each of the input's real and imaginary parts, times each of the weight's.
    products = torch.bmm(by_mode.reshape(modes, -1, width), weight)
    by_line = products.view(modes, before, 2, after, 2, width).permute(1, 0, 2, 4, 3, 5)
    result = torch.bmm(inverse.expand(before, -1, -1), by_line.reshape(before, 4 * modes, -1))
    return result.view(field.shape)


def _truncated_dft(
    points: int, modes: int, dtype: torch.dtype, device: torch.device
) -> tuple[Float[Tensor, "2*modes points"], Float[Tensor, "points 4*modes"]]:
    """The real DFT's lowest modes, and the inverse of the four parts of a complex product. With few
    modes this beats an FFT."""
    wavenumber = torch.arange(modes, device=device)
    turns = torch.outer(wavenumber, torch.arange(points, device=device)) % points
    angle = turns.double() * (2 * torch.pi / points)
    real, imaginary = angle.cos(), -angle.sin()
    # Each mode also stands for its conjugate, except the mean and the Nyquist mode.
    copies = torch.where(2 * wavenumber % points == 0, 1, 2)[:, None, None]
    forward = torch.stack([real, imaginary], dim=1).flatten(0, 1) / points
    inverse = (torch.stack([real, imaginary, imaginary, -real], dim=1) * copies).flatten(0, 1)
    return forward.to(dtype), inverse.T.contiguous().to(dtype)


# Outside inference mode, since the cached matrices must also serve later training.
_cached_dft = lru_cache(maxsize=32)(torch.inference_mode(False)(_truncated_dft))
