"""FNO's spectral convolution (Li et al., 2021)."""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from jaxtyping import Complex
from torch import Tensor, nn

from orthosolver.support.shapes import Field

Spectrum: TypeAlias = Complex[Tensor, "batch *wavenumber channel"]


class SpectralConv(nn.Module):
    """Dense channel mixing on every wavevector whose components are all below `fourier_modes`."""

    channel_axes = (-3, -2)  # of the weight, for the optimizer

    def __init__(
        self, width: int, fourier_modes: int, dimensions: int, outputs: int | None = None
    ) -> None:
        super().__init__()
        self.fourier_modes = fourier_modes
        # Wavenumber k is at index k, from the end if negative. A real FFT halves the last axis.
        wavevectors = (2 * fourier_modes - 1,) * (dimensions - 1) + (fourier_modes,)
        self.weight = nn.Parameter(torch.randn(*wavevectors, width, outputs or width, 2) / width)

    def forward(self, field: Field, grid: Sequence[int] | None = None) -> Field:
        """The result is on `grid`, or else on the field's own."""
        grid, axes = tuple(grid or field.shape[1:-1]), tuple(range(1, field.ndim - 1))
        space, top = tuple(map(min, grid, field.shape[1:-1])), self.fourier_modes - 1
        kept = [(-min(top, (n - 1) // 2), min(top, n // 2)) for n in space[:-1]]
        kept.append((0, min(top, space[-1] // 2)))
        index = torch.meshgrid(
            *(torch.arange(low, high + 1, device=field.device) for low, high in kept), indexing="ij"
        )
        # The FFT has no bfloat16.
        spectrum = torch.fft.rfftn(field.to(self.weight.dtype), dim=axes, norm="forward")
        weight = torch.view_as_complex(self.weight[index])
        mixed = spectrum.new_zeros(field.shape[0], *grid[:-1], grid[-1] // 2 + 1, weight.shape[-1])
        lowest: tuple[slice | torch.Tensor, ...] = (slice(None), *index)
        mixed[lowest] = torch.einsum("b...i,...io->b...o", spectrum[lowest], weight)
        result: Field = torch.fft.irfftn(hermitian(mixed, grid), s=grid, dim=axes, norm="forward")
        return result


def hermitian(spectrum: Spectrum, grid: Sequence[int]) -> Spectrum:
    """The part that a real field can have. At the last axis's zero and Nyquist wavenumbers, a CPU
    ignores the rest, but what cuFFT makes of it is undefined."""
    others = tuple(range(1, len(grid)))
    for index in (0, grid[-1] // 2)[: 2 - grid[-1] % 2]:
        plane = spectrum[..., index, :]
        opposite = plane.flip(others).roll((1,) * len(others), others) if others else plane
        spectrum[..., index, :] = (plane + opposite.conj()) / 2
    return spectrum
