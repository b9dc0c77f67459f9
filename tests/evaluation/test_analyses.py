import math
from statistics import fmean

import numpy as np
import pytest
import torch

from orthosolver.evaluation import information, mode_analysis, modes, theorem
from orthosolver.evaluation.information import mutual_information
from orthosolver.evaluation.modes import decomposition_of, effective_rank, gram, slice_correlation
from orthosolver.evaluation.scores import score_model
from orthosolver.nn.pod import Basis
from orthosolver.surrogate.scoring import Cases
from tests.helpers import INPUTS, surrogate


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def cases(batch=3, points=8):
    return [Cases(torch.randn(batch, 3, points, 2), torch.randn(batch, 2, points, 2), {})]


def decomposed(model, **size):
    (case,) = cases(**size)
    return decomposition_of(model, case.history, {})


def informative(model, batch, points=8):
    found = decomposed(model, batch=batch, points=points)
    return information.information_by_mode(
        information.sample_places(found, batch, torch.Generator())
    )


def correlated(rho, dimensions, count=3000):
    x, noise = np.random.default_rng(0).standard_normal((2, count, dimensions))
    return x, rho * x + math.sqrt(1 - rho**2) * noise


@pytest.mark.parametrize("dimensions", [1, 2])
@pytest.mark.parametrize("rho", [0, 0.5, 0.9])
def test_nearest_neighbours_give_the_information_of_gaussians(rho, dimensions):
    x, y = correlated(rho, dimensions)
    assert mutual_information(x, y) == pytest.approx(-dimensions / 2 * np.log(1 - rho**2), abs=0.06)
    assert mutual_information(x[::-1], y) == pytest.approx(0, abs=0.04)


def test_club_gives_its_own_closed_form_which_is_above_the_information():
    x, y = (torch.tensor(each).float()[None] for each in correlated(0.8, 2))
    (estimate,) = information.club_estimates(x, y)
    assert estimate == pytest.approx(2 * 0.8**2 / (1 - 0.8**2), rel=0.15)


def test_the_noise_makes_the_information_of_a_copy_finite():
    values = torch.randn(3000, 2) @ torch.linalg.qr(torch.randn(6, 2)).Q.T
    x, y = (information.noisy_components(scale * values).numpy() for scale in (1, 1000))
    rho = 1 / (1 + information.NOISE**2)
    assert mutual_information(x, y) == pytest.approx(-np.log(1 - rho**2), abs=0.12)


def test_a_basis_that_ignores_the_input_has_no_information():
    model = surrogate(bounded="basis")
    model.network.decomposition.bases[0] = torch.nn.Identity()
    model.network.decomposition.bases[1].register_forward_hook(lambda *a: torch.randn_like(a[2]))
    found = informative(model, batch=20, points=64)
    assert found["definition"]["samples"] == 20 * 64
    assert found["neighbours"][0] > 1
    assert [found["neighbours"][1], *found["shuffled"]] == pytest.approx([0] * 4, abs=0.06)
    assert informative(model, batch=1) is None


def test_the_most_informative_direction_of_gaussian_data_is_pods_first_mode():
    experiment = theorem.run_experiment()
    assert experiment.pod_angle == pytest.approx(theorem.TILT, abs=1)
    for scan in experiment.scans:
        assert scan.best_angle == pytest.approx(experiment.pod_angle, abs=8)
        np.testing.assert_allclose(scan.estimated, scan.exact, atol=0.12)


def test_the_effective_rank_counts_distinct_bases():
    a, b, c = torch.eye(3)[:, None, :, None]
    for bases, rank in [([a, 2 * b, c], 3), ([a, -a, 3 * a], 1), ([a, a, b, b], 2)]:
        assert effective_rank(gram(bases)).item() == pytest.approx(rank, abs=1e-3)


def test_the_slices_correlation_is_numpys():
    model, (case,) = surrogate("transolver", depth=1).eval(), cases()
    network = model.network
    attention = next(each for each in network.modules() if hasattr(each, "slice"))
    seen = []
    with attention.register_forward_pre_hook(lambda _, given: seen.extend(given)):
        model.rollout(case.history, 1)
    maps = attention.slice(*seen)[0].flatten(0, 1).double().mT
    expected = np.mean([np.abs(np.corrcoef(each))[np.triu_indices(4, 1)] for each in maps])
    assert slice_correlation(model, [case]) == pytest.approx(expected, rel=1e-3)
    assert not attention._forward_pre_hooks


def test_a_spectrum_has_a_waves_power_at_its_wavenumber():
    x, y = torch.meshgrid([(torch.arange(n).double() + 0.5) / n for n in (16, 24)], indexing="ij")
    (power,) = modes.power(torch.sin(2 * torch.pi * (3 * x + 4 * y))[None, ..., None], (True, True))
    assert (power[5], power.sum()) == pytest.approx((0.5, 0.5))
    # Half a wave between walls would leak into every wavenumber, if it were taken as periodic.
    (power,) = modes.power(torch.cos(torch.pi * x)[None, ..., None], (False, True))
    assert (power[1], power.sum()) == pytest.approx((0.5, 0.5))


def test_switching_a_mode_off_is_zeroing_its_coefficient():
    model, some = surrogate(bounded="basis"), cases()

    def error():
        return fmean(score_model(model, some, "")["by_trajectory"])

    whole, off = error(), modes.error_without(model, 1, some)
    assert whole == error() != off
    for parameter in model.network.solvers[1].read_out.parameters():
        parameter.zero_()
    assert error() == pytest.approx(off, rel=1e-5)


def test_with_unit_bases_the_energy_goes_as_the_squared_coefficient():
    model = surrogate(bounded="basis")
    for size, (*_, last) in zip([1, 2, 3], model.network.decomposition.coefficients, strict=True):
        last.weight.zero_()
        last.bias.fill_(size)
    assert modes.energy_shares(decomposed(model).modes).mean(dim=0).tolist() == pytest.approx(
        [1 / 14, 4 / 14, 9 / 14], rel=1e-4
    )


def test_undoing_the_lift_gives_the_last_frame():
    model = surrogate(periodic=(False,), inputs=INPUTS, patch=2, width=20)
    history, inputs = torch.randn(2, 3, 8, 2), {"nu": 0.01, "mask": torch.rand(8)}
    lifted = decomposition_of(model, history, inputs).modes.residuals[0]
    rebuilt = mode_analysis.frame_behind(model, lifted)
    torch.testing.assert_close(rebuilt, history[:, -1], atol=1e-3, rtol=0)


def test_pod_rebuilds_data_of_its_rank_and_counts_what_it_stores():
    model, mean, std = surrogate(), torch.tensor([1.0, -2]), torch.tensor([2.0, 3])
    normalized = (torch.randn(40, 5) @ torch.randn(5, 16)).view(40, 8, 2)
    pod = Basis((8, 2), 12)
    pod.fit([normalized])
    frames = (normalized * std + mean)[:, None]
    few, enough = mode_analysis.by_pod(pod, model, [Cases(frames, frames, {})])
    assert enough["error"] < 1e-5 < 0.05 < few["error"]
    assert (few["coefficients"], few["once"]) == (3, 4 * 16)
    ours = mode_analysis.by_modes(model, decomposed(model).modes, [torch.ones(1)])
    assert (ours["coefficients"], ours["bases"]) == (3 * 8, 3 * 8 * 6)
