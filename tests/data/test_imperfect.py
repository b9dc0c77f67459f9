"""Records with gaps and with noise."""

import warnings

import numpy as np
import pytest
import xarray as xr
from scipy.ndimage import gaussian_filter

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.config.schema import Reading
from orthosolver.data.io.memory import open_source
from orthosolver.data.metadata.restorer import windows_over
from orthosolver.data.windows import length_of
from orthosolver.training.auto import refitting
from tests.assimilation.test_following import waves

pytestmark = pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")

QUICK = {"steps": 2, "frames_read": 1, "width": 8, "periodic": True, "verbose": False}
RUNS, NEW = (waves(n, 24, seed, speed=0.7)[..., None] for n, seed in ((12, 0), (4, 1)))


def clouded(values, seed=0):
    field = gaussian_filter(np.random.default_rng(seed).normal(size=values.shape), (0, 1, 2, 0))
    return np.where(field < np.quantile(field, 0.3), np.nan, values)


def noisy(values, deviation=0.2):
    return np.random.default_rng(0).normal(values, deviation)


def miss(found, truth):
    return np.sqrt(np.mean((np.asarray(found) - truth) ** 2))


@pytest.fixture(scope="module")
def gappy():
    record = clouded(RUNS)
    record[:, 15] = np.nan
    return orthosolver.fit(record, **QUICK)


@pytest.mark.parametrize(("frames", "window"), [(1, 12), (12, 12), (13, 12), (100, 12), (9, 2)])
def test_the_windows_answer_for_each_frame_once(frames, window):
    answered = [n for read, kept in windows_over(frames, window) for n in range(frames)[read][kept]]
    assert answered == [*range(frames)]


def test_gaps_are_filled_with_an_interval_and_what_was_recorded_stays(gappy):
    record = clouded(NEW, 1)
    record[:, 7] = np.nan
    gaps, (frames, low, high) = np.isnan(record), (each.numpy() for each in gappy.fill(record))
    assert miss(frames[gaps], NEW[gaps]) < 0.03
    np.testing.assert_allclose(frames[~gaps], NEW[~gaps], atol=1e-6)
    assert ((low <= NEW) & (high >= NEW))[gaps].mean() > 0.7
    assert (high - low)[gaps].mean() < 0.2
    labelled = xr.DataArray(record[0, ..., 0].T, dims=("x", "time"), name="u")
    np.testing.assert_allclose(gappy.fill(labelled).frames.T, frames[0, ..., 0], atol=1e-5)


def test_a_history_may_have_gaps_and_a_score_counts_only_what_was_recorded(gappy, tmp_path):
    gappy.save(tmp_path / "model.safetensors")
    model, record = orthosolver.load(tmp_path / "model.safetensors"), clouded(NEW[:, :20], 1)
    frames = model.rollout(record[:, :10], 10).numpy()
    assert miss(frames, NEW[:, 10:20]) < 0.1
    missed, size = (
        np.sqrt(np.nansum(e**2, (1, 2, 3))) for e in (frames - record[:, 10:], record[:, 10:])
    )
    assert orthosolver.evaluate(model, record)["rel_l2"] == pytest.approx(
        (missed / size).mean(), 1e-3
    )
    assert 0 < gappy.scores["validation"]["rel_l2"] < 0.1


def test_a_mask_stays_one_beside_gaps_and_the_model_knows_what_it_trained_on():
    record = clouded(RUNS)
    record[:, :, :3] = np.nan
    model = orthosolver.fit(record, **QUICK)
    np.testing.assert_array_equal(
        model.fill(record).frames.isnan().any(dim=1)[0, :, 0], np.arange(32) < 3
    )
    assert orthosolver.evaluate(model, record[:2])["trained_on"] == 4


def test_a_run_that_blows_up_is_no_gap():
    runs = RUNS.copy()
    for frame in range(18, 24):
        runs[3, frame, : 4 * (frame - 17)] = np.nan
    with pytest.raises(OrthoSolverError, match="trajectory 3, frame 18 has NaN"):
        orthosolver.fit(runs, **QUICK)


def test_a_missing_frame_does_not_end_a_padded_run():
    runs = RUNS.copy()
    runs[0, [12, 22, 23]] = np.nan
    with open_source(runs, Reading()) as file:
        assert length_of(file, 0) == 22


def test_noise_is_taken_out_of_the_training_data_and_of_a_history():
    with pytest.warns(UserWarning, match=r"has noise of 0\.(19|2|21) in"):
        model = orthosolver.fit(noisy(RUNS), **QUICK)
    plain = orthosolver.fit(noisy(RUNS), noise=0, **QUICK)
    ours, theirs = (miss(m.rollout(noisy(NEW)[:, :10], 5), NEW[:, 10:15]) for m in (model, plain))
    assert ours < min(0.05, 0.7 * theirs)
    assert miss(model.rollout(NEW[:, :10], 5), NEW[:, 10:15]) < 0.04
    assert miss(model.fill(noisy(NEW)).frames, NEW) < 0.05


def test_frames_unlike_the_record_lose_no_signal_with_their_noise():
    model = orthosolver.fit(noisy(RUNS, 0.1), noise=0.1, **QUICK)
    finer = np.tile(NEW[:, :, ::8], (1, 1, 8, 1)) + NEW[:, ::-1]
    assert miss(model.fill(noisy(finer, 0.1)).frames, finer) < 0.11


def smoothing(*grid, growth=0.0):
    """From states of white noise, which a diffusion has not yet smoothed."""
    frames, axes = [np.random.default_rng(0).normal(size=(12, *grid))], range(1, 1 + len(grid))
    for _ in range(5):
        u = frames[-1]
        around = np.mean([np.roll(u, n, axis) for n in (-1, 1) for axis in axes], axis=0)
        frames.append(0.6 * u + 0.4 * around + growth * (u - u**3))
    return np.stack(frames, axis=1)[..., None]


@pytest.mark.parametrize(
    "runs",
    [RUNS, RUNS + noisy(0 * RUNS).cumsum(axis=1), smoothing(32), smoothing(12, 16, growth=0.05)],
    ids=["smooth", "walk", "rough", "rough in 2D"],
)
def test_what_is_part_of_the_state_is_not_taken_for_noise(runs):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*has noise")
        model = orthosolver.fit(runs, **QUICK)
    with pytest.raises(OrthoSolverError, match="needs a model whose training data had gaps"):
        model.fill(runs)


def test_a_refit_trains_on_what_the_first_model_filtered(monkeypatch):
    monkeypatch.setattr(refitting, "FEWEST_STEPS", 1)
    monkeypatch.setattr(refitting, "TURNS", 1)
    revise, misses = refitting._revise, []

    def noting(model, prepared, folder):
        revise(model, prepared, folder)
        scales = model.config.data.statistics
        for each in (prepared, folder):
            stored = np.load(each / "train.npy") * scales.std + scales.mean
            misses.append(miss(stored, RUNS.reshape(-1, 32, 1)[: len(stored)]))

    monkeypatch.setattr(refitting, "_revise", noting)
    monkeypatch.setattr("orthosolver.training.auto.selection.MARGIN", -1e3)
    orthosolver.fit(noisy(RUNS), **QUICK)
    assert misses[1] < 0.95 * misses[0]
