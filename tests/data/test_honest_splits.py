"""Repeats, forecasts and fill values never count as data that is new."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr

import orthosolver
from orthosolver import OrthoSolverError, OrthoSolverWarning
from orthosolver.api.keywords import Keywords, prepare_for_fit
from orthosolver.cli import main
from orthosolver.data.fingerprints import prints_of
from orthosolver.data.io import open_trajectories
from orthosolver.data.prepared import read_maps, read_metadata, read_split
from orthosolver.models.orthosolver import OrthoSolver
from tests.helpers import ROOT, forecaster, read_all
from tests.meaningful import noise, prepare, split

pytestmark = pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")

DIMENSIONS = ("sample", "time", "x")


def numbered(runs, frames):
    """Frame t of run r has 1000 r + t at its first point."""
    values = noise(runs, frames, 8, 1)
    values[:, :, 0, 0] = 1000 * np.arange(runs)[:, None] + np.arange(frames)
    return values


def pieces_of(runs, length, starts):
    segments = [run[start : start + length] for run in runs for start in starts]
    return np.random.default_rng(0).permutation(segments)


def dataset(values):
    return xr.Dataset({"u": (DIMENSIONS, values[..., 0])})


def frames_of(folder):
    """The numbers of the frames in each split."""
    data = read_metadata(folder)
    (mean,), (std,) = data.statistics.mean, data.statistics.std
    stored = {part: read_split(folder, part).end_to_end()[:] for part in data.trajectories}
    return {p: set(np.round(own[:, 0, 0] * std + mean).tolist()) for p, own in stored.items()}


def prepared(folder, values, **settings):
    keywords = Keywords.of({"periodic": False, "noise": 0} | settings, OrthoSolver)
    prepare_for_fit(values, keywords, folder / "prepared", None)
    return frames_of(folder / "prepared")


def test_overlapping_windows_of_one_run_are_split_along_it(tmp_path):
    with pytest.warns(OrthoSolverWarning, match="trajectory .* shares frames with"):
        found = prepared(tmp_path, pieces_of(numbered(1, 60), 20, range(41)))
    assert found == {"train": set(range(38)), "validation": set(range(37, 60))}
    assert read_metadata(tmp_path / "prepared").whole_frames == sum(range(2, 20)) + 19 * 20


def test_three_splits_of_overlapping_windows_share_no_step(tmp_path):
    found = prepared(tmp_path, pieces_of(numbered(1, 49), 10, range(40)), test=0.1)
    assert found["test"] == set(range(36, 49))
    assert found["validation"] == set(range(24, 37))
    assert found["train"] == set(range(25))


@pytest.mark.parametrize("stride", [1, 2])
def test_windows_of_several_runs_stay_with_their_run(tmp_path, stride):
    found = prepared(tmp_path, pieces_of(numbered(10, 24), 20, [0, 1, 3]), time_stride=stride)
    train, validation = ({frame // 1000 for frame in own} for own in found.values())
    assert (len(train), len(validation), len(train | validation)) == (9, 1, 10)


def test_a_run_in_two_files_and_precisions_is_used_once(tmp_path):
    values = numbered(10, 6)
    dataset(values).to_netcdf(tmp_path / "a.nc")
    dataset(values[::-1].astype("f4")).to_netcdf(tmp_path / "b.nc")
    found = prepared(tmp_path, tmp_path)
    assert not found["train"] & found["validation"]
    assert (read_metadata(tmp_path / "prepared").whole_frames, len(found["train"])) == (54, 54)


@pytest.mark.parametrize("copies", [2, 5])
def test_copies_of_one_run_are_split_in_time(tmp_path, copies):
    found = prepared(tmp_path, numbered(1, 60).repeat(copies, 0))
    assert found == {"train": set(range(54)), "validation": set(range(54, 60))}


def test_a_split_in_time_holds_out_only_the_later_of_two_overlapping_runs(tmp_path):
    found = prepared(tmp_path, pieces_of(numbered(1, 90), 60, [0, 30]))
    assert found == {"train": set(range(84)), "validation": set(range(84, 90))}


def test_long_runs_that_mostly_overlap_are_split_in_time(tmp_path):
    found = prepared(tmp_path, pieces_of(numbered(1, 220), 200, [0, 10, 20]))
    assert found == {"train": set(range(201)), "validation": set(range(200, 220))}


def test_copies_that_no_split_can_part_are_refused(tmp_path):
    with pytest.raises(OrthoSolverError, match=r"repeat each other.*A split in time fails too"):
        prepared(tmp_path, numbered(1, 3).repeat(5, 0))


@pytest.mark.filterwarnings("error::orthosolver.OrthoSolverWarning")
@pytest.mark.parametrize("shared", [np.s_[:1], np.s_[4:]])
def test_a_common_start_or_a_common_cycle_relates_no_runs(tmp_path, shared):
    values = numbered(10, 8)
    values[:, shared] = values[0, shared]
    prepared(tmp_path, values, axes=[*DIMENSIONS, "channel"])
    assert read_metadata(tmp_path / "prepared").whole_frames == 72


def test_a_test_file_loses_the_runs_that_were_trained_on(project):
    values, apart = numbered(13, 4), {"data.test_files": {"mine": "b.nc"}}
    dataset(values[[0, 10, 9, 12]]).to_netcdf(Path("b.nc"))
    prepare(project, dataset(values[:10]), overrides=apart)
    assert {frame // 1000 for frame in frames_of(split("test").path.parent)["test"]} == {10, 12}
    dataset(values[:3]).to_netcdf("b.nc")
    with pytest.raises(OrthoSolverError, match=r"left for the test split.*b\.nc: trajectory 0"):
        prepare(project, None, overrides=apart)


def test_stored_fingerprints_are_those_of_today():
    folder = ROOT / "tests" / "stored" / "version11" / "prepared"
    runs = np.arange(4 * 4 * 8).reshape(4, 4, 8, 1) ** 2 % 251
    assert read_split(folder, "train").shape == read_metadata(folder).shape("train")
    assert set(read_maps(folder).trained) == {each for run in runs[:3] for each in prints_of(run)}


def test_a_forecast_is_continued_but_is_never_truth(project):
    model = forecaster(channels=1).eval()
    model.save("m.safetensors")
    Path("runs").mkdir()
    (runs := dataset(noise(4, 6, 8, 1))).to_netcdf("runs/a.nc")
    before = orthosolver.evaluate(model, "runs")
    main(["predict", "m.safetensors", "runs", "--steps", "6", "--out", "runs/later.nc"])
    model.rollout(runs.u, 6).to_netcdf("runs/rolled.nc", format="NETCDF3_64BIT")
    with pytest.warns(OrthoSolverWarning, match=r"later\.nc: is a forecast.* 1 more"):
        assert orthosolver.evaluate(model, "runs") == before
    for source in ("runs/later.nc", ["runs/a.nc", "runs/later.nc"], model.rollout(runs.u, 6)):
        for use in (orthosolver.evaluate, orthosolver.calibrate, lambda _, s: orthosolver.fit(s)):
            with pytest.raises(OrthoSolverError, match="is a forecast"):
                use(model, source)
    main(["predict", "m.safetensors", "runs/later.nc", "--steps", "2", "--out", "on.nc"])
    assert xr.load_dataset("on.nc").u.shape == (4, 2, 8)


def test_a_forecast_of_an_earlier_release_is_known():
    with open_trajectories(ROOT / "tests" / "stored" / "version4" / "predicted.nc") as file:
        assert file.forecast


def read_back(folder, values, **reading):
    with h5py.File(folder / "a.h5", "w") as file:
        file["u"] = values
    return read_all(folder / "a.h5", axes=DIMENSIONS, **reading)[..., 0]


@pytest.mark.parametrize(("level", "fill"), [(15, -999), (0, 9999), (300, 1e20), (1000, 999.9)])
def test_a_usual_fill_is_missing_unless_another_is_stated(tmp_path, level, fill):
    values = (level + noise(2, 4, 8)).astype("f4")
    values[..., :2] = fill
    with pytest.warns(OrthoSolverWarning, match="in u is taken to mark missing points"):
        found = read_back(tmp_path, values)
    assert np.isnan(found[..., :2]).all()
    np.testing.assert_array_equal(found[..., 2:], values[..., 2:])
    np.testing.assert_array_equal(read_back(tmp_path, values, fill_value=-1), values)


def test_a_pressure_that_passes_through_a_fill_is_data(tmp_path):
    values = np.round(1000 + noise(2, 6, 50), 1)
    assert (values == 999.9).any()
    np.testing.assert_array_equal(read_back(tmp_path, values), values)


def test_a_fill_that_comes_and_goes_is_a_gap(tmp_path):
    values = noise(4, 6, 8, 1)
    values[1, 3, 5] = -999
    with pytest.warns(OrthoSolverWarning, match="has gaps"):
        prepared(tmp_path, values)
    recorded = read_split(tmp_path / "prepared", "train").as_recorded().end_to_end()[:]
    assert np.argwhere(np.isnan(recorded)).tolist() == [[9, 5, 0]]
