"""Data in several files or groups: for each frame, each variable, each run or each split."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from orthosolver import OrthoSolverError
from orthosolver.config.schema import Reading
from orthosolver.data.io.memory import open_source
from tests.helpers import read_all
from tests.meaningful import WHOLE, noise, opened, prepare, split

pytestmark = pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
VALUES = noise(6, 5, 2)
DATASET = xr.Dataset(
    {name: (("time", "x"), VALUES[..., number]) for number, name in enumerate("pq")},
    {"time": xr.date_range("2001-01-01", periods=6, freq="12h"), "x": np.arange(5) / 5},
)


@pytest.fixture(autouse=True)
def _folder(project):
    Path("all").mkdir()


@pytest.mark.parametrize("frame", [lambda n: [n], lambda n: n], ids=["an axis of 1", "a scalar"])
def test_a_file_for_each_frame_is_put_in_the_order_of_time(frame):
    for number, name in enumerate("fbdace"):  # each counts its time from its own date
        DATASET.isel(time=frame(number)).to_netcdf(f"all/{name}.nc")
    assert_array_equal(read_all("all"), VALUES[None])
    assert_allclose(np.diff(opened("all").times_of(0).values), 0.5)
    assert read_all("all", join="runs").shape == (6, 1, 5, 2)


def test_frames_without_times_go_by_the_numbers_in_their_names():
    for number, frame in enumerate(VALUES):
        np.save(f"all/t{0.25 * number}.npy", frame)
    assert_array_equal(read_all("all", axes=["x", "channel"]), VALUES[None])


def test_a_restart_that_writes_its_first_frame_again():
    DATASET.isel(time=slice(4)).to_netcdf("all/a.nc")
    DATASET.isel(time=slice(3, 6)).to_netcdf("all/b.nc")
    assert_array_equal(read_all("all"), VALUES[None])


def test_runs_that_share_their_times_stay_runs():
    for name in "ab":
        DATASET.to_netcdf(f"all/{name}.nc")
    assert opened("all").count == 2
    DATASET.assign_coords(x=2 * DATASET.x).to_netcdf("all/c.nc")
    with pytest.raises(OrthoSolverError, match=r"c.nc: has x from 0 to 1.6, but .*0 to 0.8"):
        opened("all")


def test_a_series_of_files_for_each_variable():
    for name in DATASET:
        for year, own in enumerate((slice(3), slice(3, 6))):
            DATASET[[name]].isel(time=own).to_netcdf(f"all/{name}_{year}.nc")
    assert_array_equal(read_all("all"), VALUES[None])
    assert_array_equal(read_all("all", variables=["q"]), VALUES[None, ..., 1:])


def test_variables_at_other_times_are_not_put_side_by_side():
    DATASET[["p"]].isel(time=slice(3)).to_netcdf("all/p.nc")
    DATASET[["q"]].isel(time=slice(3, 6)).to_netcdf("all/q.nc")
    with pytest.raises(OrthoSolverError, match=r"`q` has time from"):
        opened("all")


def test_npy_files_are_variables_when_they_are_named_as_such():
    for number, name in enumerate("pq"):
        np.save(f"all/{name}.npy", VALUES[..., number])
    for told in ({"variables": ["p", "q"]}, {"join": "variables"}):
        assert_array_equal(read_all("all", axes=["time", "x"], **told), VALUES[None])
    assert "join: variables" in opened("all", axes=["time", "x"]).remarks[0]


def write(arrays):
    with h5py.File("a.h5", "w") as file:
        file.update(arrays)
    return "a.h5"


@pytest.mark.parametrize("form", ["run_{}/u", "{}/u", "runs/{}/fields/u"])
def test_a_group_for_each_run_of_any_length(form):
    path = write({form.format(n): np.full((n, 5), n) for n in (10, 2, 3)} | {"x": np.arange(5) / 5})
    file = opened(path, axes=["time", "x"])
    assert [file.frames_of(index) for index in range(3)] == [2, 3, 10]
    assert file.coordinates[0].values[1] == 0.2


def test_groups_that_may_be_variables_are_not_taken_as_runs():
    path = write({"density/data": VALUES[..., 0], "pressure/data": VALUES[..., 1]})
    reading = {"axes": ["time", "x"], "variables": ["data"]}
    with pytest.raises(OrthoSolverError, match="density, pressure each have `data`"):
        opened(path, **reading)
    assert_array_equal(read_all(path, group="pressure", **reading), VALUES[None, ..., 1:])
    assert opened(path, join="runs", axes=["time", "x"]).count == 2


@pytest.mark.parametrize("entry", [{}, WHOLE])
def test_the_splits_of_a_file_are_kept(project, entry):
    levels = {"test": (2, 3), "train": (4, 1), "valid": (3, 2)}
    path = write({f"{name}/u": np.full((n, 4, 5), level) for name, (n, level) in levels.items()})
    _, data = prepare(
        project,
        None,
        {"path": path, "axes": ["sample", "time", "x"]} | entry,
        {"size.trajectories": 100},
    )
    assert data.trajectories == {"train": 4, "validation": 3, "test": 2}
    assert [split(name)[:].mean() for name in ("train", "validation", "test")] == [0, 1, 2]


def test_each_of_pdebenchs_groups_has_its_own_times(project):
    arrays = {f"{n:04}/data": 5 + VALUES for n in range(5)}
    path = write(arrays | {f"{n:04}/grid/t": np.arange(6) / (2 if n < 3 else 4) for n in range(5)})
    with pytest.raises(OrthoSolverError, match=r"trajectory 3 has a time step of 0.25, but .* 0.5"):
        prepare(project, None, {"path": path})


def test_a_list_of_files_keeps_its_order_and_a_folder_of_unordered_frames_is_refused():
    names = [f"all/{month}.npy" for month in ("Jan", "Feb", "Mar", "Apr", "May", "Jun")]
    for name, frame in zip(names, VALUES, strict=True):
        np.save(name, frame)
    with open_source(names, Reading(axes=("x", "channel"))) as file:
        assert_array_equal(file.read(0, (slice(None),)), VALUES)
    with pytest.raises(OrthoSolverError, match="neither times nor numbers give the order"):
        opened("all", axes=["x", "channel"])


@pytest.mark.parametrize(
    "names",
    [
        ["t-1.5", "t-1", "t-0.5", "t0", "t0.5", "t1"],
        [f"u_{n}" for n in range(-12, -6)],
        [f"frame-{n}" for n in range(7, 13)],
        [f"2001-{month:02}-{day:02}" for month in (1, 2) for day in (1, 11, 21)],
    ],
)
def test_a_minus_sign_counts_and_a_hyphen_does_not(names):
    for name, frame in zip(names, VALUES, strict=True):
        np.save(f"all/{name}.npy", frame)
    assert_array_equal(read_all("all", axes=["x", "channel"]), VALUES[None])


@pytest.mark.parametrize("axes", [["x"], ["time", "x"]])
def test_numbered_arrays_are_frames(axes):
    arrays = {f"{name}_{n:04}": VALUES[n, :, c] for c, name in enumerate("pq") for n in range(6)}
    path = write(arrays | {"t": 0.5 * np.arange(6)})
    assert_array_equal(read_all(path, axes=axes, variables=["p", "q"]), VALUES[None])
    assert opened(path, axes=axes, variables=["p"]).times_of(0).values[1] == 0.5
    del arrays["p_0003"]
    with pytest.raises(OrthoSolverError, match="missing between `p_0002` and `p_0004`"):
        opened(write(arrays), axes=axes)


def test_a_scalar_field_beside_a_vector_is_not_dropped():
    arrays, axes = {"velocity": VALUES, "p": VALUES[..., 0]}, ("time", "x", "channel")
    with pytest.raises(OrthoSolverError, match=r"which arrays are the fields: `p`.*`velocity`"):
        opened(write(arrays), axes=axes)
    with open_source(arrays, Reading(axes=axes)) as file:
        assert file.channels == ("velocity_0", "velocity_1", "p")
