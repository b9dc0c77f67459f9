from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from orthosolver.training.field import new_model, stepper
from orthosolver.utils.devices import use_device
from orthosolver.utils.paths import prepared_folder
from tests.devices.graphs import WAITING
from tests.helpers import prepare_waves, run_config, waves

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def stepping(params, device="cpu", **changes):
    """A new model, and a function that takes one step with it."""
    folder, run = prepared_folder("waves"), run_config(params)
    run = replace(run, training=replace(run.training, steps=42, **changes))
    model = new_model(run, folder, use_device(device))
    return model, stepper(run, model, folder)[0]


def first_gradient(params, **changes):
    model, step = stepping(params, **changes)
    step(1)
    return torch.cat([p.grad.flatten().cpu() for p in model.parameters()])


@pytest.fixture
def params(project):
    params = project({"objective.club.share_of_points": 1})
    prepare_waves(params, waves(grid=(6, 9), channels=2))
    return params


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = set()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.add(func.__name__)
        return func(*args, **(kwargs or {}))


@pytest.mark.parametrize("muon_lr", [None, 0.01])
def test_a_step_reads_no_value_back(params, muon_lr):
    _, step = stepping(params, muon_lr=muon_lr, input_noise=0.1, symmetries=("shift", "mirror"))
    with Operations() as seen:
        for number in range(1, 13):
            step(number)
    assert {
        "linalg_cholesky_ex.default",
        "_softmax.default",
    } <= seen.names  # SOAP and DWA both acted
    assert [name for name in seen.names if any(word in name for word in WAITING)] == [
        "lift_fresh.default"  # the batch
    ]


def test_bfloat16_rounds_the_gradient_but_keeps_its_direction(params):
    plain, rounded = (first_gradient(params, precision=p) for p in ("float32", "bfloat16"))
    assert rounded.dtype == torch.float32
    assert 1e-5 < (rounded - plain).norm() / plain.norm() < 0.1


def test_without_noise_the_gradient_does_not_depend_on_the_devices_generator(params, monkeypatch):
    usual, noisy, draw = (
        first_gradient(params, input_noise=0),
        first_gradient(params),
        torch.Generator,
    )

    class Other(draw):
        def manual_seed(self, seed):
            return super().manual_seed(seed + 1)

    monkeypatch.setattr(torch, "Generator", Other)
    assert (first_gradient(params, input_noise=0) - usual).norm() < 1e-4 * usual.norm()
    assert (first_gradient(params) - noisy).norm() > 1e-4 * noisy.norm()


@needs_cuda
@pytest.mark.parametrize("compiled", [False, True])
def test_cuda_agrees_with_the_cpu(params, compiled):
    # Each device has its own random numbers, so there is no noise, and CLUB takes every point.
    on_cpu = first_gradient(params, input_noise=0)
    on_cuda = first_gradient(params, device="cuda", compile=compiled, input_noise=0)
    assert (on_cuda - on_cpu).norm() < 1e-3 * on_cpu.norm()


@needs_cuda
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_step_on_cuda_never_waits_for_the_device(params, precision):
    _, step = stepping(params, "cuda", precision=precision, input_noise=0.1, symmetries=("shift",))
    step(1)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [step(number)[0].total for number in range(2, 13)]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(losses).isfinite().all()
