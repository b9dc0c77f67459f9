"""SOAP (Vyas et al., 2024): Adam, run in the eigenbasis of Shampoo's preconditioner.

Weights of one shape are handled as a batch, whose state is kept under the first of them. A kernel
is a stack of matrices, one for each tap or wavenumber, which share their two bases.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.utils.shapes import Scalar

Matrices: TypeAlias = Float[Tensor, "weight rows *stack columns"]
Square: TypeAlias = Float[Tensor, "weight side side"]

BETAS = (0.9, 0.95)
EPSILON = 1e-15  # gradients shrink with the error, to far below Adam's usual 1e-8
REFRESH_PERIOD = 10
SHIFT = 1e-7  # of the trace of a covariance, which is about its rounding


class Soap(torch.optim.Optimizer):
    def __init__(
        self,
        weights: Iterable[Tensor],
        lr: Scalar,
        weight_decay: float,
        axes: Mapping[Tensor, tuple[int, int]] | None = None,
    ) -> None:
        """`axes` are those of each kernel's rows and columns, if not its first two. Call `prepare`
        before each `step`, and `refresh` after it if that `is_due`."""
        self._axes, groups = dict(axes or {}), defaultdict(list)
        for each in weights:
            groups[self._as_matrices(each, each).shape].append(each)
        defaults = {"lr": lr, "weight_decay": weight_decay}
        super().__init__([{"params": group} for group in groups.values()], defaults)
        self._unbias = torch.ones_like(lr)

    def prepare(self, step: int) -> None:
        """Steps count from 1, and the first only sets the bases."""
        count, (beta1, beta2) = max(1, step - 1), BETAS
        self._unbias.fill_((1 - beta2**count) ** 0.5 / (1 - beta1**count))

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = group["params"]
            grads = [
                self._as_matrices(each, torch.zeros_like(each) if each.grad is None else each.grad)
                for each in weights
            ]
            state = self.state[weights[0]]
            if not state:
                state.update(_first_state(torch.stack(grads)))
                continue
            update = _direction(state, torch.stack(grads)).mul_(group["lr"] * self._unbias)
            views = [self._as_matrices(each, each) for each in weights]
            if group["weight_decay"]:
                torch._foreach_mul_(views, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_sub_(views, update.unbind())

    @torch.no_grad()
    def refresh(self) -> None:
        for state in self.state.values():
            _refresh(state)

    def _as_matrices(self, weight: Tensor, values: Tensor) -> Float[Tensor, "rows *stack columns"]:
        """A view of `values`, which have the shape of `weight`."""
        values = torch.view_as_real(values) if values.is_complex() else values
        if values.ndim == 2:
            return values
        return values.movedim(
            [axis % weight.ndim for axis in self._axes.get(weight, (0, 1))], [0, -1]
        )


def is_due(step: int) -> bool:
    return step > 1 and (step <= REFRESH_PERIOD or (step - 1) % REFRESH_PERIOD == 0)


def _first_state(grad: Matrices) -> dict[str, Tensor]:
    """The first gradient only sets the basis, since in its own basis it is diagonal."""
    state = {"mean": torch.zeros_like(grad), "square": torch.zeros_like(grad)}
    for side, vectors in _by_side(grad).items():
        covariance = vectors @ vectors.mT
        identity = torch.eye(covariance.shape[1], dtype=grad.dtype, device=grad.device)
        state[f"{side}_covariance"], state[side] = covariance, identity.repeat(len(grad), 1, 1)
    # Power iterations, as `eigh` would wait for a GPU and can fail on a rank-deficient matrix.
    for _ in range(REFRESH_PERIOD):
        _refresh(state)
    return state


def _direction(state: dict[str, Tensor], grad: Matrices) -> Matrices:
    left, right, (beta1, beta2) = state["left"], state["right"], BETAS
    rotated = _product(left.mT, grad, right)
    mean = state["mean"].lerp_(rotated, 1 - beta1)
    square = state["square"].lerp_(rotated.square_(), 1 - beta2)
    spread = torch.sqrt(square, out=rotated).add_(EPSILON)  # in place, since kernels are large
    direction = _product(left, torch.div(mean, spread, out=spread), right.mT)

    for side, vectors in _by_side(grad).items():
        state[f"{side}_covariance"].baddbmm_(vectors, vectors.mT, beta=beta2, alpha=1 - beta2)
    return direction


def _refresh(state: dict[str, Tensor]) -> None:
    """One power iteration on each side's eigenvectors, kept in the order of their eigenvalues."""
    mean = _product(state["left"], state["mean"], state["right"].mT)
    for side, axis in {"left": 1, "right": mean.ndim - 1}.items():
        basis, covariance = state[side].double(), state[f"{side}_covariance"].double()
        # The shift keeps the images independent where the covariance has no full rank.
        shift = SHIFT * covariance.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None] + 1e-60
        images = torch.baddbmm(shift * basis, covariance, basis)
        order = (basis * images).sum(dim=1).argsort(dim=1, descending=True, stable=True)
        along = order.view(len(order), -1, *[1] * (mean.ndim - 2)).movedim(1, axis)
        state["square"].copy_(state["square"].gather(axis, along.expand_as(mean)))
        state[side].copy_(_orthonormal(images.gather(2, order[:, None].expand_as(images))))
    state["mean"].copy_(_product(state["left"].mT, mean, state["right"]))


def _orthonormal(columns: Square) -> Square:
    """Cholesky QR, twice. A GPU takes it as one batch and inside a graph, unlike `linalg.qr`."""
    ridge = 1e-13 * torch.eye(columns.shape[1], dtype=columns.dtype, device=columns.device)
    for _ in range(2):
        columns = columns * columns.square().sum(dim=1, keepdim=True).rsqrt()
        factor = torch.linalg.cholesky_ex(columns.mT @ columns + ridge).L
        columns = torch.linalg.solve_triangular(factor.mT, columns, upper=True, left=False)
    return columns


def _product(left: Square, matrices: Matrices, right: Square) -> Matrices:
    rows = torch.bmm(left, matrices.flatten(2)).view(len(right), -1, right.shape[1])
    return torch.bmm(rows, right).view(matrices.shape)


def _by_side(matrices: Matrices) -> dict[str, Float[Tensor, "weight side vector"]]:
    return {"left": matrices.flatten(2), "right": matrices.flatten(1, -2).mT}
