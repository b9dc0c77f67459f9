"""The history and the patch follow the signal, and not its noise."""

import numpy as np
import pytest
import xarray as xr

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.training.auto.diagnostics import Diagnostics
from orthosolver.training.samples import noise_in
from tests.flows import bend, burgers, error, noisy, prepared_from, simulated, swells, swinging
from tests.helpers import waves

pytestmark = pytest.mark.filterwarnings("ignore:.*did not clearly beat")
SMALL = {"steps": 1, "width": 8, "verbose": False}
FINE = simulated(swells(8, 512), lambda u: np.roll(u, 2, 1), 12)


@pytest.mark.parametrize("share", [0.001, 0.05])
def test_the_noise_is_measured(tmp_path, share):
    (found,) = noise_in(prepared_from(noisy(FINE, share), tmp_path))
    assert found == pytest.approx(share * FINE.std(), rel=0.05)


def test_a_front_and_a_rough_field_are_no_noise(tmp_path):
    assert noise_in(prepared_from(np.sign(FINE), tmp_path / "fronts"))[0] < 1e-6
    assert noise_in(prepared_from(noisy(FINE, 100), tmp_path / "rough")) == (0,)


def test_noise_leaves_the_patch_and_the_batch_as_they_are():
    chosen = (orthosolver.fit(noisy(FINE, n), frames_read=1, **SMALL).settings for n in (0, 0.05))
    assert [(each["patch"], each["batch_size"]) for each in chosen] == [(16, 16)] * 2


@pytest.mark.parametrize(
    ("values", "histories"),
    [
        (simulated(swells(30), burgers, 20), [1]),
        (simulated(swells(30), lambda u: u + 0.1 * (bend(u) + u - u**3 + swells(1) / 9), 20), [1]),
        (swinging(30, 20), [2, 3]),
        (noisy(swinging(30, 20, push=0), 0.2), [1, 3, 6]),
    ],
)
def test_earlier_frames_get_a_trial_only_where_one_leaves_the_next_open(
    tmp_path, values, histories
):
    assert Diagnostics(prepared_from(values, tmp_path)).histories(()) == histories


def test_a_wave_that_starts_at_rest_is_forecast_from_its_initial_state(tmp_path):
    orthosolver.fit(swinging(30, 20, push=0), **SMALL).save(tmp_path / "model")
    model, new = orthosolver.load(tmp_path / "model"), swinging(3, 20, push=0, seed=5)
    assert model.config.encoding.frames_read == 2
    assert error(model.rollout(new[:, :1], 19), new[:, 1:]) < 0.01
    labelled = xr.DataArray(new[:, :1, :, 0], dims=("sample", "time", "x"))
    assert error(model.rollout(labelled, 19), new[:, 1:, :, 0]) < 0.01


def test_one_frame_is_refused_where_nothing_can_be_made_of_it():
    walk = swells(30)[:, None] * np.arange(-10, 10)[:, None] + 100 * swells(30, seed=1)[:, None]
    model = orthosolver.fit(walk[..., None], frames_read=2, **SMALL | {"floor": "none", "lr": 0.5})
    with pytest.raises(OrthoSolverError, match="time of at least 2"):
        model.rollout(walk[:, :1, :, None], 1)


@pytest.mark.parametrize(("spikes", "headroom"), [(1, 1), (400, 4)])
def test_rare_peaks_ask_for_headroom_and_one_outlier_does_not(spikes, headroom):
    values = waves(40, 10, (128,))
    values.flat[np.random.default_rng(0).choice(values.size // 2, spikes)] = 40
    model = orthosolver.fit(values, steps=1, width=4, frames_read=1, floor="none", verbose=False)
    assert model.config.encoding.headroom == headroom
