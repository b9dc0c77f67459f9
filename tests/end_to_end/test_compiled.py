"""What torch.compile makes, beside the plain code."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks import fidelity
from orthosolver.datasets.simulators import EQUATIONS
from tests.datasets.test_simulate import simulate
from tests.helpers import ROOT, forecaster, prepare_waves, waves
from tests.training.test_trainer import first_gradient


@pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")
@torch.no_grad()
def test_a_compiled_rollout_is_the_plain_one():
    model = forecaster("orthosolver", K=2, depth=1, fourier_modes=0).eval()
    history = torch.randn(2, 2, 8, 2)
    plain, before = (
        model.rollout(history, 3),
        torch._dynamo.utils.counters["stats"]["unique_graphs"],
    )
    torch.testing.assert_close(model.compile().rollout(history, 3), plain, atol=1e-4, rtol=1e-4)
    assert torch._dynamo.utils.counters["stats"]["unique_graphs"] == before + 1


def test_the_compiled_gradient_is_the_plain_one(project):
    params = project({"objective.club.share_of_points": 1})
    prepare_waves(params, waves(grid=(6, 9), channels=2))
    plain, compiled = (first_gradient(params, compile=flag) for flag in (False, True))
    assert (compiled - plain).norm() < 1e-5 * plain.norm()


@pytest.mark.usefixtures("project", "eager")
def test_the_command_needs_no_compiler(tmp_path):
    command = [Path(sys.executable).with_name("orthosolver"), "simulate", "ns2d"]
    flags = ["--trajectories", "1", "--frames", "2", "--device", "cpu", "--out", "bare.h5"]
    bare = {"CXX": "no-compiler", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(ROOT)}
    result = subprocess.run(command + flags, env=os.environ | bare, capture_output=True, text=True)
    assert "running without torch.compile" in result.stderr, result.stderr
    np.testing.assert_array_equal(
        fidelity.read(Path("bare.h5"), 1, 2), simulate("ns2d", "--trajectories", 1)
    )


@pytest.mark.parametrize("name", ["ns1d", "diffusion_sorption"])
@pytest.mark.usefixtures("project", "eager")
def test_fused_steps_equal_plain_ones(name, monkeypatch):
    monkeypatch.setitem(EQUATIONS, name, replace(EQUATIONS[name], batch=2))
    plain = simulate(name, "--trajectories", 2)
    with torch.compiler.set_stance("default"):
        fused = simulate(name, "--trajectories", 2)
        np.testing.assert_array_equal(simulate(name, "--trajectories", 1), fused[:1])
    np.testing.assert_allclose(fused, plain, rtol=1e-4, atol=1e-4)
