"""What makes each baseline the model that its paper describes."""

import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from orthosolver.models.baselines import erwin, factformer, gnot, lsm, mwt, ufno, uno, upt
from orthosolver.models.baselines.classical import DMD, POD, LinearFilter, PODDeepONet
from orthosolver.models.baselines.transolver import EideticAttention, PhysicsAttention
from orthosolver.models.baselines.unet import UNet
from orthosolver.nn.pod import Basis

close = torch.testing.assert_close


def reach(function, field, *point):
    """Which points of the first sample the output at `point` depends on."""
    field = field.clone().requires_grad_()
    function(field)[(0, *point)].square().sum().backward()
    return field.grad[0].abs().sum(dim=-1) > 0


@pytest.mark.parametrize("grid", [(8,), (4, 6), (2, 4, 2)])
def test_the_wavelet_transform_keeps_energy_and_inverts_exactly(grid):
    field = torch.randn(2, *grid, 2 * mwt.POLYNOMIALS[len(grid)] ** len(grid), dtype=torch.float64)
    smooth, details = mwt.decompose(field)
    close(smooth.square().sum() + details.square().sum(), field.square().sum())
    close(mwt.reconstruct(smooth, details), field)


@pytest.mark.parametrize("degree", range(5))
def test_only_a_polynomial_past_the_order_has_wavelet_detail(degree):
    nodes, weights = np.polynomial.legendre.leggauss(8)
    basis = np.polynomial.legendre.legvander(nodes, 3) * np.sqrt(np.arange(4) + 0.5)
    cells = np.arange(4)[:, None] + (nodes + 1) / 2
    _, details = mwt.decompose(torch.tensor((cells**degree * weights) @ basis)[None])
    assert (details.abs().max() > 1e-9) == (degree >= mwt.POLYNOMIALS[1])


def test_gnots_linear_attention_equals_its_quadratic_form():
    query, key, value = torch.randn(2, 3, 5, 4), *torch.randn(2, 2, 3, 7, 4)
    scores = query.softmax(dim=-1) @ key.softmax(dim=-1).mT
    expected = query.softmax(dim=-1) + scores / scores.sum(dim=-1, keepdim=True) @ value
    close(gnot.NormalizedLinearAttention(12, 3).attend(query, key, value, None), expected)


def test_gnot_mixes_its_experts_by_position():
    shares = gnot.GNOTBlock(8, 2, 2).gate(torch.rand(5, 2))
    close(shares.sum(dim=-1), torch.ones(5))
    assert len(shares.unique(dim=0)) == 5
    experts, tokens = gnot.Experts(8), torch.randn(2, 3, 8)
    alone = [experts.norm(each(tokens[:, n])) for n, each in enumerate(experts.experts)]
    close(experts(tokens, torch.eye(3)), torch.stack(alone, dim=1))


def test_factformers_kernel_is_the_product_of_one_for_each_axis():
    layer, field = (
        factformer.FactorizedAttention(8, 2, 2).double(),
        torch.randn(2, 5, 3, 8).double(),
    )
    rows, columns = (kernel(layer.shared(field), n) for n, kernel in enumerate(layer.kernels, 1))
    values = layer.value(field).unflatten(-1, (2, -1))
    expected = torch.einsum("bhik,bhjl,bklhc->bijhc", rows, columns, values).flatten(-2)
    close(layer.integrate(field), expected, atol=0, rtol=1e-6)


def test_rotary_scores_depend_on_distance_alone():
    query, key = (factformer.rotate(torch.randn(8).expand(1, 1, 6, 8))[0, 0] for _ in range(2))
    scores = query @ key.T
    close(scores[1:, 1:], scores[:-1, :-1])
    assert scores[0].std() > 0.1


def test_upt_passes_any_grid_through_the_same_few_tokens():
    model = upt.UPT(2, 3, (True, False), width=8, depth=1, heads=2, tokens=5, window=2)
    for grid in [(4, 6), (9, 7)]:
        assert model.encode(torch.randn(2, *grid, 2)).shape == (2, 5, 8)
    model.encode = lambda _: torch.ones(1, 5, 8)
    close(model(torch.randn(1, 4, 6, 2)), model(torch.randn(1, 4, 6, 2)))


def test_a_supernode_hears_only_the_points_around_it():
    heard = reach(upt.SupernodePooling(1, 8, 4, (True,)), torch.randn(1, 16, 1), 0)
    assert heard.nonzero().flatten().tolist() == [0, 1, 2, 14, 15]


def test_the_balls_of_a_square_grid_are_squares():
    points = np.indices((8, 8)).reshape(2, -1).T
    order = erwin.tree_order(points.astype(float))
    assert sorted(order) == list(range(64))
    for side in (2, 4):
        assert (np.ptp(points[order].reshape(-1, side**2, 2), axis=1) == side - 1).all()


@pytest.mark.parametrize("grid", [(64,), (8, 8)])
def test_ball_attention_stays_inside_its_ball_and_the_rotated_tree_leaves_it(grid):
    _, level, _ = erwin.ball_tree(grid, 8, torch.float32, torch.device("cpu"))
    blocks, state = [erwin.BallBlock(8, 2, 8, len(grid)) for _ in range(2)], torch.randn(1, 64, 8)
    inside = reach(lambda x: erwin.Stage(blocks[:1])(x, level), state, 27)
    assert inside.nonzero().flatten().tolist() == list(range(24, 32))
    assert reach(lambda x: erwin.Stage(blocks)(x, level), state, 27).sum() > 8


def test_a_unet_sees_further_with_each_level_and_its_skips_carry_detail():
    # Wide enough that ReLU leaves some path open from every point in reach.
    field = torch.randn(1, 128, 1)
    models = [UNet(1, 1, (True,), width=16, depth=depth).eval() for depth in (1, 2)]
    near, far = (reach(model, field, 64).sum() for model in models)
    assert 2 * near < far < 128
    for upsampler in models[1].upsamplers:
        nn.init.zeros_(upsampler.linear.weight)
    assert reach(models[1], field, 64).sum() == 9  # four convolutions of three points


def test_ufno_has_a_unet_in_its_later_layers_which_mixes_high_frequencies():
    model = ufno.UFNO(1, 1, (True,), width=4, depth=4, fourier_modes=2).eval()
    wave = torch.cos(torch.arange(32) * math.pi / 2)[None, :, None].expand(1, 32, 4)
    for number, layer in enumerate(model.layers):
        pointwise = torch.allclose(layer(wave), layer[1](wave), atol=1e-5)
        assert pointwise == (number < 2)


def test_uno_shrinks_the_grid_and_grows_it_back():
    model, grids = uno.UNO(1, 1, (True, True), width=4, fourier_modes=3), []
    for layer in (*model.down, model.middle, *model.up):
        layer.register_forward_hook(lambda _, __, output: grids.append(output.shape[1]))
    model(torch.randn(1, 16, 16, 1))
    assert grids == [12, 8, 4, 4, 8, 12, 16]


def test_a_uno_layer_gives_one_function_on_every_grid():
    spectral, field = uno.OperatorLayer(2, 3, 3, (True, True)).spectral, torch.randn(1, 12, 12, 2)
    close(spectral(field, (24, 24))[:, ::4, ::4], spectral(field, (6, 6)))


def test_lsm_solves_each_window_alone_by_a_trigonometric_series():
    block = lsm.LatentSpectralBlock(4, (True, True), heads=2, tokens=3, window=4)
    expected = torch.zeros(8, 8, dtype=torch.bool)
    expected[4:, :4] = True
    assert torch.equal(reach(block, torch.randn(1, 8, 8, 4), 5, 1), expected)
    block.series.data = functional.one_hot(torch.tensor([6] * 4), 24).float()
    latent = torch.randn(1, 3, 4)
    close(block.solve(latent), latent + torch.sin(math.pi / 2 * latent))


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    "make", [lambda: PhysicsAttention(8, 2, 3, (True,)), lambda: EideticAttention(8, 2, 3)]
)
def test_slice_weights_sum_to_one_and_all_passes_through_the_slices(make, training):
    layer, field = make().double().train(training), torch.randn(1, 20, 8).double()
    weights, _ = layer.slice(field)
    assert weights.shape == (1, 2, 20, 3)
    assert weights.min() >= 0
    close(weights.sum(dim=-1), torch.ones(1, 2, 20).double())
    assert torch.linalg.matrix_rank(layer(field)[0], rtol=1e-12) <= 2 * 3


def test_eidetic_slices_are_drawn_with_the_softmax_odds_at_a_temperature_for_each_point():
    layer, point = EideticAttention(4, 1, 3), 3 * torch.randn(1, 1, 4)
    odds = layer.assign(layer.read(point)).softmax(dim=-1).flatten()
    drawn = layer.slice(point.expand(1, 20_000, 4))[0].argmax(dim=-1).flatten()
    close(drawn.bincount() / 20_000, odds, atol=0.015, rtol=0)
    weights, values = layer.eval().slice(torch.randn(1, 5, 4))
    temperatures = layer.assign(values).diff(dim=-1) / weights.log().diff(dim=-1)
    close(temperatures[..., 0], temperatures[..., 1], atol=1e-3, rtol=1e-3)
    assert temperatures[..., 0].std() > 0.003


def fitted(model, inputs, outputs):
    with torch.no_grad():
        fits = model.fit_closed_form(lambda: zip(inputs.split(16), outputs.split(16), strict=True))
        if fits:
            fits[0]()  # with the least ridge
    return model


def test_the_pod_basis_leaves_the_least_error_that_its_rank_can():
    fields, basis = torch.randn(50, 12, 1) * torch.linspace(1, 3, 12)[:, None], Basis((12, 1), 4)
    basis.fit(fields.split(7))
    values = np.linalg.svd((fields - fields.mean(dim=0))[..., 0].numpy(), compute_uv=False)
    left = (basis.decode(basis.encode(fields)) - fields).square().sum()
    assert left == pytest.approx((values[4:] ** 2).sum(), rel=1e-4)


@pytest.mark.parametrize(
    "make",
    [
        lambda: DMD(1, 1, (True,), grid=(12,), rank=8),
        lambda: POD(1, 1, (True,), grid=(12,), rank=8, width=4, depth=1),
    ],
)
def test_a_linear_map_of_low_rank_states_is_recovered(make):
    states, step = torch.randn(60, 3) @ torch.randn(3, 12) + 2, torch.randn(12, 12)
    before, after = states[..., None], (states @ step)[..., None]
    close(fitted(make(), before[:48], after[:48])(before[48:]), after[48:], atol=1e-3, rtol=1e-3)


def test_pod_deeponet_answers_in_the_span_of_the_outputs_modes():
    modes, model = (
        torch.randn(3, 40),
        PODDeepONet(1, 1, (True,), grid=(40,), rank=3, width=8, depth=1),
    )
    fitted(model, torch.randn(32, 40, 1), (torch.randn(32, 3) @ modes)[..., None])
    answers = model(torch.randn(5, 40, 1))[..., 0]
    assert torch.linalg.matrix_rank(torch.cat([modes, answers]), rtol=1e-4) == 3


def test_the_linear_filter_recovers_a_stencil():
    fields = torch.randn(32, 6, 7, 2)
    after = 0.5 * fields[..., :1].roll(1, dims=1) - fields[..., 1:].roll(-1, dims=2) + 3
    model = fitted(LinearFilter(2, 1, (True, True), window=3), fields[:16], after[:16])
    close(model(fields[16:]), after[16:], atol=1e-4, rtol=1e-4)
