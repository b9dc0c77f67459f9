"""A file, an array or an xarray object is held against the model."""

import warnings

import numpy as np
import pytest
import torch
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import orthosolver
from orthosolver import OrthoSolverError, OrthoSolverWarning
from orthosolver.config.schema import Reading
from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.clock import Clock, even_clock, later_times
from orthosolver.data.metadata.units import factor
from orthosolver.evaluation.summary import summarize_file
from tests.meaningful import ADVECTION, T, X, advected, noise, predicted, prepare, split, trained

pytestmark = pytest.mark.usefixtures("project")
FINE, COARSE = ((np.arange(n) + 0.5) / n for n in (2048, 600))


@pytest.fixture(scope="module")
def model():
    return orthosolver.load(ADVECTION).requires_grad_(False)


def error(model, dataset, tmp_path, **reading):
    dataset.to_netcdf(tmp_path / "a.nc")
    return summarize_file(model.surrogate, tmp_path / "a.nc", Reading(**reading))["rel_l2"]


@pytest.mark.filterwarnings("error::orthosolver.OrthoSolverWarning")
def test_a_file_that_fits_draws_no_word(model, tmp_path):
    assert error(model, advected(), tmp_path) < 1e-3
    assert error(model, advected((100 + T).astype("f4")), tmp_path) < 1e-3
    assert error(model, advected().drop_vars(["x", "time"]), tmp_path) < 1e-3
    assert error(model, advected().assign_coords(x=X.round(4)), tmp_path) < 1e-3
    other_units = advected().assign_coords(time=T * 50, x=X * 3)
    assert error(model, other_units, tmp_path, time_step=0.01, spacing=1 / 1024) < 1e-3


@pytest.mark.parametrize(
    ("dataset", "said"),
    [
        (advected(x=X[::-1]), "reversed x"),
        (advected(x=FINE), "one point in 2"),
        (advected(x=COARSE), "resampled x from 600 points"),
        (advected(x=np.linspace(0, 1, 1025)), "repeats the first"),
        (advected(0.005 * np.arange(40)), "one frame in 2"),
        (advected().assign_coords(time=T + 0.0003 * (np.arange(20) == 7)), "taken as even"),
    ],
)
def test_what_is_sound_is_done_and_said(model, tmp_path, dataset, said):
    with pytest.warns(OrthoSolverWarning, match=said):
        assert error(model, dataset, tmp_path) < 1e-3


@pytest.mark.parametrize(
    ("dataset", "said"),
    [
        (advected(2 * T), "time step of 0.02, but the model has 0.01"),
        (advected(0.7 * T), "time step of 0.007, but the model has 0.01"),
        (advected(T[::-1]), "time does not increase"),
        (advected(np.delete(0.01 * np.arange(21), 5)), "frames 4 and 5 are 0.02 apart"),
        (advected(x=2 * X), "spacing of 0.00195312, but the model has 1,024 with 0.000976562"),
        (advected(x=X[:512]), "has 512 points along x"),
        (advected(x=X**2), r"spacing of 1.9\d+e-06 to 0.00195"),
        (advected().where(X > 0.1), "NaN .* first at x = 0.000488281, and the model has no mask"),
    ],
)
def test_any_other_mismatch_is_refused_with_both_values(model, tmp_path, dataset, said):
    with pytest.raises(OrthoSolverError, match=said):
        error(model, dataset, tmp_path)


def test_a_prediction_carries_on_the_source_and_lines_up_with_it(capsys):
    source = (
        advected(5 + T, X[::-1]).rename(sample="member", time="t").transpose("x", "member", "t")
    )
    source["u"].attrs["units"], source["x"].attrs["units"] = "m/s", "km"
    source.to_netcdf("a.nc")
    ours = predicted(ADVECTION, "a.nc")
    assert capsys.readouterr().err.count("note: a.nc: reversed x") == 1
    assert (ours.u.dims, ours.u.units, ours.x.units) == (("sample", "time", "x"), "m/s", "km")
    assert_allclose(ours.time, [5.2, 5.21])
    assert_array_equal(ours.x, X[::-1])
    miss = predicted(ADVECTION, "a.nc", "--as-source", "--after", "10", steps=9).u - source.u
    assert (miss.dims, miss.shape) == (source.u.dims, (1024, 2, 9))
    assert abs(miss).max() < 1e-3


def test_runs_that_end_at_different_times_each_get_their_own(tmp_path):
    (tmp_path / "runs").mkdir()
    for frames in (3, 5):
        advected(T[:frames]).isel(sample=0).to_netcdf(f"runs/{frames}.nc")
    later = predicted(ADVECTION, "runs")
    assert_allclose(later.valid_time, [[0.03, 0.04], [0.05, 0.06]])
    assert_allclose(later.u[1], advected().u[0, 5:7], atol=1e-3)


def test_one_frame_is_enough_whatever_the_time_step_of_its_file(capsys):
    advected(3 * T).to_netcdf("a.nc")
    assert_allclose(predicted(ADVECTION.with_stem("burgers"), "a.nc").time, [0.58, 0.59])
    assert "time step of 0.03, but the model has 0.01" in capsys.readouterr().err


def test_channels_go_by_name_and_never_by_position(capsys):
    gas, wave = ADVECTION.with_stem("ns1d"), advected(x=2 * X - 1).u
    fields = xr.Dataset({"density": 5 + wave, "pressure": 50 + wave, "Vx": wave})
    fields.to_netcdf("a.nc")
    expected = predicted(gas, "a.nc")
    others = {"T": 0 * wave, "Vx": wave, "pressure": 50 + wave, "density": 5 + wave}
    xr.Dataset(others).to_netcdf("b.nc")
    assert predicted(gas, "b.nc").equals(expected)
    assert not capsys.readouterr().err
    fields[["pressure", "Vx", "density"]].rename(Vx="u", density="Density").to_netcdf("c.nc")
    with pytest.raises(SystemExit, match=r"has the channels u, but the model takes Vx.*`rename`"):
        predicted(gas, "c.nc")
    assert predicted(gas, "c.nc", "--rename", "u=Vx").equals(expected)


def test_a_test_file_is_held_against_the_training_data(project):
    along = {"time": [0, 0.5, 1, 1.5], "x": np.arange(6) / 6}
    dataset = xr.Dataset({n: (("run", "time", "x"), noise(4, 4, 6) + ord(n)) for n in "pq"}, along)
    (dataset[["q", "p"]] + 0.5).isel(x=slice(None, None, -1)).to_netcdf("b.nc")
    with pytest.warns(OrthoSolverWarning, match="reversed x"):
        _, data = prepare(project, dataset, overrides={"data.test_files": {"mine": "b.nc"}})
    assert_allclose((split("test")[:3] - split("train")[:]) * data.statistics.std, 0.5, atol=1e-5)
    (dataset + 273).to_netcdf("b.nc")
    with pytest.warns(OrthoSolverWarning, match="test split: p reaches 3.*far outside"):
        prepare(project, dataset, overrides={"data.test_files": {"mine": "b.nc"}})
    dataset.assign_coords(time=[0.0, 1, 2, 3]).to_netcdf("b.nc")
    with pytest.raises(OrthoSolverError, match=r"b.nc.* time step of 1, but the model has 0.5"):
        prepare(project, dataset, overrides={"data.test_files": {"mine": "b.nc"}})


def test_rollout_gives_xarray_for_xarray(model):
    truth = advected(x=X[::-1]).transpose("x", "time", "sample")
    with warnings.catch_warnings(action="ignore"):
        dataset = model.rollout(truth.isel(time=slice(5)), 3)
        single = model.rollout(truth.u.isel(time=slice(5), sample=1), 3)
    assert isinstance(dataset, xr.Dataset)
    assert (dataset.u.dims, single.dims, single.name) == (truth.u.dims, ("x", "time"), "u")
    assert_allclose(dataset.time, T[5:8])
    assert_allclose(dataset.u, truth.u[:, 5:8], atol=1e-3)
    assert_allclose(single, dataset.u[..., 1], atol=1e-5)
    unnamed = xr.DataArray(advected().u.values[..., None])
    assert_allclose(model.rollout(unnamed, 2), model.rollout(unnamed.values, 2), atol=1e-5)


def test_rollout_takes_no_array_in_silence(model):
    history = advected().u.values[..., None]
    with pytest.raises(OrthoSolverError, match="history: has NaN"):
        model.rollout(np.ma.masked_greater(history, 0.5), 1)
    with pytest.warns(OrthoSolverWarning, match="u reaches 273.*, far outside its usual range"):
        model.rollout(history + 273, 1)
    with pytest.raises(OrthoSolverError, match=r"grid \(512,\), but .* \(1024,\)"):
        model.rollout(history[:, :, ::2], 1)
    mapped = torch.vmap(lambda each: model.rollout(each[None], 1)[0])(torch.tensor(history))
    assert_allclose(mapped, model.rollout(history, 1), atol=1e-5)


def encoded(dates, calendar):
    values, units, _ = xr.coding.times.encode_cf_datetime(dates, "hours since 1999-01-01", calendar)
    return Coordinate("time", values, {"units": units, "calendar": calendar})


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day"])
@pytest.mark.parametrize(("stamps", "months"), [("MS", 1), ("ME", 1), ("mid", 1), ("YS", 12)])
def test_calendar_months_are_even_and_carry_on(calendar, stamps, months):
    every = "MS" if stamps == "mid" else stamps
    dates = xr.date_range("1999-09-01", periods=12, freq=every, calendar=calendar, use_cftime=True)
    times = encoded(dates.values, calendar)
    if stamps == "mid":
        times = Coordinate("time", (times.values[1:] + times.values[:-1]) / 2, times.attributes)
    clock = even_clock(times, range(4), "a file")
    assert clock == Clock(months, "months", calendar)
    assert_array_equal(later_times(times[:4], range(4, 11), clock).values, times.values[4:11])
    skipping = Coordinate("time", np.delete(times.values, 6), times.attributes)
    with pytest.raises(OrthoSolverError, match=f"frames 5 and 6 are {2 * months} months apart"):
        even_clock(skipping, range(10), "a file")


def test_units_convert_or_differ():
    assert (factor("days", "h"), factor("km", "metres"), factor("m s**-1", "m/s")) == (24, 1000, 1)
    assert (factor("K", "degC"), factor("kelvin", "K"), factor("", "K")) == (None, 1, 1)


def test_rollout_keeps_the_type_of_the_times():
    model = orthosolver.load(ADVECTION.with_stem("burgers"))
    unclocked = model.config.data.bare()
    model.surrogate.configure(data=unclocked)
    durations = np.arange(20) * np.timedelta64(1500, "us")
    calendar = xr.date_range("2001-02-20", periods=20, calendar="360_day", use_cftime=True)
    for times in (
        durations,
        np.datetime64("2020-01-01") + durations,
        calendar,
        1990 + np.arange(20),
    ):
        truth = advected().u.assign_coords(time=times)
        assert_array_equal(model.rollout(truth[:, :8], 5).time, truth.time[8:13])


@pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
@pytest.mark.parametrize(
    ("y", "stride"), [(np.cos(np.pi * np.arange(9) / 8), 1), (np.linspace(5, 1, 9), 2)]
)
def test_a_stretched_or_thinned_grid_takes_its_own_file_in_either_direction(project, y, stride):
    along = {"time": 0.5 * np.arange(5), "y": y, "x": np.linspace(0, 1, 9)}
    ring = noise(20, 2, 1, 9, 8)[..., [*range(8), 0]] + along["time"][:, None, None]
    dataset = xr.Dataset({"q": (("run", "component", *along), ring)}, along)
    settings = {"data.space_stride": stride, "baselines": ["linear_filter"]}
    settings["train.input_noise"] = 0
    params, data = prepare(project, dataset, {"periodic": {"x": True}}, settings)
    path, model = trained(params, "linear_filter")
    assert (data.grid, model.surrogate.maps.weights is None) == (
        (8 // stride, 8 // stride + 1),
        stride == 2,
    )
    for source in (dataset, dataset.isel(y=slice(None, None, -1), x=slice(None, None, -1))):
        source.to_netcdf("a.nc")
        miss = predicted(path, "a.nc", "--as-source", "--after", "2").q - source.q
        assert miss.shape == (20, 2, 2, 8 // stride + 1, 8 // stride + 1)
        assert abs(miss).max() < 1e-3
    dataset.assign_coords(y=np.sign(y) * y**2).to_netcdf("a.nc")
    with pytest.raises(SystemExit, match="along y with a spacing"):
        predicted(path, "a.nc")


def test_as_source_keeps_several_axes_of_samples():
    wave = advected().u.rename(sample="run")
    source = xr.concat([wave, -wave, 0.5 * wave], "member").transpose("run", "x", "member", "time")
    source.to_netcdf("a.nc")
    miss = predicted(ADVECTION, "a.nc", "--as-source", "--after", "9").u - source
    assert miss.shape == (2, 1024, 3, 2)
    assert abs(miss).max() < 1e-3
