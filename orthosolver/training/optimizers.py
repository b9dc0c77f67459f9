"""Which optimizer trains which weights, on a schedule that ends at zero."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.config import schema
from orthosolver.training import soap
from orthosolver.utils.devices import without_advice
from orthosolver.utils.shapes import Scalar

# Muon orthogonalizes an update, which suits only matrices between hidden layers.
_OUTER_LAYERS = ("lift.", "project.2.", "project.weight")

MOMENTUM = 0.95
ITERATIONS = 5
COEFFICIENTS = (3.4445, -4.775, 2.0315)


class Optimizers:
    def __init__(self, network: nn.Module, settings: schema.Train, steps: int) -> None:
        self._settings, self._steps = settings, steps
        learned = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._parameters = list(learned.values())
        self._axes: dict[torch.Tensor, tuple[int, int]] = {
            parameter: getattr(module, "channel_axes", (0, 1))
            for module in network.modules()
            for parameter in module.parameters(recurse=False)
        }
        shares: dict[str, list[nn.Parameter]] = {}
        for name, parameter in learned.items():
            shares.setdefault(self._choose(name, parameter), []).append(parameter)
        self.parts = {name: self._make(name, share) for name, share in shares.items()}

    def prepare(self, step: int) -> None:
        """Set the rates of step `step`, from 1. They are tensors, so that a graph sees them
        change."""
        share = schedule(self._settings, step, self._steps)
        for name, optimizer in self.parts.items():
            own = self._settings.muon_lr if name == "muon" else None
            for group in optimizer.param_groups:
                group["lr"].fill_(share * (own or self._settings.lr))
            if isinstance(optimizer, soap.Soap):
                optimizer.prepare(step)

    def descend(self, loss: Scalar) -> Scalar:
        """Take the step, and return the norm that the gradient had before clipping."""
        for parameter in self._parameters:
            parameter.grad = None
        torch.autograd.backward(loss)
        norm = nn.utils.clip_grad_norm_(self._parameters, self._settings.clip, foreach=True)
        for optimizer in self.parts.values():
            optimizer.step()
        return norm

    def refresh_after(self, step: int) -> Callable[[], None] | None:
        """What is left to do after that step, if anything."""
        optimizer = self.parts.get("soap")
        return optimizer.refresh if isinstance(optimizer, soap.Soap) and soap.is_due(step) else None

    def _choose(self, name: str, parameter: nn.Parameter) -> str:
        if parameter.ndim < 2 or min(parameter.shape[axis] for axis in self._axes[parameter]) == 1:
            return "adamw"
        if parameter.ndim > 2 or parameter.is_complex():
            return self._settings.optimizer if self._settings.soap_kernels else "adamw"
        if self._settings.muon_lr and not name.startswith(_OUTER_LAYERS):
            return "muon"
        return self._settings.optimizer

    def _make(self, name: str, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        lr, decay = parameters[0].real.new_zeros(()), self._settings.weight_decay
        if name == "muon":
            return Muon(parameters, lr, decay)
        if name == "soap":
            return soap.Soap(parameters, lr, decay, self._axes)
        options: dict[str, Any] = {"weight_decay": decay, "capturable": lr.is_cuda}
        if self._settings.optimizer == "soap":
            options |= {"betas": soap.BETAS, "eps": soap.EPSILON}
        fused = not any(parameter.is_complex() for parameter in parameters)
        return without_advice(torch.optim.AdamW(parameters, lr, fused=fused or None, **options))


class OptimizerState:
    """What a checkpoint holds of an optimizer. Its rates and options are the run's own, since a run
    may resume on another device."""

    def __init__(self, optimizer: torch.optim.Optimizer) -> None:
        self._optimizer = optimizer

    def state_dict(self) -> dict[str, Any]:
        return {"state": self._optimizer.state_dict()["state"]}

    def load_state_dict(self, stored: dict[str, Any]) -> None:
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": stored["state"]})


def schedule(settings: schema.Train, step: int, steps: int) -> float:
    """The share of the learning rate at step `step`, from 1."""
    rising = round(settings.warmup * steps)
    if step <= rising:
        return step / rising
    done = (step - 1 - rising) / (steps - rising)
    return 1 - done if settings.schedule == "linear" else (1 + math.cos(math.pi * done)) / 2


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalized by Newton-Schulz iterations.

    This is `torch.optim.Muon` at its default constants. That one iterates on a matrix at a time in
    bfloat16, which took a fifth of a training step on a CPU; this one batches them in float32.
    """

    def __init__(self, matrices: Iterable[Tensor], lr: Scalar, weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for matrix in matrices:
            by_shape[matrix.shape].append(matrix)
        groups = [{"params": same_shape} for same_shape in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices = [matrix for matrix in group["params"] if matrix.grad is not None]
            if not matrices:
                continue
            updates = _orthogonalize(torch.stack([self._look_ahead(m) for m in matrices]))
            rows, columns = matrices[0].shape
            rate = group["lr"] * max(1, rows / columns) ** 0.5
            for matrix, update in zip(matrices, updates, strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update * rate)

    def _look_ahead(self, matrix: Tensor) -> Tensor:
        assert matrix.grad is not None
        state = self.state[matrix]
        if not state:
            state["momentum"] = torch.zeros_like(matrix)
        return matrix.grad.lerp(state["momentum"].lerp_(matrix.grad, 1 - MOMENTUM), MOMENTUM)


def _orthogonalize(x: Float[Tensor, "matrix rows columns"]) -> Float[Tensor, "matrix rows columns"]:
    """Push each matrix's singular values toward 1."""
    if x.shape[1] > x.shape[2]:
        return _orthogonalize(x.mT).mT
    a, b, c = COEFFICIENTS
    x = x / torch.linalg.matrix_norm(x, keepdim=True).clamp_min(1e-7)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
