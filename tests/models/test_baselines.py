"""Every baseline through the pipeline's own stages."""

import json
from functools import partial

import numpy as np
import pydmd
import pytest
import torch

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.config.architectures import ARCHITECTURES
from orthosolver.data.prepared import read_split
from orthosolver.models.baselines import classical
from orthosolver.models.registry import settings_of, shipped_class
from orthosolver.surrogate.scoring import rollout_error
from orthosolver.utils.paths import MODEL_FILE, TRAINING_FILE, Run, prepared_folder
from stages import train
from tests.helpers import forecaster, prepare_waves, waves
from tests.training.test_training import PERSISTENCE

BASELINES = [name for name in ARCHITECTURES if name != "orthosolver"]
ON_ONE_GRID = ("pod", "pod_deeponet", "dmd")
# The others need fewer.
STEPS = {"upt": 200, "pod_deeponet": 150, "transolver": 120, "transolver_plus": 120}
SMALL = {"width": 16, "depth": 1, "fourier_modes": 3, "heads": 2, "tokens": 8, "window": 3}


def small(name):
    taken = settings_of(shipped_class(name))
    sizes = {k: v for k, v in (SMALL | {"rank": 4}).items() if k in taken}
    sizes |= {"patch": 4} | (
        {"width": 32, "window": 1, "predicts": "increment"} if name == "upt" else {}
    )
    return {f"networks.{name}": sizes, "baselines": [name]}


@pytest.mark.parametrize("name", BASELINES)
def test_it_learns_travelling_waves(project, name):
    training = {"steps": STEPS.get(name, 60), "batch_size": 16}
    params = project(small(name) | {f"train.{k}": v for k, v in training.items()})
    prepare_waves(params)
    train.main(params, "waves", 0, name)
    model = orthosolver.load(Run("waves", "main", name, 0).folder / MODEL_FILE)
    assert (
        rollout_error(model.surrogate, read_split(prepared_folder("waves"), "test"))
        < PERSISTENCE / 3
    )


@pytest.mark.parametrize("grid", [(13,), (5, 9), (3, 4, 5)])
@pytest.mark.parametrize("name", [name for name in BASELINES if name not in ON_ONE_GRID])
def test_it_runs_on_any_grid_and_keeps_samples_apart(name, grid):
    model = forecaster(name, (True, False, True)[: len(grid)], width=8).eval()
    history = torch.randn(2, 2, *grid, 2)
    rollout = partial(model.rollout, steps=1, same_spacing=True)
    both = rollout(history)
    assert both.shape == (2, 1, *grid, 2)
    torch.testing.assert_close(rollout(history[1:]), both[1:], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", BASELINES)
def test_every_weight_takes_part(name):
    model = forecaster(name, (True, False), width=8)
    history = torch.randn(2, 2, 8, 8, 2, requires_grad=True)
    model.rollout(history, 1).sum().backward()
    assert [n for n, p in model.named_parameters() if p.requires_grad and p.grad is None] == []


@pytest.mark.parametrize("name", ON_ONE_GRID)
def test_a_fixed_basis_refuses_another_grid(name):
    with pytest.raises(OrthoSolverError, match=r"has POD modes for \(8,\) alone"):
        forecaster(name).rollout(torch.randn(1, 2, 16, 2), 1, same_spacing=True)


def test_one_that_diverges_leaves_its_cause_and_no_model(project, capsys):
    params = project({"train.lr": 1e6})
    prepare_waves(params)
    train.main(params, "waves", 0, "fno")
    (record,) = Run("waves", "main", "fno", 0).folder.iterdir()
    assert record.name == TRAINING_FILE
    assert json.loads(record.read_text())["diverged"] in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:Input data condition number")
def test_dmd_has_pydmds_eigenvalues_and_forecast():
    """Three damped waves, and noise that a rank of six leaves out."""
    rng, time = np.random.default_rng(0), np.arange(12)[:, None]
    rates = np.array([-0.02 + 0.3j, -0.05 + 0.7j, 1.1j])
    starts, shapes = (rng.normal(size=(*n, 2)) @ [1, 1j] for n in ((20, 1, 3), (3, 24)))
    runs = (starts * np.exp(rates * time) @ shapes).real + rng.normal(0, 1e-4, (20, 12, 24)) + 3
    plain = {"frames_read": 1, "patch": 1, "coordinates": "nonperiodic", "periodic": True}
    model = orthosolver.fit(runs[..., None], model="dmd", rank=6, conserve=False, **plain)
    before, after = (each.reshape(-1, 24).T - 3 for each in (runs[:, :-1], runs[:, 1:]))
    peer = pydmd.DMD(svd_rank=6, exact=True).fit(before, after)

    state = torch.from_numpy(runs[:1, :1, :, None])
    step = torch.autograd.functional.jacobian(lambda x: model.rollout(x, 1), state).view(24, 24)
    ours = sorted(np.linalg.eigvals(step.numpy()), key=abs)[-6:]
    np.testing.assert_allclose(sorted(ours, key=np.imag), sorted(peer.eigs, key=np.imag), atol=1e-3)
    expected = runs[0, 0] - 3
    for frame in model.rollout(state, 10)[0, ..., 0].numpy():
        expected = peer.predict(expected).real
        np.testing.assert_allclose(frame - 3, expected, atol=5e-3)


def test_the_linear_filter_takes_the_ridge_that_is_best_on_validation_rollouts(monkeypatch):
    values = torch.from_numpy(waves(frames=40)) - 3
    values = (values / (0.3 + values.abs())) ** 3 * torch.linspace(1, 0.5, 40)[:, None, None]

    def error(*ridges):
        monkeypatch.setattr(classical, "RIDGES", ridges)
        model = orthosolver.fit(values.numpy(), model="linear_filter", window=9, input_noise=0)
        return model.curves["validation"][0]

    each = [error(ridge) for ridge in (10, 1e-6, 1e-2)]
    assert error(10, 1e-6, 1e-2) == min(each) < max(each) / 2
