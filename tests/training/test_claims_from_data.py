"""A claim about the physics is imposed only if the data could have refuted it, and did not."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.config.schema import Encoding, LocalFile, Reading
from orthosolver.data.io.memory import open_source
from orthosolver.data.periodicity import with_periodic
from orthosolver.surrogate.config import ModelConfig
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.training.auto.audit import refuted
from orthosolver.training.auto.diagnostics import Diagnostics
from orthosolver.transforms.scaling import Logarithms
from tests.flows import (
    bend,
    burgers,
    channel_pulses,
    error,
    noisy,
    prepared_from,
    simulated,
    slope,
    swells,
)
from tests.rounding import assert_same

X = np.arange(32) + 0.5
SMALL = {"steps": 2, "width": 8, "floor": "none", "verbose": False}


def rod(wave, runs):
    """Sines have held ends, and cosines insulated ones."""
    sizes = np.random.default_rng(0).normal(size=(runs, 1, 5))
    halves, time = np.arange(1, 6), np.arange(40)[:, None]
    return (sizes * np.exp(-0.002 * halves**2 * time) @ wave(np.outer(halves, X * np.pi / 32)))[
        ..., None
    ]


@pytest.mark.parametrize(
    ("values", "is_periodic"),
    [
        (simulated(swells(30), burgers, 10), True),
        (noisy(simulated(swells(30, 512), burgers, 10), 0.05), True),
        (simulated(swells(1, 64), lambda u: np.roll(u, 1, 1), 80), True),
        (channel_pulses(), False),
        (noisy(channel_pulses(), 0.01), False),
        (noisy(channel_pulses(), 0.01) + np.arange(30)[:, None, None, None], False),
        (rod(np.sin, 30), False),
        (rod(np.sin, 1), False),
        (rod(np.cos, 30), False),
        (rod(lambda angle: np.cos(2 * angle), 30), False),  # whose ends are always equal
    ],
)
def test_an_axis_wraps_only_if_the_motion_goes_on_across_its_ends(values, is_periodic):
    with open_source(values, Reading(axes=("sample", "time", "x", "channel")), None, 0) as file:
        assert with_periodic(LocalFile("data"), file, None).periodic == {"x": is_periodic}


def test_a_mean_is_conserved_only_if_the_field_has_reached_the_ends(tmp_path):
    assert not Diagnostics(prepared_from(channel_pulses(), tmp_path / "open")).invariants
    (kept,) = Diagnostics(prepared_from(rod(np.cos, 30), tmp_path / "insulated")).invariants
    assert str(kept) == "u"


def test_a_conserved_channel_can_be_stated():
    runs = noisy(channel_pulses(), 0.01)
    later = orthosolver.fit(runs, conserve="u", **SMALL).rollout(runs, 2)
    assert_same(later.mean(dim=2)[:, -1], torch.tensor(runs[:, -1].mean(axis=1)).float())
    with pytest.raises(OrthoSolverError, match="conserve: no channel is named v"):
        orthosolver.fit(runs, conserve=["v"], **SMALL)


@pytest.mark.parametrize(("decay", "rests"), [(1, True), (0.996, False)])
def test_a_flat_field_is_at_rest_only_if_the_means_were_seen_to_settle(tmp_path, decay, rests):
    rng = np.random.default_rng(0)
    start = rng.uniform(-1, 1, (40, 1)) + rng.uniform(0.02, 0.2, (40, 1)) * swells(40)
    runs = simulated(start, lambda u: decay * (u + 0.2 * bend(u)), 10)
    assert Diagnostics(prepared_from(runs, tmp_path)).amplitude(())[1] == rests


def test_pulses_over_a_background_at_rest_are_not_read_as_logarithms(tmp_path):
    places = np.random.default_rng(0).uniform(0, 32, (30, 1))
    runs = simulated(0.02 + np.exp(3 * np.cos((X - places) * np.pi / 16) - 3), burgers, 10)
    assert Diagnostics(prepared_from(runs, tmp_path)).logarithmic == ()


def test_below_its_knee_a_logarithm_is_its_tangent():
    values, logarithms = torch.tensor([-1, 0, 0.25, 0.5, 2])[:, None], Logarithms({0: 0.5})
    encoded = logarithms.encode(values)
    assert_same(encoded[:, 0] - np.log(0.5), torch.tensor([-3, -1, -0.5, 0, np.log(4)]).float())
    assert_same(logarithms.decode(encoded), values)


def test_only_a_stated_logarithm_bars_values_at_0(tmp_path):
    runs = np.exp(2 * simulated(swells(20), lambda u: np.roll(u, 1, 1), 8))
    orthosolver.fit(runs, **SMALL).save(tmp_path / "model")
    guessed, dry = orthosolver.load(tmp_path / "model"), runs[:2] - runs[:2].min(2, keepdims=True)
    assert guessed.config.encoding.log_channels == ("u",)
    later = guessed.rollout(dry, 1)
    assert later.mean().item() == pytest.approx(dry[:, -1].mean(), rel=1e-2)
    with pytest.raises(OrthoSolverError, match="at or below 0"):
        orthosolver.fit(runs, log_channels=["u"], **SMALL).rollout(dry, 1)


class NearlyBurgers(nn.Module):
    """In normalized units, with a symmetric error of a twentieth of the change."""

    def __init__(self, in_channels, out_channels, periodic, mean, std, step):
        super().__init__()
        self.mean, self.std, self.step = mean, std, step

    def forward(self, features):
        u = (features * self.std + self.mean).numpy()
        return torch.from_numpy(0.95 * (burgers(u) - u) / self.step)


@pytest.mark.parametrize(
    ("term", "false"),
    [
        (lambda u: 0, []),
        (lambda u: 0.001 * slope(u), ["mirror"]),
        (lambda u: 0.001 * np.sin(X * np.pi / 16), ["shift"]),
        (lambda u: 0.01 * np.cos(X * np.pi / 16) * bend(u), ["shift"]),
    ],
)
def test_what_a_model_leaves_shows_an_asymmetry_that_is_smaller_than_its_error(
    tmp_path, term, false
):
    prepared = prepared_from(simulated(swells(60), lambda u: burgers(u) + term(u), 20), tmp_path)
    encoding, data = Encoding(1, "increment", "nonperiodic"), Diagnostics(prepared).data
    statistics = {key: each[0] for key, each in vars(data.statistics).items()}
    config = replace(ModelConfig("near", encoding, statistics, data), velocity=("u",))
    assert refuted(FieldSurrogate(config, NearlyBurgers), ["shift", "mirror"], prepared) == false


@pytest.mark.parametrize("force", [0, 0.001])
def test_a_steady_source_shows_in_a_local_law(tmp_path, force):
    runs = simulated(swells(30), lambda u: burgers(u) + force * np.sin(X * np.pi / 16), 20)
    assert Diagnostics(prepared_from(runs, tmp_path)).is_alike_everywhere == (not force)


def test_a_weak_force_at_fixed_places_is_learnt_in_a_second_training(monkeypatch):
    monkeypatch.setattr(
        Diagnostics, "is_alike_everywhere", True
    )  # as if the first guess had missed it
    force = 0.002 * np.sin(X * np.pi / 16)
    runs = simulated(swells(44), lambda u: burgers(u) + force, 80)
    model = orthosolver.fit(runs[:40, :20], steps=150, width=16, K=2, verbose=False)
    assert (model.settings["coordinates"], model.settings["symmetries"]) == ("all", [])
    unforced = simulated(runs[40:, 19, :, 0], burgers, 61)[:, 1:]
    found, truth = model.rollout(runs[40:, :20], 60), runs[40:, 20:]
    assert error(found, truth) < error(unforced, truth) / 3
