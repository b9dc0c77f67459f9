from dataclasses import replace

import pytest
import torch

from orthosolver.config.architectures import ARCHITECTURES
from orthosolver.models.registry import build_network, shipped_class
from orthosolver.training import soap
from orthosolver.training.optimizers import Muon, Optimizers, schedule
from tests.helpers import training_of

RATE = torch.tensor(0.1)


def take(optimizer, step):
    if not isinstance(optimizer, soap.Soap):
        return optimizer.step()
    optimizer.prepare(step + 1)
    optimizer.step()
    return soap.is_due(step + 1) and optimizer.refresh()


def test_muon_follows_torchs_to_within_its_bfloat16():
    start = [torch.randn(shape) for shape in [(16, 8), (16, 8), (8, 16), (8, 9)]]
    ours, theirs = ([matrix.clone().requires_grad_() for matrix in start] for _ in range(2))
    optimizers = [Muon(ours, RATE, 0.1), torch.optim.Muon(theirs, 0.1, 0.1)]
    for _ in range(5):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for a, b, origin in zip(ours, theirs, start, strict=True):
        assert (a - b).norm() < 0.03 * (b - origin).norm()


def test_soap_is_adam_in_the_eigenbasis_of_its_gradients():
    left, right = torch.linalg.qr(torch.randn(2, 3, 3, dtype=torch.float64)).Q
    ours = torch.zeros(3, 3, dtype=torch.float64, requires_grad=True)
    diagonal = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    optimizer = soap.Soap([ours], RATE, 0.2)
    adam = torch.optim.AdamW([diagonal], 0.1, soap.BETAS, soap.EPSILON, 0.2)
    for step in range(25):
        # Small enough that rounding off the diagonal stays far below SOAP's epsilon.
        diagonal.grad = torch.tensor([1e-6, -1e-7, 1e-8]).double() * (1 + torch.rand(3))
        ours.grad = left @ diagonal.grad.diag() @ right.T
        take(optimizer, step)
        if step:  # SOAP's first step only finds the basis
            adam.step()
    torch.testing.assert_close(ours, left @ diagonal.diag() @ right.T, atol=1e-4, rtol=0)


def test_soap_solves_an_ill_conditioned_regression_that_adam_does_not():
    inputs = torch.randn(200, 8) * torch.logspace(0, -3, 8) @ torch.linalg.qr(torch.randn(8, 8)).Q
    truth = torch.randn(8, 4)

    def distance(kind):
        weight = torch.zeros(8, 4, requires_grad=True)
        optimizer = kind([weight], lr=RATE.clone(), weight_decay=0)
        for step in range(400):
            optimizer.param_groups[0]["lr"].fill_(0.05 * (1 - step / 400))
            optimizer.zero_grad()
            (inputs @ (weight - truth)).square().mean().backward()
            take(optimizer, step)
        return (weight - truth).norm()

    assert distance(soap.Soap) < distance(torch.optim.AdamW) / 10


def test_matrices_in_a_soap_batch_do_not_affect_each_other():
    together = [torch.zeros(4, 4, dtype=torch.float64, requires_grad=True) for _ in range(3)]
    alone = together[1].detach().clone().requires_grad_()
    optimizers = [soap.Soap(together, RATE, 0), soap.Soap([alone], RATE, 0)]
    for step in range(12):
        together[0].grad, alone.grad = torch.randn(2, 4, 4, dtype=torch.float64)
        together[1].grad = alone.grad
        for optimizer in optimizers:
            take(optimizer, step)
    torch.testing.assert_close(together[1], alone)
    assert alone.all()
    assert not together[2].any()  # it never had a gradient


@pytest.mark.parametrize(
    ("shape", "warmup", "expected"),
    [
        ("linear", 0, [1, 0.75, 0.5, 0.25]),
        ("linear", 0.5, [0.5, 1, 1, 0.5]),
        ("cosine", 0.25, [1, 1, 0.75, 0.25]),
    ],
)
def test_schedules(project, shape, warmup, expected):
    settings = replace(training_of(project(), "waves", 1), schedule=shape, warmup=warmup)
    assert [schedule(settings, step, 4) for step in (1, 2, 3, 4)] == pytest.approx(expected)


def test_soap_trains_a_kernel_of_one_tap_as_it_does_the_matrix():
    matrix = torch.zeros(4, 3, dtype=torch.float64, requires_grad=True)
    kernel = torch.zeros(1, 4, 3, dtype=torch.float64, requires_grad=True)
    optimizers = [soap.Soap([matrix], RATE, 0), soap.Soap([kernel], RATE, 0, {kernel: (-2, -1)})]
    for step in range(12):
        matrix.grad = torch.randn_like(matrix)
        kernel.grad = matrix.grad[None]
        for optimizer in optimizers:
            take(optimizer, step)
    torch.testing.assert_close(kernel[0], matrix)
    assert matrix.all()


def share_left_to_adamw(network, settings):
    sizes = {
        name: sum(each.nbytes for group in part.param_groups for each in group["params"])
        for name, part in Optimizers(network, settings, 1).parts.items()
    }
    return sizes.get("adamw", 0) / sum(sizes.values())


@pytest.mark.parametrize("name", sorted(ARCHITECTURES.keys() - {"dmd", "linear_filter"}))
def test_soap_takes_nearly_all_of_every_architectures_weights(project, name):
    settings, kind = training_of(project(), "waves", 2), shipped_class(name)
    network = build_network(kind, 16, 16, (True, True), {"grid": (16, 16)})
    assert share_left_to_adamw(network, settings) < 0.05


def test_without_soap_kernels_fnos_spectral_weights_are_left_to_adamw(project):
    settings = replace(training_of(project(), "waves", 2), soap_kernels=False)
    network = shipped_class("fno")(16, 16, (True, True))
    assert share_left_to_adamw(network, settings) > 0.9
