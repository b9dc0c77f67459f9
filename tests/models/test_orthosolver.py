from functools import partial

import numpy as np
import pytest
import torch

import orthosolver
from orthosolver.evaluation.modes import mode_correlation
from orthosolver.models.modes import synthesize
from orthosolver.models.orthosolver import OrthoSolver
from orthosolver.nn.ffno import FFNOLayer
from orthosolver.nn.modules import Layer, mlp
from tests.helpers import TUNED, waves
from tests.rounding import assert_same

GRIDS = [(16,), (6, 9), (4, 5, 6)]
PAPER = {"stencil": "depthwise", "bounded": "basis", "solver_width": None, "solver_depth": None}


def build(grid, K=3, **form):
    sizes = {"K": K, "width": 8, "depth": 2, "fourier_modes": 3, "dilations": (1,)}
    return OrthoSolver(2, 3, [True] * len(grid), **sizes, **PAPER | form)


@pytest.fixture(params=[{}, TUNED], ids=["paper", "tuned"])
def network(request):
    return partial(build, **request.param)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("K", [1, 4])
def test_residual_plus_modes_is_the_lifted_input(network, grid, K):
    model, features = network(grid, K), torch.randn(2, *grid, 2)
    modes = model.decompose(features)
    assert [a.shape for a in modes.coefficients] == [(2, *grid, 1)] * K
    rebuilt = synthesize(modes.coefficients, modes.bases) + modes.residuals[-1]
    torch.testing.assert_close(rebuilt, model.lift(features))


def test_each_basis_has_unit_rms_however_large_the_input():
    features = torch.randn(2, 16, 2) * torch.tensor([1, 1e4])[:, None, None]
    for basis in build((16,)).decompose(features).bases:
        torch.testing.assert_close(basis.square().mean(dim=(1, 2)), torch.ones(2))


def test_with_bounded_coefficients_the_output_grows_no_faster_than_the_input():
    model, features = build((16,), **TUNED), torch.randn(2, 16, 2)
    assert max(a.abs().max() for a in model.decompose(1e4 * features).coefficients) <= 2
    assert model(1e6 * features).norm() < 2e2 * model(1e4 * features).norm()


@pytest.mark.parametrize("grid", GRIDS)
def test_the_same_weights_run_on_another_grid(network, grid):
    other = [2 * points + 1 for points in grid]
    assert network(grid)(torch.randn(1, *other, 2)).shape == (1, *other, 3)


def test_samples_of_a_batch_do_not_affect_each_other(network):
    model, features = network((6, 9)), torch.randn(3, 6, 9, 2)
    assert_same(model(features)[1:2], model(features[1:2]))


def test_the_prediction_comes_only_through_the_evolved_coefficients(network):
    model = network((16,))
    for solver in model.solvers:
        torch.nn.init.zeros_(solver.read_out.weight)
        torch.nn.init.zeros_(solver.read_out.bias)
    output = model(torch.randn(2, 16, 2))
    torch.testing.assert_close(output, model.project(torch.zeros(2, 16, 8)))


def test_every_weight_gets_a_gradient(network):
    model = network((6, 9))
    model(torch.randn(2, 6, 9, 2)).square().sum().backward()
    assert [name for name, p in model.named_parameters() if not p.grad.abs().sum() > 0] == []


def test_mode_correlation_agrees_with_numpy():
    bases = [torch.randn(2, 10, 3) + 1 for _ in range(3)]
    expected = [
        np.abs(np.corrcoef([basis[i].flatten() for basis in bases])[np.triu_indices(3, 1)]).mean()
        for i in range(2)
    ]
    np.testing.assert_allclose(mode_correlation(bases), expected, atol=1e-6)


class Differences(Layer):
    """A backbone in a few lines: an MLP of each point and its two neighbours."""

    def __init__(self, width, dilation):
        super().__init__()
        self.mix, self._dilation = mlp(3 * width, width, width), dilation

    def change(self, field):
        return self.mix(torch.cat([field.roll(n * self._dilation, 1) for n in (-1, 0, 1)], dim=-1))


class OnDifferences(OrthoSolver):
    def __init__(self, in_channels, out_channels, periodic, K=2):
        super().__init__(
            in_channels, out_channels, periodic, K=K, width=8, dilations=(1,), block=Differences
        )


def test_another_backbone_trains_with_the_losses_on_the_modes_and_has_modes(tmp_path):
    values = waves()
    model = orthosolver.fit(
        values, model=OnDifferences, steps=80, lr=0.02, floor="none", periodic=True, frames_read=1
    )
    assert not any(isinstance(each, FFNOLayer) for each in model.modules())
    assert "orthogonality" in model.curves
    assert (
        model.scores["validation"]["rel_l2"] < model.scores["validation"]["persistence_rel_l2"] / 2
    )
    model.save(tmp_path / "model")
    parts = orthosolver.load(tmp_path / "model", OnDifferences).decompose(values)
    torch.testing.assert_close(
        parts.base + parts.contributions.sum(1), model.rollout(values, 1)[:, 0]
    )
