"""Files as NetCDF libraries, MATLAB, Zarr and Dedalus write them."""

import zipfile
from pathlib import Path

import h5py
import hdf5plugin
import hdf5storage
import netCDF4
import numpy as np
import pytest
import scipy.io
import xarray as xr
import zarr
from numpy.testing import assert_allclose, assert_array_equal

from orthosolver import OrthoSolverError, OrthoSolverWarning
from orthosolver.utils import paths
from stages import check
from tests.helpers import read_all
from tests.meaningful import noise, opened

pytestmark = pytest.mark.usefixtures("project")
NAN = np.nan


def write_netcdf(form):
    def write(stored, attributes):
        attributes = dict(attributes)
        with netCDF4.Dataset("u.nc", "w", format=form) as file:
            file.createDimension("time", None), file.createDimension("x", stored.shape[1])
            fill = attributes.pop("_FillValue", None)
            u = file.createVariable("u", stored.dtype, ("time", "x"), fill_value=fill)
            u.set_auto_maskandscale(False)
            u[:] = stored
            u.setncatts(attributes)
        return "u.nc"

    return write


def write_hdf5(stored, attributes):
    with h5py.File("u.h5", "w") as file:
        file["u"] = stored.astype(stored.dtype.newbyteorder(">"))
        file["u"].attrs.update(attributes)
    return "u.h5"


def write_zarr(stored, attributes):
    zarr.create_array("u.zarr", data=stored, attributes=attributes)
    return "u.zarr"


NETCDF = [write_netcdf("NETCDF4"), write_netcdf("NETCDF3_CLASSIC")]


@pytest.mark.parametrize("write", [*NETCDF, write_hdf5, write_zarr])
@pytest.mark.parametrize(
    ("kind", "stored", "attributes", "meant"),
    [
        (
            "i2",
            [1, 2, -9],
            {"scale_factor": 0.5, "add_offset": 10, "_FillValue": -9},
            [10.5, 11, NAN],
        ),
        ("i2", [1, -2, -1], {"_Unsigned": "true", "_FillValue": -1}, [1, 65534, NAN]),
        ("f4", [1, -999.9, 7], {"missing_value": [-999.9, 7.0]}, [1, NAN, NAN]),
        ("f4", [0.1, -3, 3], {"valid_range": [-0.1, 0.1]}, [0.1, NAN, NAN]),
        ("i2", [5, -1, 11], {"valid_min": 0, "valid_max": 10, "scale_factor": 2.0}, [10, NAN, NAN]),
        ("i2", [5, 50, -5], {"valid_range": [100.0, 110.0], "add_offset": 100.0}, [105, NAN, NAN]),
    ],
)
def test_cf_attributes_give_the_values_that_they_mean(write, kind, stored, attributes, meant):
    path = write(np.array([stored], kind), attributes)
    assert_allclose(read_all(path, axes=["time", "x"]).ravel(), meant, rtol=1e-6)


@pytest.mark.parametrize("kind", ["i2", "f4", "f8"])
def test_only_netcdf_has_default_fills(kind):
    stored = np.array([[1, netCDF4.default_fillvals[kind]]], kind)
    for write in NETCDF:
        assert_array_equal(read_all(write(stored, {})).ravel(), [1, NAN])
    plain = read_all(write_hdf5(stored, {}), axes=["time", "x"], fill_value=-1)
    assert_array_equal(plain.ravel(), stored[0])


@pytest.mark.parametrize("form", ["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
def test_netcdf_3_is_read_whole_or_not_at_all(form):
    values = noise(4, 5)
    path = Path(write_netcdf(form)(values, {"units": "m/s", "valid_max": 9.0}))
    assert_array_equal(read_all(path)[0, ..., 0], values)
    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(OrthoSolverError, match=r"u.nc: not a whole NetCDF file"):
        read_all(path)


@pytest.mark.parametrize("compression", [hdf5plugin.Zstd(), hdf5plugin.Blosc(), hdf5plugin.LZ4()])
def test_plugin_compressions(compression):
    values = noise(20, 64).round(1)
    with h5py.File("u.h5", "w") as file:
        file.create_dataset("u", data=values, **compression)
    assert_array_equal(read_all("u.h5", axes=["time", "x"])[0, ..., 0], values)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize("version", [2, 3])
def test_zarr_stores_as_xarray_writes_them(project, version):
    values = np.where(np.arange(5) == 1, NAN, noise(4, 5).round(2))
    times = xr.date_range("2001-01-01", periods=4, freq="6h")
    dataset = xr.Dataset(dict.fromkeys("uv", (("time", "x"), values)), {"time": times})
    packed = {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -999}
    dataset.to_zarr("a.zarr", zarr_format=version, encoding={"u": packed, "v": {"_FillValue": 9.0}})
    assert_allclose(read_all("a.zarr")[0], np.stack([values, values], -1))
    assert opened("a.zarr").times_of(0).units.startswith("hours since 2001-01-01")
    params = project({"data.local.waves": {"path": "a.zarr"}})
    plan = paths.PLANS / "waves" / "preprocess.json"
    check.main(params)
    before = plan.read_text()
    zarr.open("a.zarr", mode="r+")["v"][0, 0] = 1
    check.main(params)
    assert plan.read_text() != before


def test_a_pickle_in_a_zarr_store_is_not_opened():
    zarr.create_array("u.zarr", data=noise(2, 3), zarr_format=2, compressors={"id": "pickle"})
    with pytest.raises(OrthoSolverError, match="pickle"):
        read_all("u.zarr", axes=["time", "x"])


def test_an_archive_under_another_name_is_called_one():
    with zipfile.ZipFile("u.nc", "w") as archive:
        archive.writestr("data_0.nc", "")
    with pytest.raises(OrthoSolverError, match=r"u.nc: is a zip archive"):
        read_all("u.nc")


@pytest.mark.parametrize("save", [scipy.io.savemat, hdf5storage.savemat])
def test_a_complex_field_is_two_channels_unless_it_is_round_off(save):
    psi = np.exp(1j * np.arange(4)[:, None]) * noise(1, 6)  # real in its first frame
    save("u.mat", {"psi": psi, "u": np.fft.ifft(np.fft.fft(psi.real))})
    reading = {"axes": ["time", "x"], "variables": ["psi", "u"]}
    assert opened("u.mat", **reading).channels == ("psi_real", "psi_imag", "u")
    assert_allclose(read_all("u.mat", **reading)[0], np.stack([psi.real, psi.imag, psi.real], -1))


def test_a_field_that_turns_complex_in_a_later_run_is_refused():
    np.save("u.npy", noise(2, 3, 4) * np.array([1, 1j])[:, None, None])
    with pytest.raises(OrthoSolverError, match="complex elsewhere"):
        read_all("u.npy", axes=["sample", "time", "x"])


def test_levels_and_labels_name_the_channels():
    dimensions, values = ("time", "plev", "lat", "lon"), noise(3, 2, 4, 5)
    fields = {"t": (dimensions, values), "p": (("time", "lat", "lon"), values[:, 0])}
    fields["edge"] = (("time", "lat"), values[:, 0, :, 0])
    xr.Dataset(fields, {"plev": [850, 500.5]}).to_netcdf("a.nc")
    with pytest.warns(OrthoSolverWarning, match="`edge`.*left out"):
        assert opened("a.nc").channels == ("t_850", "t_500.5", "p")
    assert_array_equal(read_all("a.nc", variables=["t"])[0], values.transpose(0, 3, 2, 1))
    state = xr.DataArray(values[..., 0], {"channel": ["rho", "Vx"]}, ("time", "channel", "x"), "q")
    for form in ("NETCDF4", "NETCDF3_CLASSIC"):
        state.to_netcdf("b.nc", format=form)
        file = opened("b.nc")
        assert (file.channels, file.aliases, file.vectors) == (
            ("rho", "Vx"),
            ("q_0", "q_1"),
            (("Vx",),),
        )


def test_dimensions_are_known_by_their_attributes():
    along = {"a": {"units": "days since 2000-1-1"}, "b": {"axis": "Y"}, "c": {"units": "degrees_E"}}
    coordinates = {name: (name, [0.0, 1, 2], attributes) for name, attributes in along.items()}
    xr.Dataset({"u": (tuple(along), noise(3, 3, 3))}, coordinates).to_netcdf("a.nc")
    assert_array_equal(read_all("a.nc")[0, ..., 0], noise(3, 3, 3).transpose(0, 2, 1))


@pytest.mark.parametrize("meshes", [False, True])
def test_a_mat_file_with_its_x_and_t(meshes):
    x, t, u = np.linspace(0, 2, 6), 0.4 * np.arange(4), noise(6, 4)
    beside = dict(zip("XT", np.meshgrid(x, t, indexing="ij"), strict=True))
    scipy.io.savemat("u.mat", {"usol": u} | (beside if meshes else {"x": x, "t": t[:, None]}))
    file = opened("u.mat")
    assert_array_equal(read_all("u.mat")[0, ..., 0], u.T)
    assert_array_equal(file.coordinates[0].values, x)
    assert_array_equal(file.times_of(0).values, t)


def test_a_snapshot_matrix_unfolds_as_its_writer_folded_it():
    field = noise(7, 4, 3)
    scipy.io.savemat("w.mat", {"w": field.reshape(7, -1, order="F").T, "nx": 4, "ny": 3})
    np.save("w.npy", field.reshape(7, -1))
    with pytest.warns(OrthoSolverWarning, match=r"unfolded.*\(4, 3\)"):
        assert_array_equal(read_all("w.mat")[0, ..., 0], field)
    assert_array_equal(read_all("w.npy", axes=["time", "x"], shape=[4, 3])[0, ..., 0], field)
    swapped = read_all("w.npy", axes=["time", "y", "x"], shape=[4, 3])
    assert_array_equal(swapped[0, ..., 0], field.transpose(0, 2, 1))
    with pytest.raises(OrthoSolverError, match=r"not the grid \(4, 4\)"):
        read_all("w.npy", axes=["time", "x"], shape=[4, 4])


def write_dedalus(path, times, b, u):
    """As Dedalus 3's file handlers lay a set out."""
    with h5py.File(path, "w") as file:
        scales = {"t": ("sim_time", times), "x": ("x_hash_1", np.arange(4) / 4)}
        scales["z"] = ("z_hash_2", 1 - np.cos(np.pi * (np.arange(3) + 0.5) / 3))
        scales["constant"] = ("constant", [0.0])
        for name, values in scales.values():
            file[f"scales/{name}"] = values
            file[f"scales/{name}"].make_scale(name)
        tasks = {"b": (b, ["t", "x", "z"]), "u": (u, ["t", "", "x", "z"])}
        tasks["mean"] = (b[:, :1, :1], ["t", "constant", "constant"])
        for name, (values, labels) in tasks.items():
            task = file.create_dataset(f"tasks/{name}", data=values)
            for axis, label in zip(task.dims, labels, strict=True):
                if label:
                    axis.label = label
                    axis.attach_scale(file[f"scales/{scales[label][0]}"])


def test_the_sets_of_a_dedalus_run_are_one_run():
    b, u, times = noise(6, 4, 3), noise(6, 2, 4, 3), 0.25 * np.arange(6)
    Path("run").mkdir()
    for number, own in ((2, slice(3)), (10, slice(3, 6))):
        write_dedalus(f"run/run_s{number}.h5", times[own], b[own], u[own])
    with pytest.warns(OrthoSolverWarning, match="joined its 2 parts in time"):
        file, values = opened("run"), read_all("run")
    assert (file.axes, file.channels) == (("x", "z"), ("b", "u_x", "u_z"))
    assert file.vectors == (("u_x", "u_z"),)
    assert_array_equal(values[0], np.stack([b, u[:, 0], u[:, 1]], -1))
    assert_array_equal(file.times_of(0).values, times)


def test_a_missing_part_behind_a_link_is_named():
    layout = h5py.VirtualLayout((2, 3), "f8")
    layout[:] = h5py.VirtualSource("part.h5", "u", (2, 3))
    Path("deep").mkdir()
    with h5py.File("deep/virtual.h5", "w") as virtual, h5py.File("deep/link.h5", "w") as link:
        virtual.create_virtual_dataset("u", layout)
        link["u"] = h5py.ExternalLink("part.h5", "u")
    for name in ("virtual", "link"):
        with pytest.raises(OrthoSolverError, match=r"part.h5, which is missing"):
            read_all(f"deep/{name}.h5", axes=["time", "x"])
    with h5py.File("deep/part.h5", "w") as file:
        file["u"] = noise(2, 3)
    for name in ("virtual", "link"):
        assert_array_equal(read_all(f"deep/{name}.h5", axes=["time", "x"])[0, ..., 0], noise(2, 3))


def test_frames_that_netcdf_never_wrote_are_missing():
    with netCDF4.Dataset(NETCDF[0](np.ones((2, 3), "f4"), {}), "a") as file:
        file.createVariable("time", "f8", "time")[:] = [0, 0.5, 1]
    assert_array_equal(read_all("u.nc")[0, :, 0, 0], [1, 1, NAN])


def test_dedaluss_gradient_of_a_vector_is_one_tensor():
    write_dedalus("a.h5", np.arange(3.0), noise(3, 4, 3), noise(3, 2, 4, 3))
    with h5py.File("a.h5", "a") as file:
        task = file.create_dataset("tasks/grad(u)", data=noise(3, 2, 2, 4, 3))
        for axis, label in zip(task.dims, ["t", "", "", "x", "z"], strict=True):
            axis.label = label
    tensor = tuple(f"grad(u)_{row}_{column}" for row in "xz" for column in "xz")
    assert opened("a.h5").vectors == (("u_x", "u_z"), tensor)


def test_attributes_of_netcdfs_string_type_are_text():
    dataset = xr.Dataset({"u": (("time", "x"), noise(3, 4), {"units": "°C"})}, {"time": [0, 1, 2]})
    dataset.to_netcdf("a.nc")
    with netCDF4.Dataset("a.nc", "a") as file:
        file["time"].setncattr_string("units", "days since 2000-01-01")
    assert opened("a.nc").units == ("°C",)
    assert opened("a.nc").times_of(0).units == "days since 2000-01-01"


def test_doubles_that_matlab_stores_as_bytes_are_still_times():
    scipy.io.savemat("u.mat", {"t": np.arange(4, dtype=np.uint8), "u": noise(4, 6)})
    content = bytearray(Path("u.mat").read_bytes())
    content[144] = 6  # the first array's class becomes double, and its values stay bytes
    Path("u.mat").write_bytes(content)
    assert opened("u.mat", axes=["time", "x"]).times_of(0).measured.tolist() == [0, 1, 2, 3]
