import copy

import numpy as np
import pytest
import torch
from torch.nn.functional import mse_loss

from orthosolver import OrthoLoss, OrthoSolver, OrthoSolverError
from orthosolver.evaluation.modes import mode_correlation
from tests.helpers import INPUTS, TUNED, forecaster
from tests.rounding import assert_same


def small(**settings):
    return OrthoSolver(1, 1, [True], **{"K": 3, "width": 8, "dilations": [1]} | settings)


def fit(model, criterion, optimizer, steps):
    """Learn to move a wave by one point, and return the last error and modes."""
    for step in steps:
        torch.manual_seed(step)
        field = torch.sin(torch.arange(16) * torch.pi / 8 + 7 * torch.rand(8, 1))[..., None]
        output, modes = model(field, return_modes=True)
        error = mse_loss(output, field.roll(1, 1))
        optimizer.zero_grad()
        criterion(error, modes).backward()
        optimizer.step()
    return error.item(), modes


def test_a_plain_loop_learns_and_the_loss_keeps_the_modes_apart():
    correlations = []
    for weight in (0, 1):
        torch.manual_seed(0)
        model = small()
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        error, modes = fit(model, OrthoLoss(model, orthogonality=weight), optimizer, range(120))
        assert error < 0.005  # copying the input has 0.076
        correlations.append(mode_correlation(modes.bases).mean().item())
    assert correlations[1] < correlations[0] / 2


def test_a_loop_resumes_exactly_from_its_state_dicts():
    def fresh():
        model = small()
        return model, OrthoLoss(model, dwa_period=2), torch.optim.Adam(model.parameters())

    first, second = fresh(), fresh()
    fit(*first, range(5))
    for old, new in zip(first, second, strict=True):
        new.load_state_dict(copy.deepcopy(old.state_dict()))
    assert fit(*first, range(5, 10))[0] == fit(*second, range(5, 10))[0]


def test_the_loss_is_its_stated_sum_and_learns_nothing_in_evaluation():
    model = small().double()
    criterion = OrthoLoss(model, reconstruction=0.5, orthogonality=2, mi=0.25).eval()
    before = copy.deepcopy(criterion.state_dict())
    _, modes = model(torch.randn(4, 16, 1, dtype=torch.float64), return_modes=True)
    total, terms = criterion(torch.tensor(3.0, dtype=torch.float64), modes), criterion.terms
    others = 0.5 * terms["reconstruction"] + 2 * terms["orthogonality"] + 0.25 * terms["mi"]
    torch.testing.assert_close(total, (3 + 3 * others) / 4)  # DWA starts at equal shares
    after = criterion.state_dict()
    assert after.pop("_extra_state")["steps"] == before.pop("_extra_state")["steps"]
    torch.testing.assert_close(after, before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: small(K=0), "K must be at least 1"),
        (lambda: OrthoSolver(1, 1, True), "periodic must list a flag"),
        (lambda: small(local_taps=2), "local_taps must be odd"),
        (lambda: small(stencil="dens"), "did you mean dense"),
        (lambda: small()(torch.ones(2, 1, 16)), r"takes \(batch, 1 space axes, 1 channels\)"),
        (lambda: OrthoLoss(small(), mi=-1), "mi must be a weight of 0 or more"),
        (lambda: OrthoLoss(small())(torch.ones(2), None), "take its mean first"),
        (lambda: forecaster("fno").decompose(torch.ones(1, 3, 8, 2)), "is fno, and has no modes"),
    ],
)
def test_a_wrong_argument_is_named(call, message):
    with pytest.raises(OrthoSolverError, match=message):
        call()


@pytest.mark.parametrize("form", [{}, {**TUNED, "patch": 2, "log_channels": ("v",)}])
def test_the_modes_add_up_to_the_next_frame_in_physical_units(form):
    model, history = forecaster(periodic=(True, False), **form), torch.rand(2, 3, 8, 8, 2) + 1
    parts, side = model.decompose(history), form.get("patch", 1)
    assert_same(parts.base + parts.contributions.sum(1), model.rollout(history, 1)[:, 0])
    assert parts.coefficients.shape == (2, 3, 8 // side, 8 // side)
    assert parts.bases.shape == (*parts.coefficients.shape, 6)


def test_a_mode_that_is_switched_off_contributes_nothing():
    model = forecaster()
    model.surrogate.network.solvers[1].register_forward_hook(lambda _, __, output: 0 * output)
    sizes = model.decompose(torch.randn(1, 3, 8, 2)).contributions.flatten(2).norm(dim=2)
    assert (sizes[0] > 0).tolist() == [True, False, True]


def test_gradients_match_finite_differences():
    model = forecaster(inputs=INPUTS, log_channels=("v",)).double()
    shapes = [(1, 2, 8, 2), (1,), (8,)]
    arguments = [(torch.rand(shape, dtype=torch.float64) + 1).requires_grad_() for shape in shapes]

    def both(history, nu, mask):
        inputs = {"nu": nu, "mask": mask}
        return model.rollout(history, 2, inputs), model.decompose(history, inputs).contributions

    assert torch.autograd.gradcheck(both, arguments, fast_mode=True)
    assert all(g.any() for g in torch.autograd.grad(both(*arguments)[0].sum(), arguments))


@pytest.mark.parametrize("dtype", ["f2", "f8", ">f4", "i4"])
def test_numpy_arrays_and_shared_inputs_give_what_tensors_do(dtype):
    model, history = forecaster(inputs=INPUTS), torch.randint(9, (2, 3, 8, 2)).float()
    mask = torch.arange(8.0) % 2
    expected = model.rollout(history, 2, {"nu": torch.full((2,), 0.5), "mask": mask.expand(2, 8)})
    backwards = history.flip(1).numpy().astype(dtype)
    inputs = {"mask": mask.numpy().astype(dtype), "nu": 0.5}
    assert torch.equal(model.rollout(backwards[:, ::-1], 2, inputs), expected)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (None, "inputs has nothing; this model takes nu, mask"),
        ({"nu": np.ones(3), "mask": np.ones(8)}, r"nu of shape \(3,\); this history takes \(2,\)"),
        ({"nu": 1, "mask": np.ones(7)}, r"mask of shape \(7,\)"),
        ({"nu": 0, "mask": np.ones(8)}, "nu at or below 0"),
    ],
)
def test_wrong_inputs_are_named(inputs, message):
    with pytest.raises(OrthoSolverError, match=message):
        forecaster(inputs=INPUTS).rollout(torch.ones(2, 3, 8, 2), 1, inputs)


def test_modes_and_inputs_follow_the_model_to_another_device():
    # The meta device stands in for a GPU: it too refuses to mix with CPU tensors.
    model = forecaster(inputs=INPUTS[1:]).to("meta")
    parts = model.decompose(np.ones((1, 3, 8, 2)), {"mask": np.ones(8)})
    assert {tensor.device.type for tensor in vars(parts).values()} == {"meta"}
