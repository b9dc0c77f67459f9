"""What `fit` takes from the data: its settings, and the trivial forecast that it has to beat."""

import numpy as np
import pytest
import xarray as xr

import orthosolver
from benchmarks.sensors import ks
from orthosolver.training.auto import selection
from orthosolver.training.auto.resolving import dilations_for

pytestmark = pytest.mark.filterwarnings("ignore:.*did not clearly beat")
RNG = np.random.default_rng(0)


def fit(values, **settings):
    return orthosolver.fit(values, **{"steps": 1, "width": 8, "verbose": False} | settings)


def smooth(count, points=64):
    """Periodic, and alike everywhere."""
    spectrum = np.random.default_rng(count).normal(size=(count, 6, 2)) @ [1, 1j]
    return np.fft.irfft(spectrum, points) * points / 6


def drifting(count=30, frames=8, cells=1):
    return np.stack([np.roll(smooth(count), cells * t, axis=1) for t in range(frames)], axis=1)


def test_only_the_axes_that_wrap_are_periodic_and_shifted():
    settings = fit(drifting()).settings
    assert (settings["periodic"], settings["symmetries"]) == (["x"], ["shift"])
    settings = fit(drifting()[..., :40]).settings
    assert (settings["periodic"], settings["symmetries"]) == ([], [])


def slope(u, axis=1):
    return (np.roll(u, -1, axis) - np.roll(u, 1, axis)) / 2


@pytest.mark.parametrize(
    ("term", "symmetries", "velocity"),
    [
        (lambda u: slope(u) ** 2, ["shift", "mirror"], None),
        (lambda u: u * slope(u), ["shift", "mirror"], ["u"]),
        (lambda u: slope(u) ** 2 + 0.002 * slope(u), ["shift"], None),
        (lambda u: u * slope(u) + u * u / 50, ["shift"], None),
    ],
)
def test_a_mirror_and_its_velocity_are_found_only_where_they_hold(term, symmetries, velocity):
    runs = [smooth(30)]
    for _ in range(7):
        runs.append(runs[-1] + 0.1 * term(runs[-1]) + 0.5 * slope(slope(runs[-1])))
    settings = fit(np.stack(runs, axis=1), periodic=True).settings
    assert (settings["symmetries"], settings.get("velocity")) == (symmetries, velocity)


@pytest.mark.parametrize(("along_y", "turns"), [(1, ["mirror", "swap"]), (0.9, ["mirror"])])
def test_axes_are_swapped_only_if_the_law_treats_them_alike(along_y, turns):
    runs = [np.random.default_rng(0).normal(size=(20, 12, 12))]
    for _ in range(5):
        u = runs[-1]
        runs.append(u + 0.2 * (slope(slope(u)) + along_y * slope(slope(u, 2), 2)))
    assert fit(np.stack(runs, axis=1), periodic=True).settings["symmetries"] == ["shift", *turns]


def test_a_source_at_one_place_rules_out_the_shift():
    source = np.sin(np.arange(64) * np.pi / 32) * np.arange(8)[:, None]
    settings = fit(smooth(30)[:, None] * 0.9 ** np.arange(8)[:, None] + source).settings
    assert (settings["symmetries"], settings["coordinates"]) == ([], "all")


def test_a_state_that_one_frame_hides_is_read_from_several():
    phase = 0.5 * np.arange(12)[:, None] + RNG.uniform(0, 6.28, (30, 1, 1))
    assert fit(smooth(30)[:, None] * np.sin(phase)).settings["frames_read"] == 2
    assert fit(drifting()).settings["frames_read"] == 1


def test_a_wide_positive_channel_is_read_as_a_logarithm():
    fields = {"density": np.exp(2 * drifting()), "speed": drifting(), "level": 9 + drifting()}
    assert fit(fields).settings["log_channels"] == ["density"]


def test_the_stencil_reaches_as_far_as_features_travel():
    slow, fast = (fit(drifting(cells=n), patch=1).settings["dilations"] for n in (1, 4))
    assert sum(slow) < 12 <= sum(fast)
    assert dilations_for(0) == (1, 1, 1, 1)


def test_the_stencil_is_widened_where_a_long_step_spreads_the_field(monkeypatch):
    """Chaos with frames a unit of time apart, in which features move less than a point."""
    monkeypatch.setattr(selection, "FEWEST_TO_WIDEN", 1)
    monkeypatch.setattr(selection, "TRIAL_PER_ROOT", 50)
    settings = {"width": 32, "floor": "none", "frames_read": 1}
    assert sum(fit(ks.dapper(10, 20, seed=0), **settings).settings["dilations"]) >= 8


def test_a_linear_law_is_learnt_exactly_before_any_step():
    model = fit(drifting())
    assert model.config.reference.kind == "linear"
    later = model.rollout(drifting(3)[:, :4, :, None], 4)
    np.testing.assert_allclose(later.detach()[..., 0], drifting(3)[:, 4:], atol=0.01)


def test_on_a_random_walk_training_cannot_lose_to_persistence():
    walk = 9 + RNG.normal(size=(30, 8, 32)).cumsum(axis=1)
    with pytest.warns(orthosolver.OrthoSolverWarning, match="persistence.* alone"):
        model = fit(walk, steps=20, lr=0.05)
    scores = model.scores["validation"]
    assert scores["rel_l2"] == pytest.approx(scores["persistence_rel_l2"], rel=1e-4)


def test_on_seasons_and_noise_the_forecast_is_the_season():
    dates = xr.date_range("1980-01-01", periods=360, freq="MS")
    season = 280 + 5 * np.sin(2 * np.pi * dates.day_of_year.values / 365.25)[:, None] * smooth(
        1, 16
    )
    record = xr.DataArray(season + RNG.normal(size=season.shape), {"time": dates}, ("time", "x"))
    later = fit(record.rename("t")).rollout(record.rename("t")[:300], 12)
    assert np.sqrt(np.mean((later.values - season[300:312]) ** 2)) < 0.3  # the noise is 1
