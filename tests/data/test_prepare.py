import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orthosolver import OrthoSolverError
from orthosolver.data.prepared import read_metadata, read_split
from orthosolver.data.windows import split_trajectories, stride_for
from orthosolver.utils.paths import prepared_folder
from stages import download, preprocess
from tests.helpers import prepare_waves, waves

FOLDER = prepared_folder("waves")
SHARES = {"validation": 0.1, "test": 0.2}


def test_the_test_split_is_the_last_fifth():
    assert split_trajectories(10_000, SHARES, 10_000, "file") == {
        "train": range(7000),
        "validation": range(7000, 8000),
        "test": range(8000, 10_000),
    }


@given(count=st.integers(3, 500), at_most=st.integers(3, 500))
def test_a_smaller_run_stays_inside_the_whole_files_splits(count, at_most):
    whole, parts = (split_trajectories(count, SHARES, limit, "file") for limit in (count, at_most))
    assert [index for part in whole.values() for index in part] == list(range(count))
    for name, part in parts.items():
        assert part
        assert set(part) <= set(whole[name])


@pytest.mark.parametrize(
    ("length", "points", "stride"),
    [(1024, 256, 4), (128, 64, 2), (100, 30, 2), (101, 32, 1), (8, 64, 1)],
)
def test_the_stride_divides_the_axis(length, points, stride):
    assert stride_for(length, points) == stride


def test_statistics_come_from_train_alone_and_undo_exactly(project):
    values = waves(frames=7, grid=(64, 6), channels=2) * np.float32([1, 1e6])
    values[14:] *= 100
    prepare_waves(project(), values)

    used, description = values[:, :5, ::2].astype(float), read_metadata(FOLDER)
    statistics, axes = description.statistics, (0, 1, 2, 3)
    assert (description.grid, description.strides) == ((32, 6), (2, 1))
    np.testing.assert_allclose(statistics.mean, used[:14].mean(axes))
    np.testing.assert_allclose(statistics.std, used[:14].std(axes))
    changes = used[:14, 2:] - used[:14, 1:-1]
    np.testing.assert_allclose(statistics.step, np.sqrt(np.square(changes).mean(axes)))
    stored = np.concatenate([read_split(FOLDER, s)[:] for s in ("train", "validation", "test")])
    np.testing.assert_allclose(stored * statistics.std + statistics.mean, used, rtol=1e-5)


@pytest.mark.parametrize(
    ("settings", "selection"),
    [
        ({"first_frame": 3, "time_stride": 2, "space_stride": 1}, np.s_[:, 3:12:2]),
        ({"frames_out": "rest", "time_stride": 5, "space_stride": 4}, np.s_[:, ::5, ::4]),
        ({"time_stride": {"1d": 2, "2d": 1, "3d": 1, "waves": 3}}, np.s_[:, :13:3, ::2]),
        ({"space_stride": 5, "local": {"waves": {"path": "waves.h5"}}}, np.s_[:, :5, ::5]),
    ],
)
def test_strides_and_the_first_frame_choose_the_values(project, settings, selection):
    values = waves(frames=21, grid=(64,))
    prepare_waves(project({f"data.{key}": value for key, value in settings.items()}), values)
    description, frames = read_metadata(FOLDER), range(21)[selection[1]]
    stored = (
        read_split(FOLDER, "test")[:] * description.statistics.std + description.statistics.mean
    )
    np.testing.assert_allclose(stored, values[16:][selection], rtol=1e-5)
    assert description.shape("test") == stored.shape
    assert (description.first_frame, description.time_stride) == (frames.start, frames.step)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"space_stride": 5}, "space_stride 5 does not divide the periodic grid"),
        ({"space_stride": 32}, "space_stride 32 leaves one point"),
        ({"time_stride": 3}, "has 12 frames, but needs 13"),
        ({"first_frame": 10, "frames_out": "rest"}, "has 12 frames, but needs 13"),
        ({"first_frame": 1, "time_stride": 2}, "trajectory 4, frame 7 has NaN .* in v"),
    ],
)
def test_settings_that_do_not_fit_the_file_are_named(project, settings, message):
    values = waves(frames=12, channels=2)
    values[4, 7, 9, 1] = np.inf
    with pytest.raises(OrthoSolverError, match=f"waves.h5: .*{message}"):
        prepare_waves(project({f"data.{key}": value for key, value in settings.items()}), values)


@pytest.mark.parametrize("constant", [0, 0.1])
def test_a_constant_channel_normalizes_to_zero(project, constant):
    values = waves(channels=2).astype(float)
    values[..., 1] = constant
    prepare_waves(project(), values)
    np.testing.assert_allclose(read_split(FOLDER, "train")[..., 1], 0, atol=1e-12)
    assert read_metadata(FOLDER).statistics.step[1] > 0


@pytest.mark.parametrize(
    ("value", "message"),
    [(-np.inf, "has NaN or infinite"), (1e18, "reaches 1e"), (0, "is zero")],
)
def test_a_bad_frame_is_named_and_earlier_output_stays(project, value, message):
    params, values = project(), waves()
    prepare_waves(params, values)
    before = {path: path.read_bytes() for path in FOLDER.iterdir()}
    values[18, 3] = value
    with pytest.raises(OrthoSolverError, match=f"waves.h5: trajectory 18, frame 3 {message}"):
        prepare_waves(params, values)
    assert {path: path.read_bytes() for path in FOLDER.iterdir()} == before
    assert list(FOLDER.parent.iterdir()) == [FOLDER]


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((2, 5, 8), "has 5 frames, but a split in time needs 25"),
        ((9, 4, 8), "has 4 frames"),
        ((9, 5, 2**40), "past the limit"),
        ((9, 5, 10007, 10007), "lower size.points"),
    ],
)
def test_a_file_of_an_unusable_size_is_refused(project, shape, message):
    params = project()
    with h5py.File("waves.h5", "w") as file:
        file.create_dataset("tensor", shape, "f4", chunks=True, fillvalue=1)
    download.main(params, "waves")
    with pytest.raises(OrthoSolverError, match=f"waves.h5: .*{message}"):
        preprocess.main(params, "waves")
