import pickle
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import xarray
from hypothesis import given
from hypothesis import strategies as st

from orthosolver import OrthoSolverError
from orthosolver.config.schema import Reading
from orthosolver.data.io import open_trajectories, variables
from tests.formats import FORMATS, write
from tests.helpers import read_all, read_inputs, waves

ORDER = ["sample", "time", "x", "y", "z", "channel"]
WITH_NAMES = [kind for kind in FORMATS if kind != "npy"]


@pytest.fixture(scope="module")
def stem(tmp_path_factory):
    return tmp_path_factory.mktemp("formats") / "mes données"


@st.composite
def stored_arrays(draw):
    """Values as (sample, time, *space, channel); the same as a user holds them; and its axes."""
    space = draw(st.lists(st.sampled_from("xyz"), min_size=1, unique=True).map(sorted))
    optional = draw(st.lists(st.sampled_from(["sample", "channel"]), unique=True))
    sizes = {axis: draw(st.integers(2, 7)) for axis in ("time", *space)}
    sizes |= {axis: draw(st.integers(1, 4)) for axis in optional}
    axes, ordered = draw(st.permutations(list(sizes))), sorted(sizes, key=ORDER.index)
    dtype = draw(st.sampled_from(["<f2", ">f2", "<f4", ">f4", "<f8", ">f8", ">i2"]))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    values = (100 * rng.normal(size=[sizes[axis] for axis in ordered])).astype(dtype)
    held = values.transpose([ordered.index(axis) for axis in axes])
    shape = [sizes.get(axis, 1) for axis in ("sample", "time", *space, "channel")]
    return values.reshape(shape), held.copy(draw(st.sampled_from("CF"))), axes


@pytest.mark.parametrize("kind", FORMATS)
@given(stored=stored_arrays(), stride=st.integers(1, 3))
def test_any_shape_order_and_type_reads_back(stem, kind, stored, stride):
    expected, held, axes = stored
    path = write(kind, stem, u=held)
    np.testing.assert_array_equal(read_all(path, axes=axes), expected)
    selection = (slice(1, None, stride), slice(None, None, stride))
    with open_trajectories(path, Reading(axes=tuple(axes))) as file:
        np.testing.assert_array_equal(file.read(file.count - 1, selection), expected[-1][selection])


@given(stored=stored_arrays())
def test_netcdf_dimensions_name_the_axes(stem, stored):
    expected, held, axes = stored
    spelt = [{"sample": "run", "time": "t", "x": "lon"}.get(axis, axis) for axis in axes]
    xarray.DataArray(held.astype(float), dims=spelt, name="u").to_netcdf(stem.with_suffix(".nc"))
    np.testing.assert_array_equal(read_all(stem.with_suffix(".nc")), expected)


@pytest.mark.parametrize("kind", FORMATS)
def test_an_order_is_never_guessed(stem, kind):
    path = write(kind, stem, u=np.ones((100, 20, 64)))
    with pytest.raises(OrthoSolverError, match=r"données.*shape \(100, 20, 64\).* is ambiguous"):
        read_all(path)
    with pytest.raises(OrthoSolverError, match=r"\(100, 20, 64\).*`axes` names 2: time, x"):
        read_all(path, axes=["time", "x"])


@pytest.mark.parametrize("kind", WITH_NAMES)
def test_the_fields_are_never_guessed(stem, kind):
    values, axes = waves(3, 4, (5,), 2), ["sample", "time", "x"]
    path = write(kind, stem, h=values[..., 0], q=values[..., 1])
    with pytest.raises(OrthoSolverError, match="ambiguous which arrays are the fields"):
        read_all(path, axes=axes)
    with pytest.raises(OrthoSolverError, match="`H` is missing; did you mean h"):
        read_all(path, axes=axes, variables=["H"])
    np.testing.assert_equal(read_all(path, axes=axes, variables=["q", "h"]), values[..., ::-1])


@pytest.mark.parametrize("kind", ["hdf5", "npz", "matlab", "matlab 7.3"])
def test_the_fno_papers_layout_with_parameters_and_static_fields(stem, kind):
    values, rng = waves(3, 4, (5, 6)), np.random.default_rng(0)
    given = {"nu": rng.random(3), "g": 9.8, "a": rng.random((3, 5, 6)), "mask": rng.random((5, 6))}
    path = write(kind, stem, u=np.moveaxis(values[..., 0], 1, -1), t=np.arange(4.0), **given)
    reading = {"axes": ["sample", "x", "y", "time"], "parameters": ["nu", "g"]}
    np.testing.assert_array_equal(read_all(path, **reading), values)
    inputs = read_inputs(path, **reading, static=["a", "mask"])
    for name, expected in (given | {"nu": given["nu"][:, None, None]}).items():
        np.testing.assert_array_equal(inputs[name], np.broadcast_to(expected, (3, 5, 6)))
    with pytest.raises(OrthoSolverError, match=r"`t` has shape .* expected \(3, 5, 6\)"):
        read_inputs(path, **reading, static=["t"])


def test_interleaved_samples_are_read_a_block_at_a_time(stem, monkeypatch):
    values, loads, load = waves(10, 4, (5,)), [], h5py.Dataset.__getitem__
    path = write("hdf5", stem, u=np.moveaxis(values[..., 0], 0, -1))
    monkeypatch.setattr(variables, "BLOCK_BYTES", 4 * values[0].nbytes)
    monkeypatch.setattr(h5py.Dataset, "__getitem__", lambda *a: loads.append(a) or load(*a))
    np.testing.assert_array_equal(read_all(path, axes=["time", "x", "sample"]), values)
    assert len(loads) == 3


def test_netcdf_is_unpacked_as_xarray_unpacks_it(stem):
    values, path = waves(2, 4, (5,))[..., 0], stem.with_suffix(".nc")
    values[1, 2, 3] = np.nan
    fields = {"h": (["run", "time", "x"], values), "q": (["x", "time", "run"], values.T)}
    packing = {"dtype": "i2", "scale_factor": 0.01, "add_offset": 3.0, "_FillValue": -999}
    xarray.Dataset(fields, {"x": np.arange(5)}).to_netcdf(path, encoding={"h": packing})
    expected = np.stack([xarray.load_dataset(path)["h"], values], axis=-1)
    np.testing.assert_allclose(read_all(path), expected, equal_nan=True)


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("kept", [0, 0.1, 0.9])
def test_a_truncated_file_is_refused(stem, kind, kept):
    path = write(kind, stem, u=waves()[..., 0])
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(OrthoSolverError, match=r"données.*: not a "):
        read_all(path, axes=["sample", "time", "x"])


@pytest.mark.parametrize("kind", ["hdf5", "npy", "npz", "matlab", "matlab 7.3"])
def test_complex_values_are_two_channels(stem, kind):
    values = read_all(write(kind, stem, u=np.full((3, 4), 2 + 1j)), axes=["time", "x"])
    np.testing.assert_array_equal(values, np.broadcast_to([2, 1], (1, 3, 4, 2)))


class Payload:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".mat", ".h5", ".nc", ".pkl", ".pt"])
@pytest.mark.parametrize("save", [pickle.dump, torch.save, np.save, np.savez])
def test_a_pickle_is_never_opened(tmp_path, suffix, save):
    path, payload = tmp_path / f"data{suffix}", np.full((2, 2), Payload(tmp_path / "ran"))
    with path.open("wb") as file:
        save(*((file, payload) if save in (np.save, np.savez) else (payload, file)))
    with pytest.raises(OrthoSolverError, match=path.name):
        read_all(path, axes=["time", "x"])
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((10**9, 2, 2, 1), "1,000,000,000 trajectories are past the limit of 10,000,000"),
        ((2, 10**9, 2, 1), "1,000,000,000 frames are past the limit of 100,000,000"),
        ((2, 2, 10**9, 1), "1,000,000,000 points along x are past the limit of 16,777,216"),
        ((2, 2, 2, 10**9), "1,000,000,000 channels, past the limit of 1,024"),
    ],
)
def test_a_declared_size_past_a_limit_is_refused(stem, shape, message):
    with h5py.File(stem.with_suffix(".h5"), "w") as file:
        file.create_dataset("u", shape, "f4", chunks=True)
    with pytest.raises(OrthoSolverError, match=f"{message}.* check the order of the axes"):
        read_all(stem.with_suffix(".h5"), axes=["sample", "time", "x", "channel"])


def test_an_archive_that_declares_more_than_the_memory_is_refused(stem):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6, 8)}
    with (
        zipfile.ZipFile(stem.with_suffix(".npz"), "w") as zipped,
        zipped.open("u.npy", "w") as file,
    ):
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(OrthoSolverError, match=r"64,000.0 GB of memory.*save it as .npy"):
        read_all(stem.with_suffix(".npz"), axes=["sample", "time", "x"])
