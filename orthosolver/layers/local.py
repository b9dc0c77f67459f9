"""A short convolution, for the sharp features that a few Fourier modes cannot draw."""

import math
from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from orthosolver.layers.axes import along
from orthosolver.support.shapes import Field


class LocalConv(nn.Module):
    """A depthwise stencil along each axis, summed. It wraps, or repeats the edge at a wall."""

    channel_axes = (-2, -1)  # of the weight, for the optimizer

    def __init__(self, width: int, taps: int, dilation: int, periodic: Sequence[bool]) -> None:
        super().__init__()
        self.dilation = dilation
        self.periodic = tuple(periodic)
        # Stencils start as differences, large enough to show on a smooth field: that trains faster.
        bound = 3 * (taps * len(periodic)) ** -0.5
        stencils = torch.empty(len(periodic), width, taps).uniform_(-bound, bound)
        self.weight = nn.Parameter(stencils - stencils.mean(dim=-1, keepdim=True))

    def forward(self, field: Field) -> Field:
        first, *others = (self._convolve(field, axis) for axis in range(len(self.periodic)))
        return sum(others, first)

    def _convolve(self, field: Field, axis: int) -> Field:
        lines = along(field, axis)
        _, width, taps = self.weight.shape
        (count, points), reach = lines.shape[:2], self.dilation * (taps // 2)
        rows = math.ceil(points / self.dilation)
        # Indices, unlike torch's padding, work when the stencil is wider than the grid.
        index = torch.arange(-reach, rows * self.dilation + reach, device=field.device)
        index = index % points if self.periodic[axis] else index.clamp(0, points - 1)
        # In rows of `dilation` points the stencil is undilated, which a CPU runs much faster.
        folded = lines.index_select(1, index).view(count, rows + taps - 1, -1, width)
        stencil = self.weight[axis].view(width, 1, taps, 1)
        result = functional.conv2d(folded.permute(0, 3, 1, 2), stencil, groups=width)
        unfolded = result.permute(0, 2, 3, 1).reshape(count, rows * self.dilation, -1)
        return unfolded[:, :points].reshape(field.shape)


def neighbours(field: Field, taps: int, dilation: int, periodic: Sequence[bool]) -> list[Field]:
    """`field` as seen from each tap but the middle one, along each axis."""
    return [
        _shifted(field, axis, tap * dilation, wraps)
        for axis, wraps in enumerate(periodic, start=1)
        for tap in range(-(taps // 2), taps // 2 + 1)
        if tap
    ]


def _shifted(field: Field, axis: int, offset: int, wraps: bool) -> Field:
    if wraps:
        return field.roll(-offset, axis)
    points = field.shape[axis]
    index = torch.arange(offset, points + offset, device=field.device)
    return field.index_select(axis, index.clamp(0, points - 1))
