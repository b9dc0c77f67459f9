"""CLUB (Cheng et al., 2020): an upper bound on mutual information, from a fitted q(y|x)."""

from collections.abc import Sequence
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.support.shapes import Scalar

Samples: TypeAlias = Float[Tensor, "pair sample channel"]

# Where y is a function of x the likeliest variance is zero, and the bound would be infinite.
LOG_VARIANCE_LIMIT = 3.0


class Club(nn.Module):
    """One Gaussian q(y|x) for each of several pairs of variables, run as a batch.

    `fit` moves only the estimator, with its own optimizer. `bound` passes gradients only to
    x and y. Both expect samples of about unit variance.
    """

    def __init__(self, pairs: int, channels: int, width: int, lr: float) -> None:
        super().__init__()
        self.layers = nn.ParameterList(
            [
                torch.randn(pairs, channels, width) * channels**-0.5,
                torch.zeros(pairs, 1, width),
                torch.randn(pairs, width, 2 * channels) * 0.1 * width**-0.5,
                torch.zeros(pairs, 1, 2 * channels),
            ]
        )
        self.optimizer = torch.optim.Adam(self.parameters(), lr=lr, fused=True)

    def fit(self, x: Samples, y: Samples) -> None:
        """Take one step of maximum likelihood."""
        mean, log_variance = _gaussian(x.detach(), list(self.layers))
        surprise = (y.detach() - mean).square() * (-log_variance).exp() + log_variance
        self.optimizer.zero_grad()
        surprise.mean().backward()
        self.optimizer.step()

    def bound(self, x: Samples, y: Samples) -> Scalar:
        """E log q(y|x) over true pairs minus over independent ones, in nats per channel."""
        return 0.5 * self._doubled(x, y).mean()

    def by_pair(self, x: Samples, y: Samples) -> Float[Tensor, "pair"]:
        """The same for each pair, in nats over all of its channels."""
        return 0.5 * self._doubled(x, y).mean(dim=1).sum(dim=1)

    def _doubled(self, x: Samples, y: Samples) -> Samples:
        mean, log_variance = _gaussian(x, [layer.detach() for layer in self.layers])
        paired = (y - mean).square()
        # The mean of (y_j - mean_i)^2 over all j, in closed form: no shuffle, no N x N matrix.
        y_mean = y.mean(dim=1, keepdim=True)
        independent = (y - y_mean).square().mean(dim=1, keepdim=True) + (y_mean - mean).square()
        return (independent - paired) * (-log_variance).exp()


def _gaussian(x: Samples, layers: Sequence[Tensor]) -> tuple[Samples, Samples]:
    weight_in, bias_in, weight_out, bias_out = layers
    hidden = torch.baddbmm(bias_in, x, weight_in).relu()
    mean, unbounded = torch.baddbmm(bias_out, hidden, weight_out).chunk(2, dim=-1)
    return mean, LOG_VARIANCE_LIMIT * torch.tanh(unbounded / LOG_VARIANCE_LIMIT)
