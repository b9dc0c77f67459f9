"""The F-FNO layer (Tran et al., 2023): a factorized spectral convolution, with an optional local
kernel for the sharp features that a few Fourier modes cannot draw."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import cycle, islice
from typing import Any, Literal, TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.nn.convolution import convolve
from orthosolver.nn.geometry import along
from orthosolver.nn.modules import Block, Layer, mlp
from orthosolver.utils.shapes import Field

Stencil: TypeAlias = Literal["depthwise", "dense"]


def ffno_block(
    periodic: Sequence[bool], fourier_modes: int, kernel_size: int, stencil: Stencil
) -> Block:
    return lambda width, dilation: FFNOLayer(
        width, fourier_modes, periodic, kernel_size, dilation, stencil
    )


class FFNOLayer(Layer):
    """x + MLP(spectral(x) + local(x)). A size of 0 leaves the spectral or the local term out.

    A dense stencil is x + MLP(x + spectral(x), the neighbours of x): the MLP's first matrix does
    the convolution, which a CPU runs far more efficiently than a depthwise one.
    """

    def __init__(
        self,
        width: int,
        fourier_modes: int,
        periodic: Sequence[bool],
        kernel_size: int,
        dilation: int,
        stencil: Stencil = "depthwise",
    ) -> None:
        super().__init__()
        self.is_dense = stencil == "dense" and kernel_size > 0
        self.reach = (kernel_size, dilation, tuple(periodic))
        self.spectral: FactorizedSpectralConv | None = None
        self.local: nn.Module | None = None
        if fourier_modes:
            self.spectral = FactorizedSpectralConv(width, fourier_modes, len(periodic))
        if self.is_dense:
            self.feed_forward = mlp(width * (1 + len(periodic) * (kernel_size - 1)), width, width)
            return
        if kernel_size:
            self.local = LocalConv(width, kernel_size, dilation, periodic)
        self.feed_forward = mlp(width, 2 * width, width)

    def change(self, field: Field) -> Field:
        terms = [mix(field) for mix in (self.spectral, self.local) if mix is not None]
        if self.is_dense:
            mixed = torch.cat([sum(terms, field), *neighbours(field, *self.reach)], dim=-1)
        else:
            mixed = sum(terms[1:], terms[0])
        update: Field = self.feed_forward(mixed)
        return update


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


class LocalConv(nn.Module):
    """A depthwise stencil along each axis, summed. It wraps, or repeats the edge at a wall."""

    channel_axes = (-2, -1)  # of the weight, for the optimizer

    def __init__(
        self, width: int, kernel_size: int, dilation: int, periodic: Sequence[bool]
    ) -> None:
        super().__init__()
        self.dilation = dilation
        self.periodic = tuple(periodic)
        # Stencils start as differences, large enough to show on a smooth field: that trains faster.
        bound = 3 * (kernel_size * len(periodic)) ** -0.5
        stencils = torch.empty(len(periodic), width, kernel_size).uniform_(-bound, bound)
        self.weight = nn.Parameter(stencils - stencils.mean(dim=-1, keepdim=True))

    def forward(self, field: Field) -> Field:
        first, *others = (self._convolve(field, axis) for axis in range(len(self.periodic)))
        return sum(others, first)

    def _convolve(self, field: Field, axis: int) -> Field:
        lines = along(field, axis)
        _, width, kernel_size = self.weight.shape
        (count, points), reach = lines.shape[:2], self.dilation * (kernel_size // 2)
        rows = math.ceil(points / self.dilation)
        # Indices, unlike torch's padding, work when the stencil is wider than the grid.
        index = torch.arange(-reach, rows * self.dilation + reach, device=field.device)
        index = index % points if self.periodic[axis] else index.clamp(0, points - 1)
        # In rows of `dilation` points the stencil is undilated, which a CPU runs much faster.
        folded = lines.index_select(1, index).view(count, rows + kernel_size - 1, -1, width)
        stencil = self.weight[axis].view(width, 1, kernel_size, 1)
        result = convolve(folded.permute(0, 3, 1, 2), stencil, groups=width)
        unfolded = result.permute(0, 2, 3, 1).reshape(count, rows * self.dilation, -1)
        return unfolded[:, :points].reshape(field.shape)


def neighbours(
    field: Field, kernel_size: int, dilation: int, periodic: Sequence[bool]
) -> list[Field]:
    """`field` as seen from each tap but the middle one, along each axis."""
    return [
        _shifted(field, axis, tap * dilation, is_periodic)
        for axis, is_periodic in enumerate(periodic, start=1)
        for tap in range(-(kernel_size // 2), kernel_size // 2 + 1)
        if tap
    ]


def spacings_for(dilations: Sequence[int], count: int) -> list[int]:
    """For `count` layers. More layers repeat the list. Fewer take some from all along it, and the
    last, since wide stencils alone would split the grid into lattices that never meet."""
    if count >= len(dilations):
        return [*islice(cycle(dilations), count)]
    return [dilations[k * len(dilations) // count - 1] for k in range(1, count + 1)]


def reach_of(kernel_size: int, dilations: Sequence[int], fourier_modes: int) -> int | None:
    """How many points away layers of these `dilations` read. None if they read the whole field."""
    return None if fourier_modes else kernel_size // 2 * sum(dilations)


def _shifted(field: Field, axis: int, offset: int, is_periodic: bool) -> Field:
    if is_periodic:
        return field.roll(-offset, axis)
    points = field.shape[axis]
    index = torch.arange(offset, points + offset, device=field.device)
    return field.index_select(axis, index.clamp(0, points - 1))


def batched_ffno(layers: Sequence[FFNOLayer], field: Field) -> Field:
    """Narrow layers with dense stencils of one spacing, as one wide layer whose matrices are
    block-diagonal. That is more arithmetic than they would do in turn, but in a few large
    operations, which is faster. `field` has each layer's channels in turn."""
    around, centre = neighbours(field, *layers[0].reach), field
    if spectral := [layer.spectral.weight for layer in layers if layer.spectral is not None]:
        centre = field + spectral_conv(field, _blocks(spectral, 2))
    first, last = ([layer.feed_forward[index] for layer in layers] for index in (0, -1))
    hidden = batched_linear(first, torch.cat([centre, *around], dim=-1), 1 + len(around))
    return field + batched_linear(last, functional.gelu(hidden))


def batched_linear(layers: Sequence[Any], field: Field, parts: int = 1) -> Field:
    """Each of the `parts` of `field`'s channels has each linear layer's share in turn."""
    weight = _blocks([layer.weight for layer in layers], parts)
    return functional.linear(field, weight, torch.cat([layer.bias for layer in layers]))


def _blocks(
    matrices: Sequence[Float[Tensor, "*stack rows columns"]], parts: int
) -> Float[Tensor, "*stack all_rows all_columns"]:
    """Block-diagonal within each of the `parts` of the columns."""
    stacked = torch.stack([*matrices], dim=-3).unflatten(-1, (parts, 1, -1))
    identity = torch.eye(len(matrices), dtype=stacked.dtype, device=stacked.device)
    return torch.mul(stacked, identity[:, None, None, :, None]).flatten(-3).flatten(-3, -2)
