"""What the code assumes of shells, drivers and GPUs. No GPU is needed: each is stood in for."""

import os
import subprocess
import sys

import pytest
import torch
import yaml
from torch._inductor.exc import GPUTooOldForTriton, TritonMissing

from orthosolver import OrthoSolverError, OrthoSolverWarning
from orthosolver.nn.fourier import hermitian
from orthosolver.utils.devices import Fused, use_device
from tests.helpers import ROOT, waves, write_groups


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    def install(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return install


@pytest.mark.parametrize("grid", [(8,), (7,), (6, 8), (5, 7), (4, 3, 6)])
def test_the_inverse_transform_gets_the_spectrum_of_a_real_field(grid):
    axes = tuple(range(1, len(grid) + 1))
    spectrum = torch.randn(2, *grid[:-1], grid[-1] // 2 + 1, 3, dtype=torch.complex128)
    of_real = torch.fft.rfftn(torch.fft.irfftn(spectrum, grid, axes), dim=axes)
    torch.testing.assert_close(hermitian(spectrum.clone(), grid), of_real)


@pytest.mark.parametrize("kind", [TritonMissing, GPUTooOldForTriton])
def test_a_step_that_cannot_be_compiled_runs_as_it_is(monkeypatch, kind):
    def fail(*_):
        raise kind.__new__(kind, "no Triton")

    monkeypatch.setattr(torch, "compile", lambda *_, **__: fail)
    with pytest.warns(UserWarning, match="without torch.compile"):
        assert Fused(lambda value: value + 1)(torch.tensor(1)) == 2


def test_a_card_that_torch_cannot_use_is_named(monkeypatch, nvidia_smi):
    nvidia_smi("echo 'GPU 0: Tesla V100'")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.warns(OrthoSolverWarning, match="on the CPU, though this machine has a GPU"):
        assert use_device("auto").type == "cpu"

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (7, 0))
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    with pytest.raises(OrthoSolverError, match=r"no code for a card of compute capability 7\.0"):
        use_device("cuda")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere torch has one build")
@pytest.mark.parametrize(
    ("script", "build"),
    [
        ("echo 'NVIDIA-SMI has failed'; exit 9", "cpu"),
        ("echo '580.65.06, 9.0'", ""),
        ("echo '590.44, 12.0'", ""),
        ("echo '550.54.15, 8.0'", "cu126"),
        ("echo '580.65.06, 7.0'", "cu126"),
        ("case $1 in *compute_cap) echo 'not a valid field'; exit 2;; esac; echo 470.82", "cu126"),
    ],
)
def test_make_picks_the_build_of_torch_that_suits_the_card(nvidia_smi, script, build):
    nvidia_smi(script)
    plan = subprocess.check_output(["make", "-nB", "setup"], cwd=ROOT, text=True)
    assert f'if [ -n "{build}" ]' in plan
    assert not build or f"/whl/{build}'" in plan


def test_no_stage_quotes_in_a_way_that_only_some_shells_read():
    stages = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"].values()
    assert not set("'\"") & set("".join(each.get("do", each)["cmd"] for each in stages))


def test_a_reader_that_stops_early_gets_no_traceback(tmp_path):
    write_groups(tmp_path / "waves.h5", waves())
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "orthosolver", "inspect", tmp_path / "waves.h5"]
    result = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, text=True)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, "")
