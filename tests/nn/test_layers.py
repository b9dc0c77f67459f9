import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from orthosolver.nn.ffno import FactorizedSpectralConv, FFNOLayer, LocalConv
from orthosolver.nn.fourier import SpectralConv
from orthosolver.nn.patches import fold, patch_shape, unfold

grids = st.lists(st.integers(1, 9), min_size=1, max_size=3)


def wave(wavenumber, points):
    return np.exp(2j * np.pi * wavenumber * np.arange(points) / points)


@given(grid=grids, modes=st.integers(1, 6))
def test_factorized_spectral_conv_equals_a_direct_dft(grid, modes):
    layer = FactorizedSpectralConv(3, modes, len(grid)).double()
    field = torch.randn(2, *grid, 3, dtype=torch.float64)
    parts = layer.weight.detach().numpy()
    weight = parts[..., :3] + 1j * parts[..., 3:]

    expected = np.zeros(field.shape, complex)
    for axis, points in enumerate(grid):
        lines = np.moveaxis(field.numpy(), axis + 1, -1)
        for k in range(-((points - 1) // 2), points // 2 + 1):
            if abs(k) < modes:
                mix = weight[axis, k] if k >= 0 else weight[axis, -k].conj()
                amplitude = (lines @ wave(-k, points) / points) @ mix
                expected += np.moveaxis(amplitude[..., None] * wave(k, points), -1, axis + 1)
    np.testing.assert_allclose(layer(field).detach(), expected.real, atol=1e-12)


@pytest.mark.parametrize("grid", [(9,), (8, 7), (5, 6, 7), (3, 3)])
def test_fno_spectral_conv_equals_a_direct_dft(grid):
    layer = SpectralConv(2, 3, len(grid)).double()
    field = torch.randn(2, *grid, 2, dtype=torch.float64)
    weight = torch.view_as_complex(layer.weight.detach()).numpy()

    expected = np.zeros(field.shape)
    reach = [min(2, (points - 1) // 2) for points in grid]
    for k in itertools.product(*(range(-r, r + 1) for r in reach[:-1]), range(reach[-1] + 1)):
        plane = np.prod(np.meshgrid(*map(wave, k, grid), indexing="ij"), axis=0)[..., None]
        amplitude = (field.numpy() * plane.conj()).reshape(2, -1, 2).mean(axis=1) @ weight[k]
        term = (amplitude.reshape(2, *[1] * len(grid), 2) * plane).real
        expected += 2 * term if k[-1] else term
    np.testing.assert_allclose(layer(field).detach(), expected, atol=1e-12)


def test_spectral_conv_gives_the_same_function_on_a_finer_grid():
    layer = FactorizedSpectralConv(1, 4, 1)
    fine = torch.sin(6 * torch.pi * torch.arange(48) / 48 + 1)[None, :, None]
    torch.testing.assert_close(layer(fine)[:, ::3], layer(fine[:, ::3]))


def test_spectral_conv_still_trains_after_inference_mode():
    layer, field = FactorizedSpectralConv(2, 3, 1), torch.randn(1, 37, 2)
    with torch.inference_mode():
        layer(field)
    layer(field).square().sum().backward()
    assert layer.weight.grad.abs().sum() > 0


@given(grid=grids, kernel_size=st.sampled_from([3, 7]), dilation=st.integers(1, 5), data=st.data())
def test_local_conv_is_a_stencil_that_wraps_or_repeats_the_edge(grid, kernel_size, dilation, data):
    periodic = [data.draw(st.booleans()) for _ in grid]
    layer = LocalConv(2, kernel_size, dilation, periodic).double()
    field = torch.randn(2, *grid, 2, dtype=torch.float64)

    expected = np.zeros(field.shape)
    for axis, tap in itertools.product(range(len(grid)), range(kernel_size)):
        index = np.arange(grid[axis]) + (tap - kernel_size // 2) * dilation
        shifted = field.numpy().take(index, axis + 1, mode="wrap" if periodic[axis] else "clip")
        expected += shifted * layer.weight[axis, :, tap].detach().numpy()
    np.testing.assert_allclose(layer(field).detach(), expected, atol=1e-12)


@pytest.mark.parametrize(("is_periodic", "padding"), [(True, "circular"), (False, "replicate")])
def test_a_dense_stencil_is_a_convolution(is_periodic, padding):
    layer, field = FFNOLayer(4, 0, [is_periodic], 5, 2, "dense"), torch.randn(2, 11, 4)
    first, activation, second = layer.feed_forward
    convolution = torch.nn.Conv1d(4, 4, 5, dilation=2, padding=4, padding_mode=padding)
    # The layer has the middle tap first.
    convolution.weight.data = first.weight.view(4, 5, 4)[:, [1, 2, 0, 3, 4]].mT
    convolution.bias.data = first.bias
    expected = field + second(activation(convolution(field.mT).mT))
    torch.testing.assert_close(layer(field), expected)


@pytest.mark.parametrize(
    ("grid", "patch"), [((12,), (4,)), ((6, 7), (3, 1)), ((4, 6, 10), (4, 3, 2))]
)
def test_patches_are_blocks_that_unfold_again(grid, patch):
    assert patch_shape(grid, 4) == patch
    field = torch.randn(2, *grid, 3)
    folded = fold(field, patch)
    last_block = field[(slice(None), *(slice(-side, None) for side in patch))]
    assert torch.equal(folded.flatten(1, -2)[:, -1], last_block.flatten(1))
    assert torch.equal(unfold(folded, patch), field)
