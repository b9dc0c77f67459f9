"""The Fourier Neural Operator (Li et al., 2021)."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from orthosolver.layers.pointwise import mlp
from orthosolver.support.shapes import Field


class SpectralConv(nn.Module):
    """Dense channel mixing on every wavevector whose components are all below `fourier_modes`."""

    def __init__(self, width: int, fourier_modes: int, dimensions: int) -> None:
        super().__init__()
        self.fourier_modes = fourier_modes
        # Wavenumber k is at index k, from the end if negative. A real FFT halves the last axis.
        wavevectors = (2 * fourier_modes - 1,) * (dimensions - 1) + (fourier_modes,)
        self.weight = nn.Parameter(torch.randn(*wavevectors, width, width, 2) / width)

    def forward(self, field: Field) -> Field:
        space, axes = field.shape[1:-1], tuple(range(1, field.ndim - 1))
        top = self.fourier_modes - 1
        kept = [(-min(top, (n - 1) // 2), min(top, n // 2)) for n in space[:-1]]
        kept.append((0, min(top, space[-1] // 2)))
        index = torch.meshgrid(
            *(torch.arange(low, high + 1, device=field.device) for low, high in kept), indexing="ij"
        )
        spectrum = torch.fft.rfftn(field.to(self.weight.dtype), dim=axes)  # it has no bfloat16
        mixed = torch.zeros_like(spectrum)
        weight = torch.view_as_complex(self.weight[index])
        lowest: tuple[slice | torch.Tensor, ...] = (slice(None), *index)
        mixed[lowest] = torch.einsum("b...i,...io->b...o", spectrum[lowest], weight)
        result: Field = torch.fft.irfftn(mixed, s=space, dim=axes)
        return result


class FNO(nn.Module):
    """(batch, *space, in_channels) -> (batch, *space, out_channels), on a grid of any size."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        width: int,
        depth: int,
        fourier_modes: int,
    ) -> None:
        super().__init__()
        self.lift = nn.Linear(in_channels, width)
        self.spectral = nn.ModuleList(
            SpectralConv(width, fourier_modes, len(periodic)) for _ in range(depth)
        )
        self.skips = nn.ModuleList(nn.Linear(width, width) for _ in range(depth))
        self.project = mlp(width, 2 * width, out_channels)

    def forward(self, features: Field) -> Field:
        state = self.lift(features)
        for layer, (spectral, skip) in enumerate(zip(self.spectral, self.skips, strict=True)):
            if layer:
                state = functional.gelu(state)
            state = skip(state) + spectral(state)
        output: Field = self.project(state)
        return output
