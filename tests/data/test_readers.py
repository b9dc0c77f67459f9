import h5py
import numpy as np
import pytest

from orthosolver import OrthoSolverError
from orthosolver.datasets.benchmarks import BENCHMARKS, PUBLISHED
from tests.helpers import read_all, read_inputs, sample, waves, write_groups

FIELDS = ("density", "pressure", "Vx", "Vy", "Vz")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "données 1.h5"


def write_arrays(path, arrays, grid=()):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        file.update({f"{a}-coordinate": np.arange(n) for a, n in zip("xyz", grid, strict=False)})


@pytest.mark.parametrize("dtype", ["f4", ">f8"])
@pytest.mark.parametrize("leading", [(6,), (1, 6), (2, 3)])
def test_tensor_layout(path, dtype, leading):
    values = waves(6, 4, (8,))
    write_arrays(path, {"tensor": values.reshape(*leading, 4, 8).astype(dtype)}, (8,))
    np.testing.assert_array_equal(read_all(path), values)


@pytest.mark.parametrize("with_coordinates", [True, False])
@pytest.mark.parametrize("grid", [(8,), (4, 5), (3, 4, 5)])
def test_fields_layout(path, grid, with_coordinates):
    values = waves(3, 4, grid, len(grid) + 2)
    arrays = dict(zip(FIELDS, np.moveaxis(values, -1, 0), strict=False))
    write_arrays(path, arrays, grid if with_coordinates else ())
    np.testing.assert_array_equal(read_all(path), values)


def test_shallow_water_has_its_grid_beside_each_trajectory(path):
    values = waves(3, 4, (6, 6))
    write_groups(path, values)
    with h5py.File(path, "a") as file:
        file.update({f"{n:04}/grid/{axis}": np.arange(6) for n in range(3) for axis in "xyt"})
    np.testing.assert_array_equal(read_all(path), values)


def test_a_single_test_case_has_no_leading_axis_and_unused_space_axes(path):
    values = waves(1, 4, (8,), 3)
    arrays = dict(zip(FIELDS, np.moveaxis(values[0, :, :, None, None], -1, 0), strict=False))
    write_arrays(path, arrays, (8, 1, 1))
    np.testing.assert_array_equal(read_all(path), values)


def test_incompressible_flow_has_its_force_as_an_input(path):
    values, force = waves(2, 4, (5, 6), 3), waves(2, 1, (5, 6), 2)[:, 0]
    write_arrays(path, {"velocity": values[..., :2], "particles": values[..., 2:], "force": force})
    np.testing.assert_array_equal(read_all(path), values)
    np.testing.assert_equal(read_inputs(path), {"force_x": force[..., 0], "force_y": force[..., 1]})


def test_variables_choose_and_order_the_channels(path):
    values = waves(3, 4, (8,), 3)
    write_arrays(path, dict(zip(FIELDS, np.moveaxis(values, -1, 0), strict=False)))
    np.testing.assert_array_equal(read_all(path, variables=["Vx", "density"]), values[..., [2, 0]])


def test_groups_are_read_in_numeric_order(path):
    values = waves(4, 3, (4, 5), 2)
    write_groups(path, values, first=9998)
    np.testing.assert_array_equal(read_all(path), values)


@pytest.mark.parametrize(
    ("arrays", "grid", "message"),
    [
        ({"u": np.ones((2, 3, 4))}, (), r"shape \(2, 3, 4\), and .* is ambiguous"),
        ({"tensor": np.ones((3, 4))}, (), r"has shape \(3, 4\)"),
        ({"tensor": np.ones((2, 3, 4), complex)}, (), "is complex; name its `axes`"),
        ({"tensor": np.ones((0, 3, 4))}, (), "must hold numbers"),
        (dict.fromkeys(FIELDS[:3], np.ones((2, 3, 4, 4))), (4, 4), "`Vy` is missing"),
        (dict.fromkeys(FIELDS[:2], np.ones((2, 3, 4))) | {"Vx": np.ones((2, 3, 5))}, (), "differ"),
        (
            dict.fromkeys(["0000/data", "0002/data"], np.ones((2, 3, 1))),
            (),
            "group 0001 is missing",
        ),
        ({"0000/data": np.ones((2, 3, 1)), "0001/x": 1}, (), "`0001/data` is missing"),
        ({"0000/data": np.ones((2, 3, 1)), "0001/data": np.ones((2, 4, 1))}, (), "differ.*0001"),
        ({"0000/data": np.ones((2, 3))}, (), r"has shape \(2, 3\)"),
    ],
)
def test_a_malformed_file_is_refused_by_name(path, arrays, grid, message):
    write_arrays(path, arrays, grid)
    with pytest.raises(OrthoSolverError, match=f"données 1.h5: .*{message}"):
        read_all(path)


def test_a_missing_or_truncated_file_is_refused(path):
    with pytest.raises(OrthoSolverError, match="no such file"):
        read_all(path)
    write_groups(path, waves())
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(OrthoSolverError, match="not a whole HDF5 file"):
        read_all(path)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("advection", (64, 21, 1024, 1)),
        ("burgers", (200, 21, 1024, 1)),
        ("ns1d", (48, 21, 1024, 3)),
        ("diffusion_sorption", (40, 21, 1024, 1)),
        ("reaction1d", (40, 21, 1024, 1)),
        ("ns2d", (7, 21, 128, 128, 4)),
        ("reaction2d", (10, 21, 128, 128, 2)),
    ],
)
def test_files_from_pdebenchs_generators(name, shape):
    assert read_all(sample(PUBLISHED[name].name)).shape == shape
    assert BENCHMARKS[name].dimensions == len(shape) - 3
