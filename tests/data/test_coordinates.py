"""Coordinates survive from a file to its forecast, and a curvilinear grid is used as one."""

from functools import cache
from pathlib import Path

import iris_sample_data
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal

import orthosolver
from orthosolver import OrthoSolverError, OrthoSolverWarning
from orthosolver.cli import main
from orthosolver.cli.report import results_on
from orthosolver.config.schema import Reading
from orthosolver.data.metadata.positions import positions_in
from orthosolver.evaluation.cases import windows_to_score
from orthosolver.report.style import coordinates
from tests.labelled import curvilinear, fitted, on_nemos_grid, sea
from tests.meaningful import opened, predicted

pytestmark = [
    pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning"),
    pytest.mark.usefixtures("project"),
]
OCEAN = curvilinear(sea())


@cache
def ocean_model():
    return fitted(OCEAN, model="compact")


def with_every_label():
    data = OCEAN.to_dataset().assign_coords(depth=2.0, basin=(("j", "i"), np.ones((6, 8), int)))
    data["lat_bnds"] = data.lat.variable + xr.Variable("corner", [-3.0, -3, 3, 3])
    data["time_bnds"] = data.time.variable + xr.Variable("end", pd.to_timedelta([0, 1], "D"))
    data["crs"] = ((), 0, {"grid_mapping_name": "latitude_longitude", "earth_radius": 6.371e6})
    data.lat.attrs["bounds"], data.time.attrs["bounds"] = "lat_bnds", "time_bnds"
    data.sst.attrs["grid_mapping"] = "crs"
    data.time.encoding["units"] = "days since 2001-01-01"
    return data


def test_every_label_survives_in_memory_and_in_a_file():
    data = with_every_label()
    data.isel(time=slice(50)).to_netcdf("past.nc")
    ocean_model().save("model")
    wanted = data.isel(time=slice(50, 52))
    for later in (
        ocean_model().rollout(data.isel(time=slice(50)), 2),
        predicted("model", "past.nc", "--as-source"),
    ):
        for name in set(data.variables) - {"sst"}:
            assert_array_equal(later[name], wanted[name], name)
        assert (later.sst - data.sst).shape == wanted.sst.shape
        assert {"lat", "lon", "depth", "basin"} <= set(later.coords)
        assert (later.sst.grid_mapping, later.lat.bounds) == ("crs", "lat_bnds")
    ours = predicted("model", "past.nc")
    assert ours.sst.dims == ("sample", "time", "x", "y")
    assert_array_equal(ours.lon.transpose("y", "x"), data.lon)


def test_a_curvilinear_grid_is_turned_to_the_models_or_refused():
    model, turned = ocean_model(), {"j": slice(None, None, -1)}
    wanted = model.rollout(OCEAN, 2)
    xr.testing.assert_allclose(
        model.rollout(OCEAN[turned].transpose("i", "j", ...), 2),
        wanted[turned].transpose("i", "j", ...),
    )
    elsewhere = curvilinear(sea(), shear=0.8)
    with pytest.raises(OrthoSolverError, match=r"lon from 100.18 to 165.* are not the model's"):
        model.rollout(elsewhere, 2)
    assert_allclose(model.rollout(elsewhere, 2, same_domain=True), wanted)


def test_a_curvilinear_ring_that_starts_elsewhere_is_rotated():
    ring = curvilinear(sea().assign_coords(lon=45.0 * np.arange(8)))
    model = fitted(ring, model="compact")
    assert model.settings["periodic"] == ["x"]
    later = model.rollout(ring.roll(i=3, roll_coords=True), 2)
    xr.testing.assert_allclose(later, model.rollout(ring, 2).roll(i=3, roll_coords=True))


def test_sheared_cells_weigh_as_the_cosine_of_their_latitude():
    cosine = np.cos(np.radians(OCEAN.lat.values.T))
    assert_allclose(ocean_model().surrogate.maps.weights, cosine / cosine.mean(), rtol=0.04)


def test_modes_are_drawn_where_their_points_lie():
    mesh = ocean_model().plot_modes(modes=1).axes[0].collections[0]
    corners, drawn = mesh.get_coordinates(), mesh.get_array()
    pyplot.close("all")
    lon, lat = np.moveaxis((corners[1:, 1:] + corners[:-1, :-1]) / 2, -1, 0)
    mean = ocean_model().decode(np.zeros(0))[..., 0].numpy()
    for j, i in ((1, 1), (4, 6)):
        pixel = np.hypot(lon - OCEAN.lon.values[j, i], lat - OCEAN.lat.values[j, i]).argmin()
        assert drawn.ravel()[pixel] == pytest.approx(mean[j, i])
    assert drawn.mask[0, -1]
    assert drawn.mask[-1, 0]


def rotated(pole):
    data = sea().rename(lat="rlat", lon="rlon").to_dataset()
    data = data.assign_coords(rlat=np.arange(6.0) - 2, rlon=np.arange(8.0) - 3)
    mapping = {"grid_north_pole_latitude": pole, "grid_north_pole_longitude": -162.0}
    data["pole"] = ((), 0, {"grid_mapping_name": "rotated_latitude_longitude", **mapping})
    data.sst.attrs["grid_mapping"] = "pole"
    return data


def test_a_rotated_pole_places_the_points():
    # EURO-CORDEX's grid has its origin at 18 degrees east and 50.75 north, and one corner here.
    corner = (
        rotated(39.25)
        .isel(rlat=[0, 2], rlon=[0, 3])
        .assign_coords(rlat=[-23.375, 0], rlon=[-28.375, 0])
    )
    places = positions_in(corner, ["rlon", "rlat"]).values
    assert_allclose([places[1, 1], places[0, 0]], [[18, 50.75], [-10.0639, 21.9878]], atol=1e-3)
    with pytest.raises(OrthoSolverError, match="are not the model's"):
        fitted(rotated(39.25)).rollout(rotated(30.0), 1)


def test_nemos_own_files(capsys):
    folder = Path(iris_sample_data.path, "NEMO")
    main(["inspect", str(folder)])
    shown = capsys.readouterr().out
    assert "1 month, from 2015-01-16 to 2015-03-16 (360_day calendar)" in shown
    assert "curvilinear, with nav_lon from -179.99" in shown
    assert "periodic: {x: true, y: false}" in shown


def test_a_series_on_nemos_grid_from_training_to_a_map():
    on_nemos_grid(months=24, thinned=10).to_netcdf("ocean.nc")
    fitted("ocean.nc", floor="persistence").save("model")
    source = xr.load_dataset("ocean.nc")
    error = predicted("model", "ocean.nc", "--after", "21", "--as-source").tos - source.tos
    assert error.shape == (2, 33, 36)
    assert set(error.coords) >= {"time_counter", "nav_lat", "nav_lon"}
    model = orthosolver.load("model").surrogate
    with windows_to_score(model, "ocean.nc", Reading(), 1) as windows:
        results = results_on(model, windows, Path("ocean.nc"))
    lon, lat = (coordinates(results.drawn, axis) for axis in (0, 1))
    drawn = xr.DataArray(results.example["truth"][..., 0], {"lon": lon, "lat": lat})
    land, water = [(15, 20), (100, 50), (135, -25), (-60, -10)], [(-30, 20), (-150, 0), (80, -20)]
    found = [bool(drawn.sel(lon=x, lat=y, method="nearest").isnull()) for x, y in (*land, *water)]
    assert found == [True] * len(land) + [False] * len(water)


def monthly(stamps):
    edges = pd.date_range("2000-01-01", periods=49, freq="MS")
    season = 10 * np.sin(2 * np.pi * np.arange(48) / 12)[:, None]
    values = 280 + season + np.random.default_rng(0).normal(0, 1, (48, 8))
    times = {"start": edges[:-1], "middle": edges[:-1] + pd.Timedelta(days=15), "end": edges[1:]}
    bounds = (("time", "nv"), np.stack([edges[:-1], edges[1:]], axis=1))
    variables = {"air": (("time", "x"), values), "time_bnds": bounds}
    return xr.Dataset(variables, {"time": ("time", times[stamps], {"bounds": "time_bnds"})})


def test_a_monthly_mean_belongs_to_the_month_of_its_bounds():
    model = fitted(monthly("end"), floor="climatology")
    wanted = model.rollout(monthly("middle"), 3).air.values
    assert wanted.mean(axis=1) == pytest.approx([280, 285, 288.7], abs=1)
    for history in (
        monthly("start"),
        monthly("end"),
        monthly("end")[["air"]],
        monthly("middle")[["air"]],
    ):
        assert_allclose(model.rollout(history, 3).air, wanted, atol=0.01)
    with pytest.warns(OrthoSolverWarning, match="time_bnds, are missing"):
        fitted(monthly("end").air)


@pytest.mark.parametrize("has_valid_time", [True, False])
def test_a_frame_is_at_the_time_for_which_it_holds(has_valid_time):
    def scalar(hours, name, units="hours since 2000-01-01"):
        return ((), hours, {"units": units, "standard_name": name})

    Path("run").mkdir()
    for number, frame in enumerate(sea(frames=4).drop_vars("time")):
        times = {"start": scalar(0.0, "forecast_reference_time")}
        times["lead"] = scalar(24.0 + 6 * number, "forecast_period", "hours")
        times |= {"valid": scalar(24.0 + 6 * number, "time")} if has_valid_time else {}
        frame.assign_coords(times).to_netcdf(f"run/{9 - number}.nc")
    assert opened("run").times_of(0).values.tolist() == [24, 30, 36, 42]


@pytest.mark.parametrize("decode_coords", [True, "all"])
def test_cell_measures_count_in_any_order_and_from_the_encoding(decode_coords):
    data = sea().expand_dims(lev=[1.0, 2.0], axis=1).to_dataset()
    data["area"] = (("lat", "lon"), np.arange(1.0, 49).reshape(6, 8))
    data["volume"] = data.area * data.lev
    data.sst.attrs["cell_measures"] = "volume: volume area: area"
    data.to_netcdf("a.nc")
    model = fitted(xr.load_dataset("a.nc", decode_coords=decode_coords))
    assert_allclose(model.surrogate.maps.weights, (data.area / data.area.mean()).T, rtol=1e-6)


def test_a_valid_range_that_arithmetic_has_outdated_masks_nothing():
    colder = (OCEAN - 1).assign_attrs(valid_range=[0.0, 9.0])
    assert ocean_model().rollout(colder, 1).notnull().all()
