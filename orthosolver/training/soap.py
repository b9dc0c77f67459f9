"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of Shampoo's preconditioner.

Matrices of one shape are handled as a batch, whose state is kept under the first of them.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.training.muon import groups_by_shape

Matrices: TypeAlias = Float[Tensor, "matrix rows columns"]

BETAS = (0.9, 0.95)
EPSILON = 1e-15  # gradients shrink with the error, to far below Adam's usual 1e-8
REFRESH_PERIOD = 10


class Soap(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(groups_by_shape(matrices), {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            matrices = group["params"]
            grads = [torch.zeros_like(m) if m.grad is None else m.grad for m in matrices]
            state = self.state[matrices[0]]
            if not state:
                state.update(_first_state(torch.stack(grads)))
                continue
            update = _direction(state, torch.stack(grads))
            if group["weight_decay"]:
                torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(matrices, update.unbind(), alpha=-group["lr"])


def _first_state(grad: Matrices) -> dict[str, Any]:
    """The first gradient only sets the basis, since in its own basis it is diagonal."""
    state: dict[str, Any] = {"step": 0, "mean": torch.zeros_like(grad)}
    state["square"] = torch.zeros_like(grad)
    for side, covariance in {"left": grad @ grad.mT, "right": grad.mT @ grad}.items():
        identity = torch.eye(covariance.shape[1], dtype=grad.dtype, device=grad.device)
        state[f"{side}_covariance"], state[side] = covariance, identity.expand_as(covariance)
    # Power iterations, as `eigh` would wait for a GPU and can fail on a rank-deficient matrix.
    for _ in range(REFRESH_PERIOD):
        _refresh(state)
    return state


def _direction(state: dict[str, Any], grad: Matrices) -> Matrices:
    state["step"] += 1
    step, left, right, (beta1, beta2) = state["step"], state["left"], state["right"], BETAS
    rotated = left.mT @ grad @ right
    mean = state["mean"].lerp_(rotated, 1 - beta1)
    square = state["square"].lerp_(rotated.square_(), 1 - beta2)
    unbias = (1 - beta2**step) ** 0.5 / (1 - beta1**step)
    direction: Matrices = left @ (mean / square.sqrt().add_(EPSILON)).mul_(unbias) @ right.mT

    state["left_covariance"].baddbmm_(grad, grad.mT, beta=beta2, alpha=1 - beta2)
    state["right_covariance"].baddbmm_(grad.mT, grad, beta=beta2, alpha=1 - beta2)
    if step < REFRESH_PERIOD or step % REFRESH_PERIOD == 0:
        _refresh(state)
    return direction


def _refresh(state: dict[str, Any]) -> None:
    """One power iteration on each side's eigenvectors, kept in the order of their eigenvalues."""
    mean = state["left"] @ state["mean"] @ state["right"].mT
    for side, axis in {"left": 1, "right": 2}.items():
        images = state[f"{side}_covariance"] @ state[side]
        order = (state[side] * images).sum(dim=1).argsort(dim=1, descending=True, stable=True)
        state["square"] = state["square"].take_along_dim(order.unsqueeze(3 - axis), axis)
        # Contiguous, as a checkpoint restores it: another layout would round differently.
        state[side] = torch.linalg.qr(images.take_along_dim(order[:, None], 2)).Q.contiguous()
    state["mean"] = state["left"].mT @ mean @ state["right"]
