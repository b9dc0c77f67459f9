"""From an entry in data.local to prepared data, and on to a trained model."""

import json
from itertools import pairwise
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.data.prepared import read_metadata, read_split
from orthosolver.surrogate.scoring import cases_of, relative_l2
from orthosolver.training.batches import Batches
from orthosolver.utils.paths import MODEL_FILE, Run, prepared_folder
from stages import ablate, download, evaluate, preprocess, report, train
from tests.helpers import training_of, waves
from tests.stages import without_drawing

FOLDER = prepared_folder("waves")
SPLITS = ("train", "validation", "test")
TRAIN = "train"
FULL_STABILITY_CHECKS = True  # which a field that grows steadily has to pass


@pytest.fixture
def prepare(project):
    """Save `u`, as (sample, time, *space, channel), and any other arrays. Then preprocess."""

    def run(u, entry=None, changes=None, **others):
        np.savez("waves.npz", u=u, **others)
        axes = ["sample", "time", *"xyz"[: u.ndim - 3], "channel"]
        entry = {"path": "waves.npz", "axes": axes, **(entry or {})}
        params = project({"data.local": {"waves": entry}, **(changes or {})})
        download.main(params, "waves")
        preprocess.main(params, "waves")
        return params

    return run


def physical(split):
    statistics = read_metadata(FOLDER).statistics
    return read_split(FOLDER, split)[:] * statistics.std + statistics.mean


def numbered_frames(count, frames):
    """Each frame holds its own number, from 1."""
    return np.ones((count, 1, 4, 1)) * np.arange(1, frames + 1)[:, None, None]


def frames_of(split):
    return physical(split)[:, :, 0, 0].round().astype(int) - 1


def trained(params):
    train.main(params, "waves", 0)
    model = orthosolver.load(Run("waves", "main", "orthosolver", 0).folder / MODEL_FILE)
    return model, next(cases_of(model.surrogate, read_split(FOLDER, "test")))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(frames=st.integers(15, 400), gap=st.integers(0, 30), stride=st.integers(1, 3))
def test_a_split_in_time_keeps_its_order_and_its_gap(prepare, frames, gap, stride):
    assume(frames >= 17 * stride + 2 * gap)
    prepare(numbered_frames(1, frames), {"gap": gap}, {"data.time_stride": stride})
    parts = [frames_of(split) for split in SPLITS]
    assert all((np.diff(part) == stride).all() for part in parts)
    assert all(later.min() - earlier.max() > gap for earlier, later in pairwise(parts))


def test_one_long_trajectory_is_tiled_by_its_predicted_frames(prepare):
    prepare(numbered_frames(1, 110), changes={"size.trajectories": 1000})
    # The default gap of a window, twice, leaves 100 frames to share out.
    targets = [frames_of(split)[:, 2:].ravel().tolist() for split in SPLITS]
    assert targets == [[*range(2, 68)], [*range(77, 83)], [*range(92, 110)]]
    assert read_metadata(FOLDER).statistics.mean[0] < 36  # of the training frames alone


def test_several_trajectories_can_be_split_in_time_too(prepare):
    prepare(numbered_frames(4, 25), {"split": "time"})
    assert [frames_of(split)[:, 0].tolist() for split in SPLITS] == [[0] * 4, [10] * 2, [20] * 4]


def test_a_test_file_is_the_whole_test_split(prepare):
    values = waves(25)
    np.save("held out.npy", values[20:])
    prepare(values[:20], changes={"data.test_files": {"waves": "held out.npy"}})
    for split, expected in zip(SPLITS, np.split(values, [18, 20]), strict=True):
        np.testing.assert_allclose(physical(split), expected, rtol=1e-5)


def test_every_split_has_trajectories_of_every_file(project):
    Path("runs").mkdir()
    for nu in (1, 2, 3):
        with h5py.File(f"runs/{nu}.h5", "w") as file:
            file["tensor"], file.attrs["Nu"] = waves(10)[..., 0], nu
    entry = {"path": "runs", "parameters": ["Nu"]}
    params = project({"data.local": {"waves": entry}, "size.trajectories": 30})
    download.main(params, "waves")
    preprocess.main(params, "waves")
    for split in SPLITS:
        assert set(read_split(FOLDER, split).inputs[:].ravel()) == {1, 2, 3}


@pytest.mark.parametrize(
    ("entry", "changes", "message"),
    [
        ({"gap": 3}, {}, "data.local.waves.gap: needs `split: time`"),
        ({"periodic": {"y": True}}, {}, "periodic.y: waves.npz has only the space axes x"),
        ({"parameters": ["nu"]}, {}, "waves.npz: trajectory 3 has NaN or infinite values in nu"),
        ({"split": "time"}, {"data.frames_out": "rest"}, "data.frames_out must be a number"),
        ({}, {"data.test_files": {"waves": "./waves.npz"}}, "is also trained on"),
        ({}, {"data.test_files": {"waves": "coarse.npy"}}, r"coarse.npy: no stride .* \(16,\)"),
        ({}, {"data.test_files": {"waves": "short.npy"}}, "short.npy: has 4 frames"),
    ],
)
def test_an_entry_that_does_not_fit_is_refused(prepare, entry, changes, message):
    np.save("coarse.npy", waves(grid=(16,)))
    np.save("short.npy", waves(frames=4))
    with pytest.raises(OrthoSolverError, match=message):
        prepare(waves(), entry, changes, nu=np.where(np.arange(20) == 3, np.nan, 1))


@pytest.mark.parametrize("grid", [(33,), (7, 10), (3, 5, 4)])
def test_every_stage_runs_on_odd_grids_with_walls_and_inputs(prepare, grid):
    entry = {"periodic": {"x": True}, "parameters": ["nu"], "static": ["mask"]}
    inputs = {"nu": np.linspace(1, 2, 20), "mask": np.indices(grid).sum(axis=0) % 2 == 0}
    params = prepare(waves(grid=grid).astype(">f2"), entry, {"ablate.drop": []}, **inputs)
    model, _ = trained(params)
    assert model.config.data.periodic == (True, False, False)[: len(grid)]
    train.main(params, "waves", 0, "fno")
    train.main(params, "waves", 0, "1")
    evaluate.main(params, "waves")
    ablate.main(params, "waves")
    with without_drawing():
        report.main(params)
    metrics = json.loads(Path("reports/metrics.json").read_text())["waves"]
    assert all(0 < metrics[run]["rel_l2"] < 2 for run in ("orthosolver", "fno", "K1"))
    assert "nu (1 to 1.68) and mask (0 to 1)" in Path("reports/report.md").read_text()


def test_a_channel_a_million_times_smaller_is_learned_as_well(prepare):
    values = waves(40, channels=2) * [1e-3, 1e3]
    changes = {f"{TRAIN}.steps": 150, "size.trajectories": 40}
    model, (history, truth, _) = trained(prepare(values, {"periodic": True}, changes))
    predicted = model.rollout(history, 3)
    small, large = (relative_l2(predicted[..., c], truth[..., c]).mean() for c in (0, 1))
    assert max(small, large) < 0.02  # persistence has 0.12
    assert small < 2 * large


def test_a_parameter_and_a_static_field_are_learned(prepare):
    """Each frame adds rate * source, which no single frame gives away."""
    rng = np.random.default_rng(0)
    rate, source = rng.uniform(-1, 1, 60), rng.uniform(0, 1, (60, 32))
    added = rate[:, None, None] * source[:, None] * np.arange(5)[:, None]
    values = (10 + 10 * rng.normal(size=(60, 1, 32)) + added)[..., None]
    changes = {f"{TRAIN}.steps": 200, "size.trajectories": 60}
    entry = {"parameters": ["rate"], "static": ["source"]}
    model, (history, truth, inputs) = trained(
        prepare(values, entry, changes, rate=rate, source=source)
    )

    def error(**changed):
        return (model.rollout(history, 3, inputs | changed) - truth).norm()

    assert error() < 0.2 * (history[:, -1:] - truth).norm()
    assert error() < 0.4 * min(error(rate=-inputs["rate"]), error(source=1 - inputs["source"]))


def test_a_static_field_moves_with_its_frames_under_symmetries(prepare):
    field = np.random.default_rng(0).random((20, 6, 6))
    values = np.repeat(field[:, None, ..., None], 5, axis=1) + np.arange(5).reshape(5, 1, 1, 1)
    changes = {f"{TRAIN}.symmetries": ["shift", "mirror", "swap"], f"{TRAIN}.input_noise": 0}
    params = prepare(values, {"periodic": True, "static": ["field"]}, changes, field=field)
    model, _ = trained(params)
    batches = Batches(
        read_split(FOLDER, "train"), model.surrogate, training_of(params, "waves", 2), 0
    )
    for step in range(1, 6):
        window, conditions, *_ = batches.draw(step)
        offsets = model.surrogate.to_physical(window[:, 0]) - conditions
        torch.testing.assert_close(offsets, offsets.round(), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("nu", "logarithmic"), [([1, 5], False), ([0.001, 0.1], True), ([-1, 100], False)]
)
def test_a_parameter_that_spans_decades_is_read_as_its_logarithm(prepare, nu, logarithmic):
    prepare(waves(), {"parameters": ["nu"]}, nu=np.tile(nu, 10))
    (stored,), read = read_metadata(FOLDER).inputs, np.log(nu) if logarithmic else np.array(nu)
    assert stored.logarithmic == logarithmic
    assert (stored.mean, stored.std) == pytest.approx((read.mean(), read.std()))
