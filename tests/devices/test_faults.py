"""What goes wrong only on a GPU, or only beside one."""

from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import torch
import xarray as xr
from torch.overrides import TorchFunctionMode

import orthosolver
from benchmarks import gpu as check
from orthosolver.nn.geometry import Grid
from orthosolver.nn.patches import from_patches
from orthosolver.pipeline import parallel
from orthosolver.training.loop import LossLog
from orthosolver.utils.devices import Fused, use_device
from orthosolver.utils.paths import prepared_folder
from tests.devices.pretend import blocking_copies, pretend_gpu
from tests.helpers import prepare_waves, ripples, run_config, surrogate, waves

pretend_only = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a real GPU")
SMALL = {"verbose": False, "frames_read": 1, "width": 4, "K": 2, "validations": 1}


class Calls(TorchFunctionMode):
    """The first argument of each call of these functions."""

    def __init__(self, *names):
        super().__init__()
        self._names, self.given = names, []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if getattr(func, "__name__", "") in self._names:
            self.given.append(args[0])
        return func(*args, **(kwargs or {}))


def test_a_card_whose_driver_is_too_old_is_left_alone(monkeypatch):
    def fail(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "get_rng_state", fail)
    model = orthosolver.fit(waves(), steps=1, device="cpu", floor="none", **SMALL)
    assert model.scores["validation"]["rel_l2"] < 1


@pytest.mark.parametrize("name", ["apebench_dispersion", "depthwise"])
def test_no_convolution_on_a_gpu_can_be_rounded_to_tf32(gpu, name):
    model = surrogate() if name == "depthwise" else orthosolver.load(name).surrogate
    data = model.config.data
    history = torch.rand(1, 3, *data.grid, len(data.channels))
    with torch.no_grad():
        expected = model.rollout(history, 1)
        with Calls("conv1d", "conv2d") as seen:
            found = model.to("cuda").rollout(history, 1)
    assert {each.dtype for each in seen.given} == {torch.float64}
    torch.testing.assert_close(found.cpu(), expected, atol=1e-4, rtol=1e-4)


def test_the_inverse_transform_of_patches_gets_a_real_nyquist_wave(gpu):
    grid, folded = Grid((22,), (True,)), torch.randn(2, 3, 8)
    with Calls("fft_irfft") as seen:
        found = from_patches(folded.cuda(), (8,), grid)
    assert not seen.given[0][:, 11].imag.any()
    torch.testing.assert_close(found.cpu(), from_patches(folded, (8,), grid))


def seasons():
    months = np.arange(72)[:, None]
    values = (
        280 + 3 * np.sin(2 * np.pi * months / 12) + np.random.default_rng(0).normal(size=(72, 8))
    )
    times = xr.date_range("2000-01-01", periods=72, freq="MS")
    return xr.DataArray(values, {"time": times}, ("time", "x"), "air")


@pretend_only
@pytest.mark.parametrize(
    ("data", "settings"),
    [
        (ripples, {"scale_by_activity": True, "periodic": True, "floor": "none"}),
        (seasons, {"floor": "damped"}),
        (waves, {"model": "compact", "depth": 1}),
    ],
)
def test_a_training_step_makes_no_copy_that_waits(monkeypatch, data, settings):
    counts, note = {}, LossLog.note

    def counting(log, step, *others):
        counts.setdefault(log, []).append(len(blocking_copies))
        note(log, step, *others)

    monkeypatch.setattr(LossLog, "note", counting)
    with pretend_gpu():
        orthosolver.fit(data(), steps=3, device="cuda", **SMALL | settings)
    assert counts
    assert all(second == third for _, second, third in counts.values())


@pytest.mark.parametrize("fails_at", [1, 3])
def test_a_failed_capture_leaves_the_step_as_it_is(monkeypatch, fails_at):
    calls = []

    def compiled(value):
        calls.append(value)
        if len(calls) == fails_at:
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
        return value + 1

    monkeypatch.setattr(torch, "compile", lambda *_, **__: compiled)
    step = Fused(lambda value: value + 1)
    with pytest.warns(UserWarning, match="without torch.compile.*capturing"):
        assert [*map(step, range(5))] == [1, 2, 3, 4, 5]
    assert len(calls) == fails_at


def test_a_backward_pass_that_cannot_be_compiled_runs_as_it_is(monkeypatch):
    def fail(_):
        raise RuntimeError("the backward graph did not compile")

    def compile_badly(run, **_):
        def compiled(features):
            (output := run(features)).register_hook(fail)
            return output

        return compiled

    settings = {"model": "fno", "steps": 3, "floor": "none", "verbose": False, "device": "cpu"}
    plain = orthosolver.fit(waves(), **settings)
    monkeypatch.setattr(torch, "compile", compile_badly)
    with pytest.warns(UserWarning, match="without torch.compile.*backward graph"):
        recovered = orthosolver.fit(waves(), compile=True, **settings)
    torch.testing.assert_close(recovered.state_dict(), plain.state_dict())


@pretend_only
def test_trainings_share_a_gpu_as_far_as_its_memory_goes(project, monkeypatch):
    params, counts = project({"device": "cuda", "seeds": [0, 1, 2]}), []
    prepare_waves(params)
    jobs, finished = parallel.stale_jobs(params), []

    def run_job(params, job):
        if job == jobs[1]:
            raise torch.OutOfMemoryError

    monkeypatch.setattr(parallel, "workers", lambda n: counts.append(n) or ThreadPoolExecutor(n))
    monkeypatch.setattr(parallel, "run_job", run_job)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    with pretend_gpu(), mock.patch.object(torch.cuda, "mem_get_info", return_value=(7 * 2**30, 0)):
        parallel.run_jobs(params, jobs, 8, finished)
    assert counts == [3]
    assert set(jobs) - set(finished) == {jobs[1]}  # which DVC then runs alone


def test_the_gpu_check_compares_graphs_and_devices(project, gpu, monkeypatch):
    prepare_waves(params := project({"objective.every": 1, "model.K": 1}))
    monkeypatch.setattr(check, "WARM_STEPS", 4)
    monkeypatch.setattr(check, "TIMED_STEPS", 1)
    found = check.measured(run_config(params), prepared_folder("waves"), use_device("cuda"))
    assert max(found["graph_gap"], found["gradient_gap"]) < check.TOLERANCE
