"""Training on masks, whole runs, forcings, dates, large offsets and awkward grids."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from orthosolver import OrthoSolverError, OrthoSolverWarning
from orthosolver.cli.export import export
from orthosolver.data import scan
from orthosolver.data.prepared import read_metadata
from orthosolver.evaluation.summary import summarize_file
from orthosolver.nn.geometry import Grid
from orthosolver.nn.patches import from_patches, patch_shape, to_patches
from orthosolver.training.batches import Batches
from orthosolver.transforms.symmetry import Augmentation, warn_of_unknown_vectors
from orthosolver.utils.paths import prepared_folder
from tests.helpers import training_of, waves
from tests.meaningful import WHOLE, maps, noise, predicted, prepare, split, trained
from tests.stages import run_stages

pytestmark = pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
RUNS = ("run", "time", "x")
LAND = np.arange(32) // 8 == 1
LINEAR = {"baselines": ["dmd"], "train.input_noise": 0}


def runs(values, **others):
    return xr.Dataset({"u": (RUNS, values), **others})


def travelling(**sizes):
    return waves(**sizes)[..., 0].astype(float)


@pytest.mark.parametrize(
    ("mark", "entry"),
    [
        (np.nan, {}),
        (-9999, {}),
        (-999.9, {"fill_value": -999.9}),
        (7, {"mask": "land"}),
        (7, {"mask": "not sea"}),
    ],
)
def test_masked_points_are_left_out_of_the_scales(project, mark, entry):
    values = travelling()
    dataset = runs(np.where(LAND, mark, values).astype("f4"), land=("x", LAND), sea=("x", ~LAND))
    with pytest.warns(OrthoSolverWarning, match="8 of 32 points are missing"):
        _, data = prepare(project, dataset, entry)
    sea = values[: data.trajectories["train"], :4, ~LAND]
    assert_allclose([*data.statistics.mean, *data.statistics.std], [sea.mean(), sea.std()])
    assert data.mask == "fixed"
    assert_array_equal(maps().mask[:, 0], LAND)


def test_nan_that_spreads_to_the_end_is_refused_by_its_place(project):
    values = travelling(count=1, frames=40)
    values[0, 32:, 5], values[0, 36:, 5:] = np.nan, np.nan
    dataset = runs(values).assign_coords(x=np.arange(32) / 10)
    with pytest.raises(OrthoSolverError, match=r"frame 32 has NaN .* at x = 0\.5 is missing"):
        prepare(project, dataset, WHOLE | {"split": "time", "gap": 0})


@pytest.mark.parametrize("name", ["orthosolver", "dmd"])
def test_a_model_puts_its_mask_back_and_never_reads_under_it(project, name, tmp_path):
    values = travelling()
    path, model = trained(
        prepare(project, runs(np.where(LAND, np.nan, values)), None, LINEAR)[0], name
    )
    later = predicted(path, "mine.nc").u.values
    assert_array_equal(np.isnan(later), np.broadcast_to(LAND, later.shape))
    with pytest.warns(OrthoSolverWarning, match="points that the model masks"):
        assert_allclose(
            model.rollout(np.where(LAND, 99, values)[..., None], 2)[..., 0], later, 1e-5
        )
    with pytest.raises(OrthoSolverError, match="outside the model's mask"):
        model.rollout(np.where(np.roll(LAND, 1), np.nan, values)[..., None], 1)
    assert summarize_file(model.surrogate, tmp_path / "mine.nc")["rel_l2"] < (
        1e-3 if name == "dmd" else 1
    )


def test_each_run_may_have_its_own_obstacle(project):
    obstacles = np.stack([np.roll(LAND, shift) for shift in range(20)])[:, None]
    params, data = prepare(project, runs(np.where(obstacles, np.nan, travelling())))
    assert (data.mask, maps().mask) == ("varying", None)
    assert_array_equal(predicted(trained(params)[0], "mine.nc", steps=1).u.isnull(), obstacles)


def test_every_step_of_every_run_is_a_target_once_an_epoch(project, monkeypatch):
    monkeypatch.setattr(scan, "VALUES_PER_BLOCK", 3 * 8)
    lengths = [9, 3, 6, 12, 5, 7]
    values = np.full((6, 12, 8), np.nan)
    for run, length in enumerate(lengths):
        values[run, :length] = 100 * run + 1 + np.arange(length)[:, None]
    params, data = prepare(project, runs(values), WHOLE, {"train.input_noise": 0})
    model = trained(params)[1]
    steps = [100 * run + 1 + t for run in range(4) for t in range(1, lengths[run])]
    settings = replace(training_of(params, "mine", 1), batch_size=len(steps))
    drawn = model.surrogate.to_physical(
        Batches(split("train"), model.surrogate, settings, 0).draw(1)[0]
    )[..., 0, 0]
    assert sorted(drawn[:, -1].round().tolist()) == steps
    assert_allclose(drawn.diff(dim=1), 1, atol=1e-3)
    tested = split("test")[:][:, 2:, 0, 0] * data.statistics.std + data.statistics.mean
    assert set(tested.round().ravel()) == set(range(503, 508))


def test_a_forcing_is_read_at_the_frame_to_predict(project, tmp_path):
    push = noise(20, 6)
    values = 5 + push.cumsum(axis=1)[..., None] + np.zeros(8)
    dataset = runs(values, push=(RUNS[:2], push))
    params, _ = prepare(project, dataset, WHOLE | {"forcing": ["push"]}, LINEAR)
    path, model = trained(params, "dmd")
    later = model.rollout(values[:, :2, :, None], 4, {"push": push[:, 2:]})
    assert_allclose(later[..., 0], values[:, 2:], atol=1e-3)
    assert_allclose(predicted(path, "mine.nc", "--after", "1", steps=4).u, values[:, 2:], atol=1e-3)
    timed = dataset.assign_coords(time=np.arange(6) / 2)
    labelled = model.rollout(timed.u[:, :2], 4, {"push": timed.push})
    assert_allclose(labelled, values[:, 2:], atol=1e-3)
    with pytest.raises(SystemExit, match="has push for 1 steps after frame 4"):
        predicted(path, "mine.nc", "--after", "4")
    with pytest.raises(OrthoSolverError, match="a value for each step"):
        model.rollout(values[:, :2, :, None], 5, {"push": push[:, 2:]})
    assert "inputs.push (batch, 2)" in export(model.surrogate, tmp_path / "model.pt2", 2)


def seasonal(months=120):
    """On the globe, a cycle that the date alone decides."""
    times = xr.date_range("2001-01-01", periods=months, freq="MS")
    cycle = 280 + np.sin(2 * np.pi * (np.arange(months) + 0.5) / 12)[:, None, None] * noise(4, 8)
    along = {"time": times, "lat": [-60.0, -20, 20, 60], "lon": 45.0 * np.arange(8)}
    return xr.Dataset({"sst": (tuple(along), cycle, {"units": "K"})}, along)


def test_the_time_of_year_is_an_input_and_dates_carry_on(project):
    entry = {"windows": "all", "periodic": {"x": True}, "cycles": ["time_of_year"]}
    model = trained(prepare(project, seasonal(), entry, LINEAR)[0], "dmd")[1]
    truth = (
        seasonal(126).sst.assign_coords(lon=(45.0 * np.arange(8) + 180) % 360 - 180).sortby("lon")
    )
    with pytest.warns(OrthoSolverWarning, match="rotated"):
        miss = model.rollout(truth[:120], 6) - truth
    assert miss.shape == (6, 4, 8)
    assert abs(miss).max() < 1e-2


def test_skill_agrees_with_xarray(project, tmp_path):
    dataset = (seasonal() + 0.3 * noise(120, 4, 8)).where(noise(4, 8) < 1)
    params, data = prepare(project, dataset, WHOLE | {"split": "time", "gap": 0})
    model, sst = trained(params)[1], dataset.sst
    dataset.isel(time=slice(100, 104)).to_netcdf("four.nc")
    scores = summarize_file(model.surrogate, tmp_path / "four.nc")
    truth, ours = sst[102:104], model.rollout(sst[100:102], 2)
    usual = sst[: data.whole_frames].groupby("time.month").mean().sel(month=truth.time.dt.month)

    def mean(values):
        return values.weighted(np.cos(np.radians(sst.lat))).mean(("lat", "lon"))

    error, to_usual, to_last = (
        mean((each - truth) ** 2) for each in (ours, usual, sst[101].drop_vars("time"))
    )
    correlation = mean((ours - usual) * (truth - usual)) / np.sqrt(
        mean((ours - usual) ** 2) * to_usual
    )
    expected = {
        "skill_persistence": 1 - error.mean() / to_last.mean(),
        "skill_climatology": 1 - error.mean() / to_usual.mean(),
        "anomaly_rel_l2": np.sqrt(error.mean() / to_usual.mean()),
        "anomaly_correlation": correlation.mean(),
        "climatology_rel_l2": np.sqrt(((usual - truth) ** 2).sum() / (truth**2).sum()),
        "rmse": np.sqrt(((ours - truth) ** 2).mean(("lat", "lon"))).mean(),
    }
    for name, value in expected.items():
        assert scores[name] == pytest.approx(float(value), rel=1e-3, abs=1e-4), name
    assert scores["physical_rmse"]["sst"] == pytest.approx(float(np.sqrt(error.mean())), rel=1e-3)


def test_the_climatology_follows_the_day(project):
    hours = np.arange(0, 24 * 20, 3)
    values = 5 + np.cos(2 * np.pi * hours / 24)[None, :, None] * noise(8)
    stated = {"time_step": 3, "units": {"time": "hours since 2001-01-01"}, "calendar": "noleap"}
    _, data = prepare(project, runs(values), WHOLE | stated)
    assert (data.seasons, str(data.clock)) == (("day",), "3 hours")
    assert_allclose(maps().climatology[2, :, 0] * data.statistics.std, noise(8), atol=1e-5)


def test_a_small_signal_on_a_large_offset_is_followed(project, tmp_path):
    values = 1e5 + 1e-3 * travelling()
    path, model = trained(prepare(project, runs(values), None, LINEAR)[0], "dmd")
    assert_allclose(predicted(path, "mine.nc", "--after", "2").u, values[:, 3:], rtol=0, atol=1e-6)
    scores = summarize_file(model.surrogate, tmp_path / "mine.nc")
    assert 0 < scores["rel_l2"] < scores["persistence_rel_l2"] / 100


def test_a_repeated_end_point_is_left_out_and_put_back(project):
    values = travelling()
    dataset = runs(np.concatenate([values, values[..., :1]], -1)).assign_coords(x=np.arange(33) / 8)
    params, data = prepare(project, dataset, {"periodic": True}, LINEAR)
    path, model = trained(params, "dmd")
    assert data.grid == (32,)
    assert abs(predicted(path, "mine.nc", "--after", "2").u - dataset.u.values[:, 3:]).max() < 1e-3
    assert model.rollout(dataset.u.values[..., None], 1).shape == (20, 1, 33, 1)
    mirrored = np.cos(2 * np.pi * (np.arange(32) + 0.5) / 32) * (2 + noise(20, 5, 1))
    assert prepare(project, runs(mirrored), {"periodic": True})[1].grid == (32,)


@pytest.mark.parametrize("is_periodic", [True, False])
def test_a_side_of_prime_length_keeps_its_patches(project, is_periodic):
    patch = {"networks.orthosolver.patch": 8}
    model = trained(
        prepare(project, runs(travelling(grid=(37,))), {"periodic": is_periodic}, patch)[0]
    )[1]
    assert (model.surrogate.patch, patch_shape((37,), 8)) == ((8,), (1,))
    assert model.decompose(waves(grid=(37,))).contributions.shape[2:] == (37, 1)
    field, grid = torch.randn(2, 37, 34, 3), Grid((37, 34), (is_periodic,) * 2)
    patches = to_patches(field, (8, 8), grid)
    assert patches.shape == (2, 5, 5, 3 * 64)
    assert_allclose(from_patches(patches, (8, 8), grid), field, atol=1e-5)


def test_mirrors_and_swaps_turn_the_vectors_of_the_metadata(project):
    def fields(scalar):
        along_x, along_y = np.gradient(scalar, axis=(2, 3))
        return np.stack([scalar, along_x, along_y], axis=-1)

    values, axes = fields(noise(5, 4, 6, 6)), ("run", "time", "x", "y")
    dataset = xr.Dataset({name: (axes, values[..., n]) for n, name in enumerate("puv")})
    params, unknown = prepare(project, dataset)
    settings = replace(training_of(params, "mine", 2), symmetries=("mirror", "swap"))
    with pytest.warns(OrthoSolverWarning, match="mirror takes p, u, v as scalars"):
        warn_of_unknown_vectors(settings, unknown)
    stated = prepare(project, dataset, {"vectors": [["u", "v"]]})[1]
    named = prepare(project, dataset.rename(u="g_x", v="g_y"))[1]
    for seed, data in enumerate([stated, named] * 4):
        augmentation = Augmentation(settings, data)
        action = augmentation.drawn(np.random.default_rng(seed))
        turned = action.of(torch.tensor(values), augmentation.vectors)
        assert_allclose(turned, fields(turned[..., 0].numpy()))


def test_data_too_large_for_the_disk_is_refused_before_it_is_read(project, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100))
    monkeypatch.setattr(scan.values, "read_frames", None)
    with pytest.raises(OrthoSolverError, match=r"prepared.mine: needs .* of disk space"):
        prepare(project, runs(travelling()))


def test_damaged_prepared_data_is_refused(project):
    prepare(project, runs(travelling()))
    folder = prepared_folder("mine")
    content = (folder / "train.npy").read_bytes()
    (folder / "train.npy").write_bytes(content[:-512] + bytes(512))
    with pytest.raises(OrthoSolverError, match=r"train.npy: damaged.*checksum"):
        split("train")
    record = json.loads((folder / "description.json").read_text())
    changes = ({"grid": []}, {"channels": ["a", "b"]}, {"trajectories": {}}, {"frames_in": 1})
    for content in (b"\xff\xfe\x00", b"[]", *(json.dumps(record | c).encode() for c in changes)):
        (folder / "description.json").write_bytes(content)
        with pytest.raises(OrthoSolverError, match=r"description.json: damaged"):
            read_metadata(folder)


def test_every_stage_runs_with_a_mask_a_forcing_dates_and_padding(project):
    dataset = seasonal(30).interp(lon=10.0 * np.arange(17)).isel(lat=slice(None, None, -1))
    dataset = (
        (1e4 + 1e-2 * (dataset + noise(30, 4, 17)))
        .where(noise(4, 17) < 1)
        .assign(wind=("time", noise(30)))
    )
    entry = WHOLE | {"split": "time", "gap": 0, "forcing": ["wind"], "cycles": ["time_of_year"]}
    small = {"ablate": {"K": [], "drop": []}, "baselines": ["pod", "linear_filter", "transolver"]}
    small["networks.orthosolver.patch"] = 4
    params, data = prepare(project, dataset, entry, small)
    metrics, report = run_stages(params)
    assert (data.mask, data.doubles) == ("fixed", True)
    assert metrics["mine"]["climatology"].pop("anomaly_correlation") is None  # it has no anomaly
    assert all(np.isfinite(list(each.values())).all() for each in metrics["mine"].values())
    assert "nan" not in report.lower().split()
