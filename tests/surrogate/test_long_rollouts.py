"""Blow-ups, and the scores of a rollout of any length."""

import json

import numpy as np
import pytest
import torch
import xarray

import orthosolver
from orthosolver import OrthoSolverError, OrthoSolverWarning
from orthosolver.cli import main
from orthosolver.evaluation.long_run import LongRun
from orthosolver.evaluation.scores import require_some, score_rollouts
from orthosolver.evaluation.summary import headline
from orthosolver.report.results import Scores
from orthosolver.report.verdicts import clearly_better
from orthosolver.surrogate.guards import Limits
from orthosolver.surrogate.scoring import Cases
from tests.helpers import forecaster


def drifting():
    """It adds 1 a frame. Its training range is -9 to 11, and so its limits are -19 and 21."""
    model = forecaster(channels=1).eval().requires_grad_(False)
    model.surrogate.network.project[2].weight.zero_()
    model.surrogate.network.project[2].bias.fill_(2)
    return model


def level_runs(levels, frames):
    ripple = 0.1 * np.sin(np.arange(8) * np.pi / 4).reshape(8, 1)
    return (np.reshape(levels, (-1, 1, 1, 1)) + np.zeros((frames, 1, 1)) + ripple).astype("f4")


def test_a_rollout_that_leaves_the_range_is_flagged_with_its_frame(recwarn):
    model, history = drifting(), level_runs([-5.5, 10.5], 2)
    model.rollout(history, 10)
    assert not recwarn
    with pytest.warns(OrthoSolverWarning, match=r"1 of 2 .* trajectory 1 at frame 11\."):
        frames = model.rollout(history, 12)
    assert frames[1, -1].mean() == pytest.approx(22.5, rel=1e-4)
    labelled = xarray.DataArray(history[..., 0], dims=["sample", "time", "x"])
    with pytest.warns(
        OrthoSolverWarning, match="trajectory 0 at frame 28, trajectory 1 at frame 12"
    ):
        model.rollout(labelled, 30, every=2)


def test_limits_see_nan_a_vanishing_logarithm_and_no_mask():
    model, history = forecaster(channels=1, log_channels=("u",)), torch.ones(4, 1, 8, 1)
    data = model.config.data.bare(low=(1,), high=(4,))
    model.surrogate.configure(data=data)
    history[3, :, 0] = torch.nan
    frames = history.repeat(1, 3, 1, 1)
    frames[0, 1, 2], frames[1, 2, 2], frames[2, 0, 2] = torch.nan, 0.4, 0.6
    assert Limits(model.surrogate, history).first_outside(frames).tolist() == [2, 3, 0, 0]


def test_the_commands_flag_a_blow_up_and_go_on(project, capsys):
    drifting().save("model.safetensors")
    np.save("runs.npy", level_runs([-5.5, 10.5], 15))
    given = ["model.safetensors", "runs.npy", "--axes", "sample,time,x,channel", "--steps", "12"]
    main(["predict", *given, "--out", "later.nc"])
    assert "trajectory 1 at frame 11" in capsys.readouterr().err
    assert xarray.load_dataset("later.nc").u.shape == (2, 12, 8)
    main(["evaluate", *given, "--json"])
    printed = capsys.readouterr()
    scores = json.loads(printed.out)
    assert (scores["trajectories"], scores["runaways"], scores["runaway_frames"]) == (
        2,
        1,
        {"1": 11},
    )
    assert scores["rel_l2_by_frame"]["12"] == pytest.approx((12 / 5.5 + 12 / 10.5) / 2, rel=1e-3)
    assert (scores["mean_drift"]["u"], scores["true_mean_drift"]["u"]) == pytest.approx(
        (12, 0), abs=1e-3
    )
    assert "1 of 2 rollouts blew up" in printed.err


@pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
def test_a_blow_up_counts_with_its_own_error():
    miss = np.sqrt(np.mean(np.arange(1, 13) ** 2))
    scores = orthosolver.evaluate(drifting(), level_runs([10.5], 15), steps=12)
    assert (scores["rel_l2"], scores["runaways"]) == (pytest.approx(miss / 10.5, rel=1e-3), 1)
    scores = orthosolver.evaluate(drifting(), level_runs([-5.5, 10.5], 15), steps=12)
    assert scores["rel_l2"] == pytest.approx((miss / 5.5 + miss / 10.5) / 2, rel=1e-3)
    with pytest.raises(OrthoSolverError, match="has 15 frames, but the model needs 16"):
        orthosolver.evaluate(drifting(), level_runs([1], 15), steps=13)
    with pytest.raises(OrthoSolverError, match="steps: must be between"):
        orthosolver.evaluate(drifting(), level_runs([1], 15), steps=0)


def test_a_blow_up_is_counted_and_never_becomes_a_score():
    frames = torch.ones(2, 3, 8, 1)
    blown = 1.5 * frames
    blown[1, 2, 0] = torch.nan
    scores = score_rollouts(lambda *_: blown, [(frames, frames, {})], drifting().surrogate)
    assert (scores["by_trajectory"], scores["runaways"]) == ([0.5, None], {1: 3})
    assert scores["by_frame"] == pytest.approx([0.5, 0.5, None])
    skill = scores["skill"]
    assert [skill["skill_climatology"], skill["anomaly_rel_l2"], *scores["by_channel"]] == [
        None
    ] * 3
    assert set(headline(scores["by_trajectory"]).values()) == {None}
    json.dumps(scores, allow_nan=False)
    lost = score_rollouts(
        lambda *_: blown[1:], [(frames[1:], frames[1:], {})], drifting().surrogate
    )
    with pytest.raises(OrthoSolverError, match=r"fno: 1 of 1 .*trajectory 0 at frame 3"):
        require_some(lost, "fno")


def test_a_model_with_a_blow_up_ranks_below_one_with_none():
    steady, sharp = (Scores([{"by_trajectory": each}]) for each in ([1, 1, 1], [0.1, None, 0.3]))
    assert (sharp.rel_l2, sharp.worst, sharp.blow_ups) == (np.inf, np.inf, 1)
    assert clearly_better(steady, sharp)
    assert not clearly_better(sharp, steady)


def test_long_run_statistics_of_a_wave_that_slips_and_shrinks():
    x, slip = torch.arange(8) * torch.pi / 4, 0.25 * torch.arange(1, 7).view(6, 1)
    truth = (2 * torch.sin(2 * x + 0.3)).expand(1, 6, 8)[..., None]
    predicted = (1 + torch.sin(2 * x + 0.3 + slip))[None, ..., None]
    long_run = LongRun(drifting().surrogate)
    for _ in range(2):
        long_run.add(predicted, Cases(truth, truth, {}))
    found = long_run.result()
    assert [*found["correlation_by_frame"].values()] == pytest.approx(
        slip.cos().flatten(), abs=1e-4
    )
    assert found["correlated_frames"] == 2
    assert found["spectrum"]["u"]["truth"] == pytest.approx([0, 0, 2, 0, 0], abs=1e-6)
    assert found["spectrum_error"]["u"] == pytest.approx(0.75, abs=1e-6)
    assert found["mean_drift"]["u"] == pytest.approx(1)
    shares = found["distribution"]["u"]
    expected, _ = np.histogram(truth[:, 3:], [-np.inf, *shares["edges"], np.inf])
    assert shares["truth"] == pytest.approx(expected / expected.sum())
    assert found["distribution_error"]["u"] >= 0.5  # it is never negative, and the truth is by half
