import numpy as np
import pytest

from orthosolver import OrthoSolverError
from orthosolver.config.parsing import parse
from orthosolver.config.schema import Reading
from orthosolver.data.io import open_trajectories
from tests.formats import FORMATS, write
from tests.helpers import read_all, read_inputs, waves

AXES = ["time", "x", "channel"]


@pytest.mark.parametrize("kind", FORMATS)
def test_a_trajectory_in_each_file_in_natural_order(tmp_path, kind):
    values = waves(4, channels=2)
    for number, trajectory in zip([2, 9, 10, 100], values, strict=True):
        path = write(kind, tmp_path / f"run{number}", u=trajectory)
    (tmp_path / "notes.txt").write_text("not data")
    (tmp_path / f"._{path.name}").write_text("what macOS leaves")
    np.testing.assert_array_equal(read_all(tmp_path, axes=AXES), values)
    np.testing.assert_array_equal(read_all(tmp_path, axes=AXES, glob="run1*"), values[2:])


def test_files_in_subfolders_each_with_a_parameter_and_its_own_length(tmp_path):
    values = waves(3, frames=8)
    for number, frames in enumerate([8, 6, 7]):
        (tmp_path / f"case {number}").mkdir()
        write("npz", tmp_path / f"case {number}" / "out", u=values[number, :frames], nu=number / 8)
    reading = {"axes": AXES, "glob": "*/out.npz", "parameters": ["nu"]}
    with open_trajectories(tmp_path, parse(Reading, reading)) as file:
        for number, frames in enumerate([8, 6, 7]):
            read = file.read(number, (slice(None),))
            np.testing.assert_array_equal(read, values[number, :frames])
    assert read_inputs(tmp_path, **reading)["nu"][:, 0].tolist() == [0, 0.125, 0.25]


def test_a_file_that_differs_from_the_first_is_named(tmp_path):
    np.save(tmp_path / "a.npy", waves()[0])
    np.save(tmp_path / "b.npy", waves(grid=(31,))[0])
    with pytest.raises(OrthoSolverError, match=r"b.npy: has the grid \(31,\), but .*a.npy has"):
        read_all(tmp_path, axes=AXES)


def test_a_folder_with_nothing_to_read_is_refused(tmp_path):
    with pytest.raises(OrthoSolverError, match="no file in this folder ends in"):
        read_all(tmp_path)
    with pytest.raises(OrthoSolverError, match=r"no file in this folder matches \*.npy"):
        read_all(tmp_path, glob="*.npy")
