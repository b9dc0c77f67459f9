"""FNO's spectral convolution (Li et al., 2021)."""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from jaxtyping import Complex
from torch import Tensor, nn

from orthosolver.utils.shapes import Field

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
        # The FFT has no bfloat16.
        spectrum = torch.fft.rfftn(field.to(self.weight.dtype), dim=axes, norm="forward")
        # On each axis, how many wavenumbers are kept from 0 upwards, and how many below 0.
        ends = [(min(top, n // 2) + 1, min(top, (n - 1) // 2)) for n in space[:-1]]
        ends.append((min(top, space[-1] // 2) + 1, 0))
        weight: Tensor = self.weight
        for axis, (first, last) in enumerate(ends):
            spectrum = _ends_of(spectrum, 1 + axis, first, last)
            weight = _ends_of(weight, axis, first, last)
        mixed = torch.einsum(
            "b...i,...io->b...o", spectrum.contiguous(), torch.view_as_complex(weight)
        )
        for axis, (first, _), size in zip(axes, ends, (*grid[:-1], grid[-1] // 2 + 1), strict=True):
            mixed = _filled_out(mixed, axis, first, size)
        if mixed.device.type != "cpu":
            mixed = hermitian(mixed, grid)
        result: Field = torch.fft.irfftn(mixed, s=grid, dim=axes, norm="forward")
        return result


def _ends_of(values: Tensor, axis: int, first: int, last: int) -> Tensor:
    """Its `first` and `last` entries along an axis. Slices are far cheaper than an index."""
    size = values.shape[axis]
    if first + last == size:
        return values
    start = values.narrow(axis, 0, first)
    return torch.cat([start, values.narrow(axis, size - last, last)], axis) if last else start


def _filled_out(spectrum: Spectrum, axis: int, first: int, size: int) -> Spectrum:
    """To `size` along an axis, with zeros after its `first` entries."""
    start, end = spectrum.tensor_split([first], axis)
    shape = [*spectrum.shape]
    shape[axis] = size - shape[axis]
    return torch.cat([start, spectrum.new_zeros(shape), end], axis)


def hermitian(spectrum: Spectrum, grid: Sequence[int]) -> Spectrum:
    """The part that a real field can have. At the last axis's zero and Nyquist wavenumbers, a CPU
    ignores the rest, but what cuFFT makes of it is undefined."""
    others = tuple(range(1, len(grid)))
    for index in (0, grid[-1] // 2)[: 2 - grid[-1] % 2]:
        plane = spectrum[..., index, :]
        opposite = plane.flip(others).roll((1,) * len(others), others) if others else plane
        spectrum[..., index, :] = (plane + opposite.conj()) / 2
    return spectrum
