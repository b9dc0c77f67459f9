"""What a model keeps by its structure: the data's invariants, and a damped fine detail."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.api.forecaster import Forecaster
from orthosolver.datasets.simulators.gas import evolve_gas
from orthosolver.nn.geometry import Grid
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.training.auto.invariants import find_invariants
from orthosolver.transforms.conservation import Invariant, Term
from tests.helpers import forecaster, waves

SMALL = {"width": 8, "steps": 4, "floor": "none", "verbose": False, "periodic": True}
GAS = (
    Invariant("u"),
    Invariant("w", "u"),
    Invariant("v", None, (Term(1 / 3, ("u", "w", "w")),)),
)


def with_structure(model, **structure):
    changed = Forecaster(FieldSurrogate(replace(model.config, **structure)))
    changed.load_state_dict(model.state_dict())
    return changed


def heat(source=0.0):
    runs = [np.random.default_rng(0).normal(size=(12, 32))]
    for _ in range(5):
        u = runs[-1]
        runs.append(0.6 * u + 0.2 * (np.roll(u, 1, 1) + np.roll(u, -1, 1)) + source * u * u)
    return np.stack(runs, axis=1)[..., None].astype(np.float32)


@pytest.mark.parametrize("dimensions", [1, 2])
def test_mass_momentum_and_energy_are_found_in_a_gas(eager, dimensions):
    start = 0.3 * torch.rand(130, *[8] * dimensions, 2 + dimensions, dtype=torch.float64)
    start[..., :2] += 1
    pairs = torch.stack([start, next(evolve_gas(start, 1, 0.01))], dim=1).float()
    names = ("rho", "p", "vx", "vy")[: 2 + dimensions]
    mass, *momenta, energy = find_invariants(pairs, names, positive=("rho", "p"))
    assert [str(mass), *map(str, momenta)] == ["rho", *(f"rho {v}" for v in names[2:])]
    assert energy.channel == "p"
    kinetic = {term.channels: term.factor for term in energy.others}
    assert kinetic == pytest.approx({("rho", v, v): 1 / 3 for v in names[2:]}, rel=1e-3)


@pytest.mark.parametrize("logs", [(), ("u", "v")])
def test_an_untrained_network_keeps_its_invariants(logs):
    model = with_structure(forecaster(channels=3, log_channels=logs), invariants=GAS).double()
    history = 1 + torch.rand(2, 2, 8, 3, dtype=torch.float64)
    model.surrogate.scaling.change.fill_(0.05)
    frames = model.surrogate.rollout(history, 5)
    u, v, w = torch.cat([history[:, -1:], frames], dim=1).unbind(-1)
    for quantity in (u, u * w, v + u * w * w / 3):
        assert quantity.mean(dim=2).diff().abs().max() < 1e-12
    assert w.mean(dim=2).diff().abs().max() > 1e-5


@pytest.mark.parametrize(("source", "found"), [(0, ["u"]), (0.001, [])])
def test_fit_keeps_a_mean_only_if_the_data_does(tmp_path, source, found):
    runs = heat(source)
    orthosolver.fit(runs, **SMALL).save(tmp_path / "model")
    model = orthosolver.load(tmp_path / "model")
    assert list(map(str, model.config.invariants)) == found
    drift = model.rollout(runs, 3).mean(dim=2)[:, -1] - torch.tensor(runs[:, -1]).mean(dim=1)
    assert (drift.abs().max() < 1e-6) == bool(found)


def test_fine_tuning_drops_an_invariant_that_the_new_data_lacks():
    start = orthosolver.fit(waves(), **SMALL)
    tuned = orthosolver.fit(heat(0.01), start_from=start, steps=2, floor="none", verbose=False)
    assert (len(start.config.invariants), tuned.config.invariants) == (1, ())
    assert tuned.config.damping == start.config.damping == 0.5
    assert not orthosolver.fit(waves(), conserve=False, **SMALL).config.invariants


@pytest.mark.parametrize("side", [2, 3, 4])
def test_fine_detail_is_what_repeats_from_patch_to_patch(side):
    pattern = torch.randn(side, side)
    pattern = (pattern - pattern.mean()).repeat(48 // side, 48 // side)
    wave = torch.sin(2 * torch.pi * torch.arange(48) / 48)
    detail = Grid((48, 48), (True, True)).fine_detail(
        (pattern + wave + 5)[None, ..., None], (side, side)
    )
    torch.testing.assert_close(detail[0, ..., 0], pattern, atol=3e-4, rtol=0)


def test_a_moving_mean_repeats_the_point_at_a_wall():
    line = torch.tensor([4.0, 0, 0, 8]).view(1, 4, 1)
    assert Grid((4,), (False,)).moving_mean(line, [2]).flatten().tolist() == [3, 1, 2, 6]
    assert Grid((4,), (True,)).moving_mean(line, [2]).flatten().tolist() == [4, 1, 2, 5]


def test_damping_keeps_a_networks_bias_from_piling_up():
    model, history = forecaster(channels=1, patch=2), torch.ones(1, 2, 8, 1)
    with torch.no_grad():
        model.surrogate.network.project[2].weight.zero_()
        model.surrogate.network.project[2].bias.copy_(torch.tensor([0.02, -0.02]))
        plain = model.rollout(history, 200)
        damped = with_structure(model, damping=0.5).rollout(history, 200)
    assert (plain[:, -1] - 1).abs().max() == pytest.approx(200 * 0.01, rel=1e-3)
    assert (damped[:, -1] - 1).abs().max() == pytest.approx(0.01 / 0.5, rel=1e-3)


def test_fine_detail_that_hardly_changes_is_hardly_damped():
    rough = waves() + np.random.default_rng(0).normal(size=(20, 1, 32, 1)).astype(np.float32) * 3
    assert orthosolver.fit(rough, **SMALL).config.damping < 0.1
    assert orthosolver.fit(waves(), model="fno", **SMALL).config.damping == 0
    with pytest.raises(OrthoSolverError, match="damping: needs `predicts: increment`"):
        orthosolver.fit(waves(), predicts="frame", damping=0.5, **SMALL)


def test_a_model_of_whole_frames_learns_their_means_itself_and_still_keeps_them():
    runs = heat()
    settings = SMALL | {"model": "fno", "predicts": "frame", "frames_in": 1, "input_noise": 0}
    kept, free = (orthosolver.fit(runs, conserve=each, **settings) for each in (True, False))
    torch.testing.assert_close(
        kept.surrogate.network.state_dict(), free.surrogate.network.state_dict()
    )
    first = torch.tensor(runs[:, :1])
    drift = [(m.rollout(first, 1) - first).mean(2).abs().max() for m in (kept, free)]
    assert drift[0] < 1e-6 < 1e-2 < drift[1]
