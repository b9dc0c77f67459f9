import re
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orthosolver import OrthoSolverError
from orthosolver.data.io import open_trajectories
from orthosolver.data.prepared import read_metadata
from orthosolver.datasets.remote import RangeFile, Remote
from orthosolver.utils.paths import DOWNLOADS, prepared_folder
from stages import download, preprocess
from tests.helpers import write_groups
from tests.server import Fault

NAME = "burgers"
PUBLISHED = Path("published.h5")
SETTINGS = {
    "datasets": [NAME],
    "data.source": "pdebench",
    "data.download.mode": "ranges",
    "data.first_frame": 3,
    "data.time_stride": 2,
    "size": {"trajectories": 10, "points": 128},
}


def publish(layout):
    values = np.random.default_rng(0).random((50, 60, 256, 3), np.float32)
    if layout == "groups":
        write_groups(PUBLISHED, values)
        return
    names = ["tensor"] if layout == "tensor" else ["density", "pressure", "Vx"]
    with h5py.File(PUBLISHED, "w") as file:
        file.update(zip(names, np.moveaxis(values, -1, 0)[:, None], strict=False))
        file["x-coordinate"] = np.arange(256) / 256
        file["t-coordinate"] = np.arange(61) / 100


def prepared(params):
    download.main(params, NAME)
    preprocess.main(params, NAME)
    return {path.name: np.load(path).tolist() for path in prepared_folder(NAME).glob("*.npy")}


def from_the_whole_file(project, overrides=None):
    local = {"data.local": {NAME: {"path": str(PUBLISHED)}}}
    return prepared(project(SETTINGS | local | (overrides or {})))


@pytest.mark.parametrize("layout", ["tensor", "fields", "groups"])
def test_ranges_prepare_the_same_data_from_a_fraction_of_the_bytes(project, server, capsys, layout):
    publish(layout)
    arrays = prepared(project(SETTINGS))
    assert "no MD5 check" in read_metadata(prepared_folder(NAME)).origin
    assert {"train.npy", "validation.npy", "test.npy", "climatology.npy"} < set(arrays)
    axes = read_metadata(prepared_folder(NAME)).axes
    assert arrays == from_the_whole_file(project)
    assert axes == read_metadata(prepared_folder(NAME)).axes
    assert server.bytes_sent < 0.12 * PUBLISHED.stat().st_size
    moved = re.search(r"moved ([\d,]+) bytes", capsys.readouterr().err)[1]
    assert int(moved.replace(",", "")) == server.bytes_sent - 1
    assert len(server.paths) == 1


def test_with_a_test_file_ranges_fetch_what_the_test_split_would_have_been(project, server):
    publish("tensor")
    with h5py.File(PUBLISHED) as file, h5py.File("test.h5", "w") as test:
        test.update({name: file[name][:2] if name == "tensor" else file[name][:] for name in file})
    apart = {"data.test_files": {NAME: "test.h5"}}
    assert prepared(project(SETTINGS | apart)) == from_the_whole_file(project, apart)


def test_what_was_left_out_is_nan_and_never_zero(project, server):
    publish("tensor")
    prepared(project(SETTINGS))
    (path,) = DOWNLOADS.glob("*.h5*")
    with open_trajectories(path) as file:
        assert np.isnan(file.read(20, (slice(None),))).all()
        assert np.isfinite(file.read(40, (slice(None),))).all(axis=(1, 2)).sum() == 9


def test_a_part_is_fetched_again_only_when_the_run_needs_another(project, server):
    publish("tensor")
    prepared(project(SETTINGS))
    prepared(project(SETTINGS | {"data.space_stride": 4}))
    assert len(server.paths) == 1
    longer = {"data.frames_out": "rest"}
    assert prepared(project(SETTINGS | longer)) == from_the_whole_file(project, longer)


def test_ranges_survive_faults_and_expired_signatures(project, server):
    publish("groups")
    server.uses_of_a_signature = 7
    server.faults = [Fault(), Fault(breaks_after=99), Fault(status=502), Fault(shift=3)] * 10
    assert prepared(project(SETTINGS)) == from_the_whole_file(project)


def test_ranges_resume_from_the_last_whole_trajectory(project, server):
    publish("tensor")
    server.faults, server.always = [Fault()] * 10, Fault(status=503)
    with pytest.raises(OrthoSolverError, match="failed 9 times"):
        prepared(project(SETTINGS))
    (partial,) = DOWNLOADS.glob("*.h5*")
    kept = partial.read_bytes()
    partial.write_bytes(kept[:-1000])  # as a kill in the middle of a write leaves it
    server.always, server.bytes_sent = Fault(), 0
    assert prepared(project(SETTINGS)) == from_the_whole_file(project)
    assert server.bytes_sent < 10 * 9 * 1024


@pytest.mark.parametrize(
    ("fault", "overrides", "message"),
    [
        (Fault(ignores_range=True), {}, "ignores range requests; set data.download.mode"),
        (Fault(corrupts=True), {}, "not a whole HDF5 file"),
        (Fault(), {"data.frames_out": 90}, "has 60 frames"),
    ],
)
def test_an_unusable_remote_file_is_named(project, server, fault, overrides, message):
    publish("tensor")
    server.always = fault
    with pytest.raises(OrthoSolverError, match=f"268190: .*{message}"):
        prepared(project(SETTINGS | overrides))
    assert not list(DOWNLOADS.glob("*.h5"))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(reads=st.lists(st.tuples(st.integers(-9000, 9000), st.integers(0, 20_000)), max_size=20))
def test_a_range_file_reads_as_the_file_does(server, reads):
    content = np.random.default_rng(0).bytes(100_000)
    PUBLISHED.write_bytes(content)
    with Remote(server.url) as remote:
        file = RangeFile(remote)
        for jump, length in reads:
            start = file.seek(max(0, file.tell() + jump))
            assert file.read(length) == content[start : start + length]
