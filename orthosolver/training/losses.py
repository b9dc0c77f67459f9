"""The paper's losses on the modes, with the CLUB and the DWA that they take."""

from collections.abc import Collection, Sequence
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.models.modes import Modes
from orthosolver.utils.devices import without_advice
from orthosolver.utils.shapes import Field, Scalar

Samples: TypeAlias = Float[Tensor, "pair sample channel"]

# Where y is a function of x the likeliest variance is zero, and the bound would be infinite.
LOG_VARIANCE_LIMIT = 3.0

GOLDEN = (5**0.5 - 1) / 2

PerTerm: TypeAlias = Float[Tensor, "term"]

# CLUB can be zero or negative, so a ratio is taken between magnitudes, and capped.
SMALLEST_LOSS = 1e-12
LARGEST_RATIO = 2.0


class Club(nn.Module):
    """CLUB (Cheng et al., 2020): an upper bound on mutual information, from a fitted Gaussian
    q(y|x). There is one for each of several pairs of variables, run as a batch.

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
        self.optimizer = without_advice(
            torch.optim.Adam(self.parameters(), lr=lr, fused=True, capturable=True)
        )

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


class DynamicWeights(nn.Module):
    """Dynamic Weight Averaging (Liu et al., 2019; Eq. 33 and 34 of the paper): weights that sum to
    1 and favour the terms that fall most slowly. All stays on the device."""

    weights: PerTerm
    sums: PerTerm
    previous: PerTerm

    def __init__(self, terms: int, temperature: float, period: int) -> None:
        super().__init__()
        self._temperature, self._period = temperature, period
        self.register_buffer("weights", torch.full((terms,), 1 / terms))
        self.register_buffer("sums", torch.zeros(terms))
        self.register_buffer("previous", torch.zeros(terms))

    def observe(self, losses: PerTerm) -> None:
        self.sums += losses

    def finish(self, step: int) -> None:
        """Steps count from 1. After each period from the second on, update the weights."""
        if step % self._period:
            return
        latest = (self.sums.abs() / self._period).clamp_min(SMALLEST_LOSS)
        if step > self._period:
            ratios = (latest / self.previous).clamp_max(LARGEST_RATIO)
            self.weights.copy_(torch.softmax((ratios - ratios.max()) / self._temperature, dim=0))
        self.previous.copy_(latest)
        self.sums.zero_()


def reconstruction_loss(field: Field, last_residual: Field) -> Scalar:
    """Eq. 16, relative to the field's norm so that shrinking the lift does not satisfy it."""
    missed, whole = ((x * x).flatten(1).sum(dim=1) for x in (last_residual, field))
    return (missed / whole.clamp_min(1e-12)).mean()


def orthogonality_loss(bases: Sequence[Field]) -> Scalar:
    """Eq. 17: the squared Frobenius norm of Gram - I, per sample, on unit-norm bases."""
    vectors = torch.stack([basis.flatten(1) for basis in bases], dim=1)
    gram = vectors @ vectors.mT
    identity = torch.eye(len(bases), device=gram.device)
    # Not `gram.diagonal`, whose gradient torch.compile 2.13 gets wrong here on a CPU.
    inverse_norms = (gram * identity).sum(dim=2).clamp_min(1e-12).rsqrt()
    cosines = gram * inverse_norms[:, :, None] * inverse_norms[:, None, :]
    return (cosines - identity).square().sum(dim=(1, 2)).mean()


def mode_losses(
    modes: Modes, terms: Collection[str], roots: Field | None = None
) -> dict[str, Scalar]:
    """Those of the two that are in `terms`, with patches that count by the squares of `roots`."""

    def kept(*fields: Field) -> Sequence[Field]:
        return fields if roots is None else [field * roots for field in fields]

    losses = {}
    if "reconstruction" in terms:
        losses["reconstruction"] = reconstruction_loss(
            *kept(modes.residuals[0], modes.residuals[-1])
        )
    if "orthogonality" in terms:
        losses["orthogonality"] = orthogonality_loss(kept(*modes.bases))
    return losses


def sample_points(
    residuals: Sequence[Field], share: float, chance: Scalar, roots: Field | None = None
) -> Samples:
    """The same points of each residual, drawn by the squares of `roots`. They are spread by the
    golden ratio, from a start that `chance` sets, which is between 0 and 1."""
    rows = [residual.flatten(1, -2) for residual in residuals]
    points = rows[0].shape[1]
    count = max(2, round(share * points))
    shares = (chance + GOLDEN * torch.arange(count, device=chance.device).double()) % 1
    if roots is None:
        chosen = (shares * points).long()
        return torch.stack([row.index_select(1, chosen).flatten(0, 1) for row in rows])
    counts = roots.flatten(1).double().square().cumsum(dim=1)  # each sample may have its own
    own = torch.searchsorted(counts, shares * counts[:, -1:], right=True).clamp_max(points - 1)
    return torch.stack([row.take_along_dim(own[..., None], 1).flatten(0, 1) for row in rows])


def information_loss(club: Club, samples: Samples, fitting_steps: int) -> Scalar:
    """Eq. 14: CLUB between consecutive residuals, with grid points as the samples."""
    # Information does not depend on scale, so shrinking a residual must not lower the bound.
    samples = samples - samples.mean(dim=1, keepdim=True)
    samples = samples * (samples.square().mean(dim=1, keepdim=True) + 1e-8).rsqrt()
    before, after = samples[:-1], samples[1:]
    for _ in range(fitting_steps):
        club.fit(before, after)
    return club.bound(before, after)
