"""Calibrated intervals, and ensembles."""

import copy

import numpy as np
import pytest
import torch
import xarray
from scipy.stats import norm, spearmanr

import orthosolver
from orthosolver import Ensemble, OrthoSolverError, OrthoSolverWarning
from orthosolver.cli import main
from orthosolver.datasets.simulators.run import simulate
from orthosolver.evaluation.scores import coverage
from orthosolver.surrogate.scoring import Cases
from tests.helpers import forecaster, read_all, waves
from tests.rounding import assert_same

SMALL = {"width": 8, "steps": 2, "verbose": False, "frames_in": 1, "frames_out": 4}


def walks(seed, count=60, frames=13):
    """No forecast beats persistence, whose error at frame n is normal with variance n."""
    steps = np.random.default_rng(seed).normal(size=(count, frames, 64, 1))
    return (steps.cumsum(axis=1) + 30 * steps[:, :1]).astype(np.float32)


@pytest.fixture(scope="module")
def walker():
    with pytest.warns(OrthoSolverWarning, match="did not clearly beat"):
        return orthosolver.fit(
            walks(0), floor="persistence", validation=0.4, periodic=False, **SMALL
        )


@pytest.mark.parametrize("level", [0.5, 0.75, 0.9])
def test_fit_gives_a_random_walk_its_true_interval(walker, level):
    """Its windows have 4 frames, so it joined them to calibrate more, and extrapolates the rest."""
    with pytest.warns(OrthoSolverWarning, match="calibrated on 12 frames"):
        frames, low, high = walker.rollout(walks(1)[:, :1], 16, interval=level)
    true = norm.ppf((1 + level) / 2) * np.sqrt(np.arange(1, 17))
    halves = (high - low).mean(dim=(2, 3)) / 2  # a few runs are outside the range, and get more
    np.testing.assert_allclose(halves.median(dim=0).values, true, rtol=0.15)
    assert_same(frames, walker.rollout(walks(1)[:, :1], 16))


def test_the_intervals_of_a_trained_model_cover_and_rank_its_errors(tmp_path):
    model = orthosolver.load("burgers")
    simulate(
        "burgers",
        tmp_path / "new.h5",
        trajectories=48,
        frames=15,
        seed=7,
        device=torch.device("cpu"),
    )
    runs = read_all(tmp_path / "new.h5")
    orthosolver.calibrate(model, runs[:24], steps=5)
    truth = torch.tensor(runs[24:, 10:])
    with torch.no_grad():
        frames, low, high = model.rollout(runs[24:, :10], 5, interval=0.9)
    assert model.surrogate.calibration.kind == "disagreement"
    assert 0.82 < ((low <= truth) & (truth <= high)).double().mean() < 0.96
    widths, errors = (each[:, 0].flatten(1).norm(dim=1) for each in (high - low, frames - truth))
    assert spearmanr(widths, errors)[0] > 0.8


def test_every_way_to_ask_gives_the_same_interval(project, walker):
    history = walks(1, count=3)[:, :2]
    walker.save("model.safetensors")
    expected = walker.rollout(history, 4, interval=0.9)
    labelled = xarray.DataArray(history[..., 0], dims=["sample", "time", "x"], name="u")
    labelled.to_netcdf("runs.nc")
    thinned = orthosolver.load("model.safetensors").rollout(labelled, 4, every=2, interval=0.9)
    command = ["predict", "model.safetensors", "runs.nc", "--steps", "4", "--out", "later.nc"]
    for layout in ([], ["--as-source"]):
        main([*command, "--interval", "0.9", *layout])
        written = xarray.load_dataset("later.nc")
        for name, wanted, own in zip(["u", "u_low", "u_high"], expected, thinned, strict=True):
            np.testing.assert_allclose(written[name], wanted.detach()[..., 0], atol=1e-4)
            np.testing.assert_allclose(own, written[name][:, 1::2], atol=1e-4)


def test_an_interval_is_refused_without_a_calibration_that_holds(walker):
    with pytest.raises(OrthoSolverError, match="has not been calibrated"):
        forecaster().rollout(torch.ones(1, 2, 8, 2), 1, interval=0.9)
    with pytest.raises(OrthoSolverError, match=r"from 0\.5 to 0\.99, not 90"):
        walker.rollout(walks(1), 1, interval=90)
    tuned = copy.deepcopy(walker)
    tuned.surrogate.network.lift.weight.data *= 1.01
    with pytest.raises(OrthoSolverError, match="changed after its calibration"):
        tuned.rollout(walks(1), 1, interval=0.9)


def test_an_ensemble_is_the_mean_of_its_members_with_an_interval_of_its_own(project):
    members, runs = [forecaster(channels=1).eval() for _ in range(3)], torch.randn(40, 5, 8, 1)
    ensemble, history = Ensemble(members), runs[:, :3]
    mean = torch.stack([each.rollout(history, 2) for each in members]).mean(dim=0)
    assert_same(ensemble.rollout(history, 2), mean)
    orthosolver.calibrate(ensemble, runs.numpy())
    _, low, high = ensemble.rollout(history, 2, interval=0.8)
    inside = (low <= runs[:, 3:]) & (runs[:, 3:] <= high)
    assert inside.double().mean() == pytest.approx(0.8, abs=0.01)

    for name, each in zip("abc", members, strict=True):
        each.save(f"{name}.safetensors")
    np.save("runs.npy", runs)
    flags = (
        "--ensemble b.safetensors c.safetensors --axes sample,time,x,channel --after 2 --steps 2"
    )
    flags += " --interval 0.8 --calibrate runs.npy --out later.nc"
    main(["predict", "a.safetensors", "runs.npy", *flags.split()])
    np.testing.assert_allclose(
        xarray.load_dataset("later.nc").u_low, low.detach()[..., 0], atol=1e-4
    )
    with pytest.raises(OrthoSolverError, match=r"model 2 .* for the channels"):
        Ensemble([members[0], forecaster(channels=2)])


@pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
@torch.no_grad()
def test_the_reported_coverage_counts_the_true_values_inside_the_interval():
    values = torch.from_numpy(waves())
    model = orthosolver.fit(values, steps=6, width=4, frames_in=2, frames_out=3, floor="none")
    history, truth = values[:, :2], values[:, 2:] + 0.3 * torch.randn(20, 3, 32, 1)
    _, low, high = model.rollout(history, 3, interval=0.9)
    inside = ((low <= truth) & (truth <= high)).double().mean(dim=(0, 2, 3))
    batches = [Cases(history[part], truth[part], {}) for part in (slice(7), slice(7, None))]
    assert coverage(model.surrogate, batches)["by_frame"] == pytest.approx(
        inside.tolist(), abs=2e-3
    )
