"""Interpolation between scattered parameters, as the mean of a Gaussian process."""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias, get_args

import torch
from jaxtyping import Float
from torch import Tensor, nn

Kernel: TypeAlias = Literal["gaussian", "matern92", "matern52", "matern32"]
Places: TypeAlias = Float[Tensor, "sample parameter"]  # each from 0 to 1 in training
Values: TypeAlias = Float[Tensor, "sample value"]

KERNELS: tuple[Kernel, ...] = get_args(Kernel)
_PROFILES: dict[Kernel, Callable[[Tensor], Tensor]] = {
    "gaussian": lambda r: (-r * r / 2).exp(),
    "matern92": lambda r: (1 + r + 3 / 7 * r**2 + 2 / 21 * r**3 + r**4 / 105) * (-r).exp(),
    "matern52": lambda r: (1 + r + r * r / 3) * (-r).exp(),
    "matern32": lambda r: (1 + r) * (-r).exp(),
}
LEAST_NUGGET, MOST_BEND = 1e-16, 12.0


class Interpolation(nn.Module):
    """Each parameter has a length, and a bend that stretches one end of its range as a logarithm
    would. The nugget is the share of the variance that is taken for noise. All is in float64."""

    known: Places
    weights: Values
    whitening: Float[Tensor, "sample sample"]  # the inverse root of the covariance of `known`

    def __init__(self, kernel: Kernel, samples: int, parameters: int, values: int) -> None:
        super().__init__()
        self.kernel = kernel
        self.log_lengths = nn.Parameter(torch.full((parameters,), math.log(0.5)).double())
        self.bends = nn.Parameter(torch.full((parameters,), 0.01).double())
        self.log_nugget = nn.Parameter(torch.tensor(math.log(1e-8)).double())
        shapes = {"known": parameters, "weights": values, "whitening": samples}
        for name, columns in shapes.items():
            self.register_buffer(name, torch.zeros(samples, columns, dtype=torch.float64))

    def forward(self, places: Places) -> Values:
        return self._covariance(places, self.known) @ self.weights

    def deviation(self, places: Places) -> Float[Tensor, " sample"]:
        """Of the process, whose own scale is 1."""
        explained = (self._covariance(places, self.known) @ self.whitening.T).square().sum(dim=1)
        whole = 2 + self.warped(places).square().sum(dim=1)
        return ((whole - explained).clamp_min(0) + self._nugget).sqrt()

    def left_out(self, known: Places, values: Values) -> tuple[Values, Float[Tensor, " sample"]]:
        """What is missed of each sample when it is left out, and the deviation there."""
        inverse = torch.cholesky_inverse(self._root(known))
        return inverse @ values / inverse.diagonal()[:, None], inverse.diagonal().rsqrt()

    @torch.no_grad()
    def fit(self, known: Places, values: Values) -> None:
        root = self._root(known)
        self.known, self.weights = known.clone(), torch.cholesky_solve(values, root).contiguous()
        identity = torch.eye(len(root)).to(root)
        self.whitening = torch.linalg.solve_triangular(root, identity, upper=False).contiguous()

    def warped(self, places: Places) -> Places:
        """About 0. Outside the range of training, it goes on straight."""
        bends, inside = self.bends.clamp(-MOST_BEND, MOST_BEND), places.clamp(0, 1)
        stretched = bends.expm1() * inside
        slopes = bends.expm1() / (1 + stretched)
        return (stretched.log1p() + slopes * (places - inside)) / bends - 0.5

    @property
    def _nugget(self) -> Tensor:
        return self.log_nugget.exp() + LEAST_NUGGET

    def _covariance(self, one: Places, other: Places) -> Float[Tensor, "one other"]:
        """With a constant and a linear term, which carry a trend past the last samples."""
        one, other = self.warped(one), self.warped(other)
        squares = ((one[:, None] - other) / self.log_lengths.exp()).square().sum(dim=-1)
        return _PROFILES[self.kernel]((squares + 1e-30).sqrt()) + 1 + one @ other.T

    def _root(self, known: Places) -> Float[Tensor, "sample sample"]:
        noise = self._nugget * torch.eye(len(known)).to(known)
        root: Tensor = torch.linalg.cholesky(self._covariance(known, known) + noise)
        return root
