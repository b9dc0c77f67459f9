import numpy as np
import pytest
import torch

import orthosolver
from orthosolver import OrthoSolverError

X, TIMES = np.linspace(0, 1, 24), np.linspace(0, 1, 5)
MU = np.random.default_rng(0).uniform(0.5, 2, 30)


def cooling(mu):
    """(run, time, x, 1)."""
    decay = np.exp(-np.multiply.outer(mu, TIMES))[..., None]
    return (decay * np.sin(np.pi * X) + decay**4 * np.sin(2 * np.pi * X))[..., None]


def fit(values, steps=0, **parameters):
    return orthosolver.fit(
        values, model="parametric", parameters=parameters, steps=steps, verbose=False
    )


@pytest.fixture(scope="module")
def model():
    return fit(cooling(MU), mu=MU)


def test_it_predicts_a_new_run_with_an_interval_and_one_file_restores_it(model, tmp_path):
    new = np.linspace(0.6, 1.9, 20)
    frames, low, high = model.predict({"mu": new}, interval=0.9)
    np.testing.assert_allclose(frames, cooling(new), atol=1e-4)
    assert 0 < (high - low).max() < 1e-2
    model.save(tmp_path / "model.safetensors")
    assert torch.equal(
        orthosolver.load(tmp_path / "model.safetensors").predict({"mu": new}), frames
    )


def test_its_gradient_is_that_of_the_field(model):
    mu = torch.tensor(1.2, dtype=torch.float64, requires_grad=True)
    model.predict({"mu": mu}).sum().backward()
    true = (cooling(1.2 + 1e-6) - cooling(1.2 - 1e-6)).sum() / 2e-6
    assert mu.grad.item() == pytest.approx(true, rel=1e-3)


def test_a_steady_problem_has_no_time_and_a_parameter_may_be_a_vector():
    ends = np.random.default_rng(0).uniform(0, 1, (20, 2))
    found = fit(ends @ [1 - X, X], ends=ends).predict({"ends": [0.3, 0.6]})
    np.testing.assert_allclose(found, (0.3 + 0.3 * X)[None, :, None], atol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.predict({"nu": 1}), "takes a dictionary of mu"),
        (lambda model: model.predict({"mu": np.nan}), "mu has NaN"),
        (lambda _: fit(cooling(MU), mu=MU[1:]), "for each of the 30 runs"),
        (lambda _: fit(cooling(MU)), "parameters: are needed"),
    ],
)
def test_wrong_parameters_are_named(model, call, message):
    with pytest.raises(OrthoSolverError, match=message):
        call(model)
