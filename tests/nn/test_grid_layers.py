"""Our layers on grids, against torch's own."""

import pytest
import torch
from torch.nn import functional

from orthosolver.nn.convolution import Conv, TransposedConv, max_pool
from orthosolver.nn.geometry import resample


def channels_first(function, field, *arguments, **options):
    return function(field.movedim(-1, 1), *arguments, **options).movedim(1, -1)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(("is_periodic", "mode"), [(True, "circular"), (False, "replicate")])
def test_a_convolution(is_periodic, mode, stride):
    layer, field = Conv(2, 3, (is_periodic, is_periodic), stride=stride), torch.randn(2, 6, 7, 2)
    kernel = layer.weight.view(3, 3, 3, 2).permute(0, 3, 2, 1)
    padded = channels_first(functional.pad, field, (1, 1, 1, 1), mode)
    expected = channels_first(functional.conv2d, padded, kernel, layer.bias, stride)
    torch.testing.assert_close(layer(field), expected)


def test_a_transposed_convolution_that_overlaps():
    layer, field = TransposedConv(2, 3, (True,), overlaps=True), torch.randn(2, 5, 2)
    kernel = layer.linear.weight.view(2, 3, 2, 2).permute(3, 1, 2, 0).flip(2).flatten(2)
    expected = channels_first(functional.conv_transpose1d, field, kernel, stride=2, padding=1)
    torch.testing.assert_close(layer(field)[:, 1:-1], expected[:, 1:-1])


@pytest.mark.parametrize("grid", [(3, 4), (11, 16)])
def test_resampling(grid):
    field = torch.randn(2, 6, 8, 3)
    expected = channels_first(functional.interpolate, field, grid, mode="bilinear")
    torch.testing.assert_close(resample(field, grid, (False, False)), expected)


def test_pooling():
    field = torch.randn(2, 6, 8, 3)
    assert torch.equal(max_pool(field), channels_first(functional.max_pool2d, field, 2))
