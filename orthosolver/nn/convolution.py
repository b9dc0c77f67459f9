"""Convolutions whose weights are matrices, so that SOAP and Muon train them as they do ours."""

from collections.abc import Callable, Sequence

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.nn.geometry import windows
from orthosolver.nn.patches import fold, unfold
from orthosolver.utils.shapes import Field


def convolve(
    field: Float[Tensor, "batch channel *space"],
    weight: Tensor,
    bias: Tensor | None = None,
    groups: int = 1,
) -> Float[Tensor, "batch outputs *space"]:
    """Torch's own convolution. On a GPU it runs in float64, since cuDNN may round float32 to the
    three digits of TF32, and a rollout piles such errors up."""
    function = (functional.conv1d, functional.conv2d, functional.conv3d)[field.ndim - 3]
    if not (field.is_cuda and field.dtype == torch.float32):
        return function(field, weight, bias, groups=groups)
    bias = None if bias is None else bias.double()
    return function(field.double(), weight.double(), bias, groups=groups).float()


class Conv(nn.Linear):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        periodic: Sequence[bool],
        *,
        kernel_size: int = 3,
        stride: int = 1,
        bias: bool = True,
    ) -> None:
        super().__init__(inputs * kernel_size ** len(periodic), outputs, bias)
        self._window = (kernel_size, tuple(periodic), stride)

    def gather(self, field: Field) -> Field:
        return windows(field, *self._window).flatten(-2)

    def forward(self, field: Field) -> Field:
        return super().forward(self.gather(field))


class TransposedConv(nn.Module):
    """Doubles the grid. Its kernel size is 2, or 4 if it `overlaps`."""

    def __init__(
        self, inputs: int, outputs: int, periodic: Sequence[bool], overlaps: bool = False
    ) -> None:
        super().__init__()
        self._periodic, self._overlaps, corners = tuple(periodic), overlaps, 2 ** len(periodic)
        self.linear = nn.Linear(inputs * (corners if overlaps else 1), corners * outputs, False)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, field: Field) -> Field:
        block = (2,) * len(self._periodic)
        if not self._overlaps:
            return unfold(self.linear(field), block) + self.bias
        # Each pair of neighbours decides the two fine points that lie between their centres.
        fine = unfold(self.linear(windows(field, 2, self._periodic, beyond=1).flatten(-2)), block)
        return fine[(slice(None), *[slice(1, -1)] * len(block))] + self.bias


class BatchNorm(nn.BatchNorm1d):
    """Over every axis but the last."""

    def forward(self, field: Field) -> Field:
        return super().forward(field.flatten(0, -2)).view(field.shape)


def double_conv(
    widths: tuple[int, int, int], periodic: Sequence[bool], activation: Callable[[], nn.Module]
) -> nn.Sequential:
    """The block of a U-Net. `widths` are its input's, its middle's and its output's."""
    layers = (
        [Conv(inputs, outputs, periodic, bias=False), BatchNorm(outputs), activation()]
        for inputs, outputs in (widths[:2], widths[1:])
    )
    return nn.Sequential(*(layer for each in layers for layer in each))


def max_pool(field: Field) -> Field:
    """Halves the grid."""
    blocks = fold(field, (2,) * (field.ndim - 2))
    return torch.unflatten(blocks, -1, (-1, field.shape[-1])).amax(dim=-2)
