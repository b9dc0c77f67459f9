import os
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from orthosolver import OrthoSolverError
from orthosolver.data.prepared import read_metadata
from orthosolver.datasets import benchmarks, remote
from orthosolver.utils.files import md5
from orthosolver.utils.paths import DOWNLOADS, prepared_folder, source_folder
from stages import download, preprocess
from tests.helpers import ROOT, write_groups
from tests.server import Fault

NAME = "reaction2d"
PUBLISHED = Path("published.h5")
TARGET = DOWNLOADS / "2D_diff-react_NA_NA.h5"
PARTIAL = DOWNLOADS / "2D_diff-react_NA_NA.h5.part"
FINE = Fault()  # the first request only asks for the size
DROPS = Fault(breaks_after=140_000)


@pytest.fixture
def fetch(project, server, monkeypatch):
    write_groups(PUBLISHED, np.random.default_rng(0).random((20, 5, 32, 32, 2), np.float32))
    published = replace(benchmarks.PUBLISHED[NAME], md5=md5(PUBLISHED))
    monkeypatch.setitem(benchmarks.PUBLISHED, NAME, published)

    def run(**settings):
        params = project({"datasets": [NAME], "data.source": "pdebench", "data.download": settings})
        download.main(params, NAME)
        return params

    return run


def assert_whole():
    assert TARGET.read_bytes() == PUBLISHED.read_bytes()
    assert not PARTIAL.exists()


def test_a_published_file_is_fetched_once_and_prepared(fetch, server, capsys):
    fetch()
    preprocess.main(fetch(), NAME)
    assert_whole()
    assert (server.paths, server.bytes_sent) == (["/133017"], PUBLISHED.stat().st_size + 1)
    assert f"moved {PUBLISHED.stat().st_size:,} bytes, 100.00%" in capsys.readouterr().err
    description = read_metadata(prepared_folder(NAME))
    assert description.origin.startswith("PDEBench's published")
    assert description.periodic == (False, False)
    # DVC deletes and copies the stage's output, so the download must not be in it.
    assert [path.name for path in source_folder(NAME).iterdir()] == ["source.json"]


@pytest.mark.parametrize(
    "faults",
    [
        [Fault(status=503), Fault(status=500), Fault(status=429)],
        [FINE, DROPS, DROPS],
        [FINE, replace(DROPS, stalls=True)],
        [FINE, Fault(breaks_after=0, stalls=True)],
        [FINE, DROPS, Fault(ignores_range=True)],
        [FINE, DROPS, Fault(shift=100)],
        [FINE, DROPS, Fault(shift=-100)],
        [FINE, DROPS, Fault(page=b"<html>Down for maintenance</html>")],
    ],
)
def test_a_download_survives(fetch, server, monkeypatch, faults):
    monkeypatch.setattr(remote, "TIMEOUT_SECONDS", 0.5)
    server.faults = list(faults)
    fetch()
    assert_whole()
    assert not server.faults


@pytest.mark.parametrize("fault", [Fault(breaks_after=70_000), Fault(at_most=70_000)])
def test_it_goes_on_for_as_long_as_bytes_arrive(fetch, server, fault):
    server.always = fault
    fetch()
    assert_whole()
    assert len(server.starts) > len(remote.PAUSES_SECONDS) + 2
    assert server.bytes_sent < 1.1 * PUBLISHED.stat().st_size


def test_an_expired_signature_is_renewed(fetch, server):
    server.always, server.uses_of_a_signature = Fault(at_most=200_000), 2
    fetch()
    assert_whole()
    assert server.uses[:2] == [3, 3]


def test_a_server_that_never_serves_ranges_is_enough(fetch, server):
    server.always = Fault(ignores_range=True)
    server.faults = [server.always, replace(DROPS, ignores_range=True)]
    fetch()
    assert_whole()


def test_it_backs_off_gives_up_and_later_resumes(fetch, server, pauses):
    server.faults = [FINE, DROPS, Fault(status=429, retry_after=7)]
    server.always = Fault(status=503)
    with pytest.raises(OrthoSolverError, match=r"133017: failed 9 times .*503.*run again"):
        fetch()
    assert pauses == [1, 7, 4, 8, 16, 32, 64, 64]
    assert not TARGET.exists()
    kept, server.always = PARTIAL.stat().st_size, FINE
    fetch()
    assert_whole()
    assert server.starts[-1] == kept > 100_000


def test_it_gives_up_when_every_try_breaks_at_the_same_byte(fetch, server):
    server.always = replace(DROPS, ignores_range=True)
    with pytest.raises(OrthoSolverError, match="failed 9 times"):
        fetch()


def test_it_resumes_after_a_kill(fetch, server, project):
    server.faults = [FINE, Fault(breaks_after=400_000, stalls=True)]
    project({"datasets": [NAME], "data.source": "pdebench", "data.download.mirror": server.url})
    command = [sys.executable, "-m", "stages.download", "--dataset", NAME]
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)}) as process:
        while process.poll() is None and (not PARTIAL.exists() or PARTIAL.stat().st_size < 300_000):
            time.sleep(0.05)
        process.kill()
    assert not TARGET.exists()
    fetch()
    assert_whole()
    assert server.starts[-1] >= 300_000


def test_a_kill_after_the_last_byte_costs_no_second_transfer(fetch, server):
    DOWNLOADS.mkdir(parents=True)
    shutil.copy(PUBLISHED, PARTIAL)
    fetch()
    assert_whole()
    assert server.bytes_sent == 1


def test_two_runs_at_once_download_once(fetch, server, project):
    server.always = Fault(at_most=10_000)
    params = project({"datasets": [NAME], "data.source": "pdebench"})
    other = threading.Thread(target=download.main, args=(params, NAME))
    other.start()
    download.main(params, NAME)
    other.join()
    assert_whole()
    assert len(server.paths) == 1


def test_wrong_bytes_are_never_kept(fetch, server):
    server.faults = [FINE, DROPS, Fault(corrupts=True)]
    with pytest.raises(OrthoSolverError, match=r"arrived with MD5 .* not the published"):
        fetch()
    assert not any(path.exists() for path in (TARGET, PARTIAL, source_folder(NAME)))
    fetch()
    assert_whole()


def test_a_sign_in_page_does_not_cost_the_partial_file(fetch, server):
    DOWNLOADS.mkdir(parents=True)
    PARTIAL.write_bytes(PUBLISHED.read_bytes()[:5000])
    server.always = Fault(page=b"<html>Sign in</html>")
    with pytest.raises(OrthoSolverError, match="offers 20 bytes"):
        fetch()
    assert PARTIAL.stat().st_size == 5000


def test_a_missing_file_is_not_tried_again(fetch, server, pauses):
    server.refusal = 404
    with pytest.raises(OrthoSolverError, match="133017: the server answered HTTP 404"):
        fetch()
    assert pauses == []


def test_too_little_disk_space_is_refused_first(fetch, server, monkeypatch):
    free = SimpleNamespace(free=PUBLISHED.stat().st_size - 1)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: free)
    with pytest.raises(OrthoSolverError, match=r"diff-react.*GB of disk space"):
        fetch()
    assert server.bytes_sent == 1


def test_a_mirror_is_asked_by_file_name(fetch, server):
    fetch(mirror=f"{server.url}/pdebench/")
    assert_whole()
    assert server.paths == [f"/pdebench/{TARGET.name}"]


@pytest.mark.parametrize("mode", ["whole", "ranges"])
def test_a_file_in_the_users_folder_is_read_where_it_is(fetch, server, mode):
    theirs = Path("my données/2D/diffusion-reaction")
    theirs.mkdir(parents=True)
    shutil.copy(PUBLISHED, theirs / TARGET.name)
    preprocess.main(fetch(folder="my données", mode=mode), NAME)
    assert "MD5 " + md5(PUBLISHED) in read_metadata(prepared_folder(NAME)).origin
    assert (server.paths, TARGET.exists()) == ([], False)


def test_a_wrong_file_in_place_is_reported_and_left_alone(fetch, server):
    DOWNLOADS.mkdir(parents=True)
    TARGET.write_bytes(b"mine")
    with pytest.raises(OrthoSolverError, match="delete or move it"):
        fetch()
    assert (TARGET.read_bytes(), server.paths) == (b"mine", [])
