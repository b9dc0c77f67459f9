import runpy
from importlib.metadata import distribution

import h5py
import numpy as np
import pytest

from orthosolver import OrthoSolverError
from orthosolver.data.prepared import read_metadata
from orthosolver.utils.paths import prepared_folder
from stages import download, preprocess
from tests.helpers import read_all, read_inputs


@pytest.fixture
def path(tmp_path):
    # By its path, since importing the package needs dependencies that this one file does not.
    writer = distribution("the_well").locate_file("the_well/utils/dummy_data.py")
    runpy.run_path(str(writer))["write_dummy_data"](tmp_path / "dummy.hdf5")
    return tmp_path / "dummy.hdf5"


def add_field(path, group, name, values, **attributes):
    with h5py.File(path, "a") as file:
        file[group][name] = values
        usual = {"sample_varying": True, "time_varying": True, "dim_varying": [True, True]}
        file[group][name].attrs.update(usual | attributes)
        file[group].attrs["field_names"] = [*file[group].attrs["field_names"], name]


def test_the_wells_own_dummy_data_reads_with_no_settings(path):
    with h5py.File(path) as file:
        np.testing.assert_array_equal(read_all(path), file["t1_fields/field"])
        constant = file["t0_fields/constant_field"][:]
    expected = {"a": np.full_like(constant, 0.25), "b": np.full_like(constant, 0.75)}
    np.testing.assert_equal(read_inputs(path), expected | {"constant_field": constant})


def test_it_is_prepared_with_its_own_boundaries(project, path):
    with h5py.File(path, "a") as file:
        file["boundary_conditions/y_periodic"].attrs["bc_type"] = "WALL"
    frames = {"data.frames_in": 1, "data.frames_out": 1}
    params = project({"data.local": {"waves": {"path": str(path)}}, **frames})
    download.main(params, "waves")
    preprocess.main(params, "waves")
    data = read_metadata(prepared_folder("waves"))
    assert (data.channels, data.periodic) == (("field_x", "field_y"), (True, False))
    assert [each.name for each in data.inputs] == ["a", "b", "constant_field"]


def test_a_matrix_field_has_a_channel_for_each_entry(path):
    stress = np.random.default_rng(0).random((2, 10, 32, 32, 2, 2))
    add_field(path, "t2_fields", "stress", stress)
    np.testing.assert_array_equal(
        read_all(path, variables=["stress_yx"])[..., 0], stress[..., 1, 0]
    )
    assert read_all(path).shape[-1] == 6


@pytest.mark.parametrize("shape", [(10, 1, 32), (10, 32)])
def test_a_field_is_repeated_along_the_axes_that_it_lacks(path, shape):
    depth = np.random.default_rng(0).random(shape)
    add_field(path, "t0_fields", "depth", depth, sample_varying=False, dim_varying=[False, True])
    expected = np.broadcast_to(depth.reshape(10, 1, 32), (2, 10, 32, 32))
    np.testing.assert_array_equal(read_all(path, variables=["depth"])[..., 0], expected)


def test_a_field_that_belies_its_attributes_is_refused(path):
    add_field(path, "t0_fields", "depth", np.ones((2, 10, 32, 31)))
    with pytest.raises(OrthoSolverError, match=r"dummy.hdf5: .*`depth` has shape \(2, 10, 32, 31"):
        read_all(path)
