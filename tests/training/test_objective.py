import math
from dataclasses import replace

import pytest
import torch

from orthosolver.config.params import default_settings
from orthosolver.config.schema import TERMS, active_terms
from orthosolver.models.orthosolver import OrthoSolver
from orthosolver.training.config import Plan
from orthosolver.training.losses import (
    Club,
    DynamicWeights,
    _gaussian,
    orthogonality_loss,
    reconstruction_loss,
)
from orthosolver.training.objective import OrthoObjective


def correlated(r, samples=20_000):
    x, noise = torch.randn(2, 1, samples, 2)
    return x, r * x + math.sqrt(1 - r**2) * noise


def fitted_club(r):
    club = Club(pairs=1, channels=2, width=16, lr=0.01)
    for step in range(500):
        club.optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / 500)
        club.fit(*correlated(r, 2000))
    return club


@pytest.mark.parametrize("r", [0, 0.5, 0.9])
def test_club_reaches_its_closed_form_on_gaussians_and_bounds_the_information(r):
    estimate = fitted_club(r).bound(*correlated(r)).item()
    assert estimate == pytest.approx(r**2 / (1 - r**2), rel=0.05, abs=0.005)
    assert estimate >= -math.log(1 - r**2) / 2 - 0.005


def test_club_equals_the_sum_over_all_pairs():
    club, (x, y) = fitted_club(0.7), correlated(0.7, 50)
    mean, log_variance = _gaussian(x, list(club.layers))
    q = torch.distributions.Normal(mean[0], (log_variance[0] / 2).exp())
    expected = q.log_prob(y[0]).mean() - q.log_prob(y[0][:, None]).mean()
    torch.testing.assert_close(club.bound(x, y), expected)


def test_club_and_the_model_never_share_gradients():
    club = Club(pairs=1, channels=2, width=4, lr=0.01)
    x, y = (tensor.requires_grad_() for tensor in correlated(0.5, 50))
    club.bound(x, y).backward()
    assert all(parameter.grad is None for parameter in club.parameters())
    assert x.grad.any()
    assert y.grad.any()
    x.grad = y.grad = None
    club.fit(x, y)
    assert (x.grad, y.grad) == (None, None)


def test_gram_loss_is_zero_on_orthogonal_bases_of_any_scale():
    columns = torch.linalg.qr(torch.randn(2, 24, 4)).Q * torch.tensor([1, 2, 0.1, 7])
    bases = [column.reshape(2, 8, 3) for column in columns.unbind(-1)]
    assert orthogonality_loss(bases).item() == pytest.approx(0, abs=1e-10)


@pytest.mark.parametrize("K", [2, 4])
def test_gram_loss_counts_the_off_diagonal_entries_of_collapsed_bases(K):
    basis = torch.randn(2, 8, 3)
    loss = orthogonality_loss([basis * (-2) ** k for k in range(K)])
    assert loss.item() == pytest.approx(K * (K - 1), rel=1e-5)


@pytest.mark.parametrize("scale", [1e-3, 1, 50])
def test_reconstruction_is_the_share_of_energy_left(scale):
    field = scale * torch.randn(2, 8, 3)
    assert reconstruction_loss(field, field / 2).item() == pytest.approx(0.25, rel=1e-5)


def test_dwa_on_a_worked_example():
    dwa = DynamicWeights(2, temperature=2, period=2)
    for step, losses in enumerate([(5, 1), (3, 3), (1, 2)], start=1):
        dwa.observe(torch.tensor(losses))
        dwa.finish(step)
        assert dwa.weights.tolist() == [0.5, 0.5]
    dwa.observe(torch.tensor([1, 4]))
    dwa.finish(4)
    # The means go from (4, 2) to (1, 3), and softmax((0.25, 1.5) / 2) is:
    assert dwa.weights.tolist() == pytest.approx([0.348645, 0.651355], abs=1e-6)


def test_dwa_stays_finite_when_a_loss_is_zero_or_negative():
    dwa = DynamicWeights(2, temperature=1, period=1)
    for step, mi in enumerate([0, 0, 5, -1e-9, 3, -2, 0], start=1):
        dwa.observe(torch.tensor([1, mi]))
        dwa.finish(step)
        assert dwa.weights.sum().item() == pytest.approx(1, rel=1e-5)
        assert dwa.weights.min() > 0.25


@pytest.mark.parametrize(("scaled", "every"), [(False, 1), (True, 1), (True, 4)])
@pytest.mark.parametrize("dropped", [(), *((term,) for term in TERMS)])
def test_the_total_is_the_weighted_sum_of_the_terms_not_dropped(project, dropped, scaled, every):
    settings = replace(default_settings().objective, scale_by_prediction=scaled, every=every)
    terms = active_terms(2, dropped)
    network = OrthoSolver(1, 1, [True], K=2, width=4, depth=1, fourier_modes=2)
    objective = OrthoObjective(network, settings, dropped, Plan(200, 5, 4))
    result = objective(torch.randn(4, 16, 1), lambda y: y.square().mean(), True, torch.tensor(0.3))
    total, losses = result.total, result.terms

    assert set(losses) == set(TERMS) - set(dropped) | {"prediction"}
    scale = every * (losses["prediction"] if scaled else 1)
    expected = sum(
        getattr(settings.weights, term) * losses[term] * (1 if term == "prediction" else scale)
        for term in terms
    )
    torch.testing.assert_close(total, expected / len(terms))
    total.backward()
    assert (network.project[0].weight.grad is None) == ("prediction" in dropped)


def test_one_mode_has_no_orthogonality_term():
    assert active_terms(1, ["mi"]) == ("prediction", "reconstruction")
