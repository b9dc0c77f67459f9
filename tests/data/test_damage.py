"""Stored files that were damaged, and runs that were killed or interrupted."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.utils.files import atomic, atomic_folder, write_text
from tests.helpers import ROOT, forecaster

pytestmark = pytest.mark.usefixtures("project")


def zero(path, start, length):
    content = bytearray(path.read_bytes())
    content[start : start + length] = bytes(len(content[start : start + length]))
    path.write_bytes(content)


def python(code, **options):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.Popen([sys.executable, "-c", code], env=environment, text=True, **options)


def test_a_model_with_a_zeroed_block_is_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    forecaster().save(path)
    zero(path, path.stat().st_size - 4096, 4096)
    with pytest.raises(OrthoSolverError, match=r"model.safetensors: damaged.*checksum"):
        orthosolver.load(path)


def test_a_model_with_a_changed_digit_in_its_settings_is_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    forecaster().save(path)
    path.write_bytes(path.read_bytes().replace(b'first_frame\\": 0', b'first_frame\\": 1'))
    with pytest.raises(OrthoSolverError, match="checksum"):
        orthosolver.load(path)


def test_a_checkpoint_with_its_second_half_zeroed_is_refused():
    checkpoint = Checkpoint(Path("run"), "code")
    checkpoint.write({"weights": torch.ones(4096), "step": torch.tensor(3), "loss": float("inf")})
    assert checkpoint.read()["step"] == 3
    size = checkpoint.path.stat().st_size
    zero(checkpoint.path, size // 2, size)
    with pytest.raises(OrthoSolverError, match=r"checksum\. Delete it"):
        checkpoint.read()


def test_files_reach_the_disk_before_the_rename(tmp_path, monkeypatch):
    target, flushed = tmp_path / "out", {}
    monkeypatch.setattr(
        os, "fsync", lambda fd: flushed.update({os.fstat(fd).st_ino: target.exists()})
    )
    with atomic_folder(target) as draft:
        (draft / "part").write_text("1")
    inodes = [path.stat().st_ino for path in (target / "part", target, tmp_path)]
    assert [flushed[inode] for inode in inodes] == [False, False, True]


def test_what_a_killed_run_left_is_removed_and_a_live_one_is_spared(tmp_path):
    code = (
        "import pathlib, time\nfrom orthosolver.utils.files import atomic\n"
        "with atomic(pathlib.Path('a')) as draft:\n"
        "    draft.write_text('half'); print(flush=True); time.sleep(60)"
    )
    with python(code, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        write_text(tmp_path / "b", "")
        live = list(tmp_path.glob(".partial-*/new/a"))
        process.kill()
    assert len(live) == 1
    write_text(tmp_path / "b", "")
    assert not list(tmp_path.glob(".partial-*"))


def test_a_folder_that_a_killed_run_set_aside_comes_back(tmp_path):
    for name in (".partial-x/old", ".partial-x/new/out", ".partial-notes/mine"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / ".partial-x/old/result").write_text("kept")
    write_text(tmp_path / "other", "")
    assert (tmp_path / "out/result").read_text() == "kept"
    assert [path.name for path in tmp_path.glob(".partial-*")] == [".partial-notes"]


def test_errors_name_the_output_and_not_its_draft(tmp_path):
    target = tmp_path / "out"
    with pytest.raises(OrthoSolverError) as ours, atomic_folder(target) as draft:
        raise OrthoSolverError(f"{draft / 'part'}: too large")
    with pytest.raises(OrthoSolverError) as systems, atomic(target) as draft:
        (draft / "absent" / "part").write_text("")
    assert str(ours.value) == f"{target / 'part'}: too large"
    assert str(systems.value) == f"{target}: cannot be written: no such file or directory"


def test_ctrl_c_ends_a_study_and_its_workers_without_a_traceback():
    code = (
        "import benchmarks, signal, time\nfrom orthosolver.utils.processes import workers\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a background job has none
        "with workers(1) as pool:\n"
        "    pool.submit(int).result(); print(flush=True); pool.submit(time.sleep, 90).result()"
    )
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with python(code, start_new_session=True, **pipes) as process:
        process.stdout.readline()
        time.sleep(0.1)
        os.killpg(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60)[1] == ""
    assert process.returncode == -signal.SIGINT
