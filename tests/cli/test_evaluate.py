import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import bootstrap

import orthosolver
from orthosolver.api.forecaster import Forecaster
from orthosolver.cli import main
from orthosolver.evaluation.intervals import interval_95
from orthosolver.surrogate.field import FieldSurrogate
from tests.helpers import forecaster, waves, write_groups

MODEL = "model.safetensors"


@pytest.fixture
def evaluate(project, capsys):
    """Score an untrained model of 8 points and 2 channels, with 3 frames in and 2 out."""

    def command(values, *flags, periodic=(True,), **data):
        config = forecaster(periodic=periodic).config
        model = Forecaster(FieldSurrogate(replace(config, data=replace(config.data, **data))))
        model.save(Path(MODEL))
        write_groups("my données.h5", values)
        main(["evaluate", MODEL, "my données.h5", *flags, "--same-domain"])
        return capsys.readouterr().out

    return command


@pytest.mark.parametrize("grid", [(8,), (24,), (16, 8)])
def test_every_trajectory_is_scored_on_the_models_grid_and_frames(evaluate, grid):
    values = waves(count=7, frames=11, grid=grid, channels=2)
    shape = {"periodic": (True,) * len(grid), "first_frame": 1, "time_stride": 2}
    metrics = json.loads(evaluate(values, "--json", **shape))

    used = torch.tensor(values[:, 1:10:2, :: grid[0] // 8])
    miss = orthosolver.load(MODEL).rollout(used[:, :3], 2).detach() - used[:, 3:]
    errors = miss.flatten(1).norm(dim=1) / used[:, 3:].flatten(1).norm(dim=1)
    assert metrics["trajectories"] == 7
    assert metrics["rel_l2"] == pytest.approx(errors.mean().item(), rel=1e-4)
    assert metrics["rel_l2_worst"] == pytest.approx(errors.max().item(), rel=1e-4)
    low, high = metrics["rel_l2_interval"]
    assert errors.min() < low < metrics["rel_l2"] < high < errors.max()
    assert 0 < metrics["mode_correlation"] < 1


def test_the_stride_of_training_serves_a_grid_that_it_does_not_divide(evaluate):
    metrics = json.loads(evaluate(waves(grid=(15,), channels=2), "--json", strides=(2,)))
    assert metrics["trajectories"] == 20


def test_plain_output_and_a_single_trajectory(evaluate):
    lines = dict(line.split(maxsplit=1) for line in evaluate(waves(1, channels=2)).splitlines())
    assert (lines["trajectories"], lines["rel_l2_interval"]) == ("1", "n/a")
    assert lines["rel_l2"] == lines["rel_l2_worst"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (waves(), "is 1D with the channels u; the model takes 1D with u, v"),
        (waves(grid=(8, 8), channels=2), "is 2D with"),
        (waves(grid=(12,), channels=2), r"no stride takes its grid \(12,\) to the model's \(8,\)"),
        (waves(grid=(4,), channels=2), "no stride takes its grid"),
        (waves(frames=4, channels=2), "has 4 frames, but the model needs 5"),
        (waves(channels=2) * [1, np.nan], "trajectory 0, frame 0 has NaN or infinite values in v"),
    ],
)
def test_a_file_that_does_not_fit_is_one_line(evaluate, values, message):
    with pytest.raises(SystemExit, match=f"^error: my données.h5: {message}"):
        evaluate(values)


def test_the_interval_agrees_with_scipys_bootstrap():
    errors = np.random.default_rng(1).lognormal(size=100)
    expected = bootstrap([errors], np.mean, method="percentile", rng=0).confidence_interval
    assert interval_95(errors.tolist()) == pytest.approx(tuple(expected), rel=0.015)
