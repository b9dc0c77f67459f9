"""Two long waves that travel round a ring, followed from a few sensors."""

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from scipy.ndimage import gaussian_filter1d

import orthosolver
from orthosolver import OrthoSolverError, OrthoSolverWarning
from orthosolver.cli import main
from orthosolver.surrogate.scoring import Cases
from orthosolver.training.prior import _steps
from tests.helpers import ROOT

pytestmark = pytest.mark.filterwarnings("ignore:.*training did not clearly beat")

X, AT, NOISE = np.arange(32), np.array([2.5, 11, 23]), 0.1
DAYS = pd.date_range("2020-01-01", periods=60)
QUICK = {"steps": 2, "frames_read": 1, "periodic": True, "verbose": False}


def waves(runs, frames=20, seed=0, x=X, speed=1):
    """(run, time, x)."""
    sizes = np.random.default_rng(seed).normal(size=(runs, 1, 1, 2, 2)) @ [1, 1j]
    places = x - np.reshape(speed, (-1, 1, 1)) * np.arange(frames)[:, None]
    return (sizes * np.exp(2j * np.pi / 32 * places[..., None] * [1, 2])).real.sum(axis=-1)


def labelled(runs):
    coordinates = {"time": DAYS[: runs.shape[1]], "x": 10 + 0.5 * X}
    return xr.DataArray(runs, coordinates, ("sample", "time", "x"), "u", {"units": "m"})


@pytest.fixture(scope="module")
def field():
    return orthosolver.fit(labelled(waves(40)), width=8, **QUICK)


@pytest.fixture(scope="module")
def compact():
    return orthosolver.fit(labelled(waves(40)), model="compact", K=4, width=8, **QUICK)


@pytest.fixture(params=["field", "compact"])
def model(request):
    return request.getfixturevalue(request.param)


TRUTH = waves(1, 60, seed=5)[0]
READINGS = np.random.default_rng(1).normal(waves(1, 60, seed=5, x=AT)[0], NOISE)


def miss(frames, truth=TRUTH, last=20):
    return np.sqrt(np.mean((np.asarray(frames).squeeze()[-last:] - truth[-last:]) ** 2))


def test_it_finds_the_field_from_no_initial_state_with_readings_missing(model):
    readings = np.where(np.random.default_rng(2).random(READINGS.shape) < 0.2, np.nan, READINGS)
    frames, low, high = model.assimilate(readings, AT, noise=NOISE)
    assert frames.shape == (60, 32, 1)
    assert miss(frames) < NOISE / 2
    assert ((low[..., 0].numpy() <= TRUTH) & (high[..., 0].numpy() >= TRUTH)).mean() > 0.7
    assert (high - low)[-1].mean() < 2 * NOISE


def test_a_stream_gives_what_one_call_does_and_a_forecast_goes_on_from_it(model):
    whole = model.assimilate(READINGS[:40], AT, noise=NOISE)
    first = model.assimilate(READINGS[:25], AT, noise=NOISE)
    second = model.assimilate(READINGS[25:40], AT, noise=NOISE, state=first.state)
    torch.testing.assert_close(second.frames, whole.frames[25:])
    frames, low, high = model.rollout(second.state, 20, interval=0.9)
    assert miss(frames) < NOISE
    assert (low < high).all()


def test_a_known_start_and_later_readings_each_mend_the_first_frames(field):
    def early(**options):
        frames = field.assimilate(READINGS[:12, :1], AT[:1], noise=NOISE, **options).frames
        return miss(frames[:2], TRUTH[:2])

    assert early(smooth=True) < 0.5 * early()
    assert early(first=TRUTH[None, :1, :, None]) < 0.1 * early()


def test_a_sensor_may_move(field):
    at = (-1.3 * np.arange(40)[:, None]) % 32
    readings = waves(1, 40, seed=5, x=at)[0]
    assert miss(field.assimilate(readings, at[..., None], noise=0.05).frames, TRUTH[:40]) < 0.05


def test_a_reading_that_cannot_be_true_is_left_out_and_named(model):
    readings = READINGS.copy()
    readings[0, 2], readings[40, 1] = -999, readings[40, 1] + 2
    with pytest.warns(OrthoSolverWarning, match="frame 0, sensor 2, u = -999; frame 40, sensor 1"):
        result = model.assimilate(readings, AT, noise=NOISE)
    assert (result.left_out, result.lost) == ([(0, 2, 0), (40, 1, 0)], [])
    assert miss(result.frames) < NOISE / 2


@pytest.mark.filterwarnings("ignore:.*cannot be true")
def test_a_filter_that_loses_the_system_says_so_and_recovers(model):
    readings = np.concatenate([-READINGS[:40], READINGS])
    with pytest.warns(OrthoSolverWarning, match="lost the system at frame 4[0-3],"):
        result = model.assimilate(readings, AT, noise=NOISE)
    assert miss(result.frames) < NOISE


def test_an_unknown_parameter_is_estimated():
    decay = np.linspace(0.01, 0.1, 40)
    runs = waves(40, speed=0) * np.exp(-decay[:, None, None] * np.arange(20)[:, None])
    settings = QUICK | {"steps": 80, "model": "compact", "K": 4, "width": 8, "local_depth": 0}
    model = orthosolver.fit(runs[..., None], parameters={"decay": decay}, **settings)
    for true in (0.03, 0.08):
        readings = (waves(1, seed=5, speed=0)[0] * np.exp(-true * np.arange(20)[:, None]))[:, ::4]
        found = model.assimilate(readings, X[::4], noise=0.01, estimate="decay").parameters
        assert found["decay"][0, -1] == pytest.approx(true, abs=0.015)
    with pytest.raises(OrthoSolverError, match="inputs has nothing; this model takes decay"):
        model.assimilate(readings, X[::4], noise=0.01)
    with pytest.raises(OrthoSolverError, match="has NaN or infinite values in decay"):
        model.assimilate(readings, X[::4], noise=0.01, inputs={"decay": np.nan})


def test_sensors_avoid_what_they_are_told_to_and_rebuild_without_a_reading(model):
    at = model.sensors(7, noise=0.01, avoid=X < 8)
    assert at.min() >= 8
    readings = TRUTH[:5, at[:, 0], None].copy()
    readings[range(5), range(5)] = np.nan
    assert miss(model.reconstruct(readings, at, noise=0.01), TRUTH[:5]) < 0.15


def test_under_noise_no_sensor_goes_where_there_is_almost_no_signal():
    runs = waves(20) * np.where(X < 16, 1, 0.01)
    model = orthosolver.fit(runs[..., None], model="compact", K=4, width=8, **QUICK)
    assert model.sensors(3, noise=0.1).max() < 16


def test_on_a_mesh_a_probe_lies_between_points_and_reads_one_channel():
    points = np.random.default_rng(0).uniform(0, 32, (600, 2))

    def fields(runs, seed, x):
        return np.stack([waves(runs, seed=seed, x=x), waves(runs, seed=seed, x=x + 8)], axis=-1)

    settings = QUICK | {"periodic": False, "model": "compact", "K": 4, "width": 8}
    model = orthosolver.fit(fields(20, 0, points[:, 0]), points=points, **settings)
    at = {"x": [8.0, 15, 24], "y": [16.0, 10, 20]}
    readings = fields(1, 5, np.array(at["x"]))[0] * [1, np.nan]
    frames = model.assimilate(readings, at, noise=0.05).frames
    assert miss(frames, fields(1, 5, points[:, 0])[0], last=5) < 0.1
    with pytest.raises(OrthoSolverError, match=r"\[90, 90\], outside the mesh"):
        model.assimilate(readings[:, :1], [[90.0, 90.0]], noise=0.05)


def long_table():
    return pd.DataFrame(
        {"time": DAYS[:12].repeat(3), "sensor": [*"abc"] * 12, "x": [*(10 + AT / 2)] * 12}
    ).assign(u=READINGS[:12].ravel())


def save_long(folder):
    table = long_table().assign(u=lambda own: 100 * own.u).rename(columns={"u": "u [cm]"})
    table[::-1].to_csv(folder / "r.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    return [folder / "r.csv", "--noise", 100 * NOISE]


def save_wide(folder):
    long_table().pivot(index="time", columns="sensor", values="u").to_csv(folder / "r.csv")
    long_table()[["sensor", "x"]][2::-1].to_csv(folder / "at.csv", index=False)
    return [folder / "r.csv", "--noise", NOISE, "--at", folder / "at.csv"]


def save_netcdf(folder):
    coordinates = {"t": DAYS[:12], "x": ("station", 10 + AT / 2)}
    xr.Dataset({"u": (("station", "t"), READINGS[:12].T)}, coordinates).to_netcdf(folder / "r.nc")
    return [folder / "r.nc", "--noise", f"u={NOISE}"]


@pytest.mark.parametrize("save", [save_long, save_wide, save_netcdf])
def test_the_command_reads_tables_and_netcdf_as_users_save_them(field, tmp_path, save):
    field.save(path := tmp_path / "model.safetensors")
    main(["assimilate", *map(str, [path, *save(tmp_path), "--out", tmp_path / "out.nc"])])
    found, expected = (
        xr.load_dataset(tmp_path / "out.nc"),
        field.assimilate(READINGS[:12], AT, noise=NOISE),
    )
    np.testing.assert_array_equal(found.time, DAYS[:12])
    np.testing.assert_array_equal(found.x, 10 + 0.5 * X)
    for name, values in zip(("u", "u_low", "u_high"), expected, strict=True):
        np.testing.assert_allclose(found[name], values[..., 0], atol=2e-3)


def test_days_without_readings_are_stepped_over_within_a_table_and_between_two(field):
    readings, table = READINGS[:12].copy(), long_table()
    readings[4:7] = np.nan
    expected = field.assimilate(readings, AT, noise=NOISE).frames[7:, :, 0]
    first = field.assimilate(table[:12], noise=NOISE)
    later = field.assimilate(table[21:], noise=NOISE, state=first.state)
    whole = field.assimilate(table.drop(range(12, 21)), noise=NOISE)
    for found in (later.frames, whole.frames[4:]):
        np.testing.assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="x"), "does not say where its sensors are; add x"),
        (lambda table: table.assign(x=99), "x = 99, outside the model's 10 to 25.5"),
        (lambda table: table.assign(u="off"), "`u` has 'off', which is no number"),
        (lambda table: pd.concat([table, table[:1]]), "row 37 repeats the sensor a"),
        (lambda table: table.drop(columns="time"), "has no column named `time`"),
        (
            lambda table: table.assign(time=DAYS[0] + (table.time - DAYS[0]) / 2),
            "time number 1 is 0.5 steps after its first",
        ),
    ],
)
def test_a_table_that_cannot_be_used_names_the_cause(field, change, message):
    with pytest.raises(OrthoSolverError, match=message):
        field.assimilate(change(long_table()), noise=NOISE)


def test_a_model_from_an_earlier_release_needs_only_to_be_calibrated():
    model = orthosolver.load(ROOT / "tests/stored/version14/orthosolver.safetensors")
    runs = (3 + 0.5 * waves(6, 5)[..., None]) ** 2
    with pytest.raises(OrthoSolverError, match=r"orthosolver\.calibrate"):
        model.sensors(2)
    orthosolver.calibrate(model, runs[1:])
    frames = model.assimilate(runs[0, :1], X, noise=0.01).frames
    assert miss(frames[0], runs[0, 0, :, 0], last=32) < 0.1


def test_a_few_runs_are_enough_to_tell_how_far_a_reading_reaches():
    """Three runs of a field that stands still correlate far places by chance."""
    rough = np.random.default_rng(0).normal(size=(3, 1, 256))
    runs = gaussian_filter1d(rough, 6, mode="wrap") + 0.05 * waves(3, x=np.arange(256))
    runs += np.random.default_rng(1).normal(0, 0.02, runs.shape)
    model = orthosolver.fit(runs[..., None], width=8, noise=0, **QUICK)
    assert 8 < model.surrogate.prior.length < 64


def test_the_prior_reads_no_more_states_than_it_wants(field):
    history, truth = torch.tensor(waves(40)[..., None]).float().chunk(2, dim=1)
    batches = (Cases(*each, {}) for each in zip(history.split(3), truth.split(3), strict=True))
    found = [*_steps(field.surrogate, (batches, 40), wanted=8)]
    assert sum(len(state.values) for state, _ in found) == 8
    state, true = found[0]
    torch.testing.assert_close(true, state.values.roll(1, dims=2), atol=1e-5, rtol=0)
