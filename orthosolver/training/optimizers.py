"""Which optimizer trains which weights, on a schedule that ends at zero."""

import math
from collections import defaultdict
from collections.abc import Iterable

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.config import schema
from orthosolver.training import soap
from orthosolver.utils.shapes import Scalar

# Muon orthogonalizes an update, which suits only matrices between hidden layers.
_OUTER_LAYERS = ("lift.", "project.2.")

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

    @property
    def preconditioned_share(self) -> float:
        """Of the weights that are trained, those that SOAP or Muon takes."""
        plain = self.parts["adamw"].param_groups[0]["params"] if "adamw" in self.parts else []
        return 1 - sum(each.nbytes for each in plain) / sum(e.nbytes for e in self._parameters)

    def descend(self, loss: Scalar, step: int) -> Scalar:
        """Take step `step`, from 1, and return the norm that the gradient had before clipping."""
        for parameter in self._parameters:
            parameter.grad = None
        torch.autograd.backward(loss)
        norm = nn.utils.clip_grad_norm_(self._parameters, self._settings.clip, foreach=True)
        rate = schedule(self._settings, step, self._steps)
        for optimizer in self.parts.values():
            for group in optimizer.param_groups:
                group["lr"] = optimizer.defaults["lr"] * rate
            optimizer.step()
        return norm

    def _choose(self, name: str, parameter: nn.Parameter) -> str:
        if parameter.ndim < 2 or min(parameter.shape[axis] for axis in self._axes[parameter]) == 1:
            return "adamw"
        if parameter.ndim > 2 or parameter.is_complex():
            return self._settings.optimizer if self._settings.soap_kernels else "adamw"
        if self._settings.muon_lr and not name.startswith(_OUTER_LAYERS):
            return "muon"
        return self._settings.optimizer

    def _make(self, name: str, parameters: list[nn.Parameter]) -> torch.optim.Optimizer:
        lr, muon_lr, decay = self._settings.lr, self._settings.muon_lr, self._settings.weight_decay
        if name == "muon" and muon_lr:
            return Muon(parameters, muon_lr, decay)
        if name == "soap":
            return soap.Soap(parameters, lr, decay, self._axes)
        fused = not any(parameter.is_complex() for parameter in parameters)
        if self._settings.optimizer == "soap":
            return torch.optim.AdamW(parameters, lr, soap.BETAS, soap.EPSILON, decay, fused=fused)
        return torch.optim.AdamW(parameters, lr, weight_decay=decay, fused=fused)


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

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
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
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=rate)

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
