import numpy as np
import pytest
import torch
from scipy.stats import multivariate_normal

from orthosolver.assimilation.analysis import Analysis, gaspari_cohn


@pytest.fixture
def case():
    members, operator = torch.randn(12, 7).double() * 2 + 1, torch.randn(3, 7).double()
    return members, operator, torch.randn(3).double()


@pytest.mark.parametrize("taper", [None, lambda some: torch.ones(7, 3)[some]])
def test_an_update_has_the_mean_and_the_covariance_of_kalmans(case, taper):
    members, H, readings = case
    updated = Analysis(members @ H.T, readings, None).updated(members, taper)
    mean, P = members.mean(dim=0), members.T.cov()
    gain = P @ H.T @ torch.linalg.inv(H @ P @ H.T + torch.eye(3))
    torch.testing.assert_close(updated.mean(dim=0), mean + gain @ (readings - H @ mean))
    torch.testing.assert_close(updated.T.cov(), P - gain @ H @ P)


def test_the_likelihood_and_its_slope_are_a_normal_distributions(case):
    members, H, readings = case
    analysis = Analysis(members @ H.T, readings, None)

    def density(logarithm):
        spread = np.exp(logarithm) * analysis.covariance.numpy() + np.eye(3)
        return multivariate_normal(cov=spread).logpdf(analysis.innovation)

    doubled = analysis.log_likelihood(analysis.covariance) - 1.5 * np.log(2 * np.pi)
    assert doubled == pytest.approx(density(np.log(2)))
    slope = (density(1e-5) - density(-1e-5)) / 2e-5
    assert analysis.towards_the_likeliest_spread()[0] == pytest.approx(slope, rel=1e-5)


def test_the_taper_has_gaspari_and_cohns_values():
    found = gaspari_cohn(torch.tensor([0, 0.5, 1, 1.5, 2, 9.0]))
    np.testing.assert_allclose(found, [1, 263 / 384, 5 / 24, 19 / 1152, 0, 0], atol=1e-6)
