"""The likeliest frame, from the readings of its own time alone."""

from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.assimilation.placement import linear_modes, unresolved
from orthosolver.assimilation.probes import Probes
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.compact import CompactSurrogate
from orthosolver.surrogate.prior import combined, prior_of
from orthosolver.utils.shapes import Field, Latent, Rows

WIDTHS = (0.25, 1.0, 4.0, 1e3)  # of the kernel, in the usual distance; the last is nearly linear
RIDGES = (1e-8, 1e-6, 1e-4, 1e-2, 1.0)
REFINEMENTS, STEP_SHARES = 5, (1.0, 0.5, 0.2)
DIFFERENCE = 0.05  # of the first guess's deviation, for the derivatives
VALUES_AT_ONCE, FRAMES_AT_ONCE = 2**21, 256


@torch.no_grad()
def frames_from(
    model: Surrogate,
    readings: Float[Tensor, "batch sensor channel"],
    probes: Probes,
    noise: Float[Tensor, "sensor channel"],
) -> Field:
    """In physical units, from normalized `readings` and `noise`. NaN is a missing reading."""
    is_used = probes.sees & ~readings.isnan().all(dim=0)
    deviation = noise.hypot(unresolved(model))[is_used].double()

    def read(frames: Field) -> Rows:
        return probes.read(frames)[:, is_used] / deviation

    rows = readings[:, is_used] / deviation
    if isinstance(model, CompactSurrogate):
        return model.decode(_latent(model, rows, read, deviation) * model.autoencoder.unit)
    mean, (shapes, _) = prior_of(model).states[:, -1].mean(dim=0), linear_modes(model)
    seen, weights = read(shapes), []
    for each in (rows - read(mean[None])).split(max(1, VALUES_AT_ONCE // max(1, seen.numel()))):
        known = seen * ~each[:, None].isnan()
        normal = known @ seen.T + torch.eye(len(seen)).to(seen)
        weights.append(torch.linalg.solve(normal, each.nan_to_num() @ seen.T))
    return model.to_physical(mean + combined(torch.cat(weights), shapes))


def _latent(
    model: CompactSurrogate, rows: Rows, of_frames: Callable[[Field], Rows], deviation: Tensor
) -> Latent:
    """A regression on the kept training frames gives a first guess, and Gauss-Newton steps through
    the decoder refine it. Readings are in deviations of their noise."""
    autoencoder = model.autoencoder
    size = max(1, VALUES_AT_ONCE // len(autoencoder.pod.mean))

    def read(latent: Latent) -> Rows:
        parts = latent.to(autoencoder.unit).split(size)
        return torch.cat([of_frames(autoencoder.decode(each)) for each in parts])

    kept = model.network.kept.unique(dim=0).double()
    seen = read(kept)
    seen += torch.randn(seen.shape, generator=torch.Generator().manual_seed(0)).to(seen)
    guess, root = _regression(seen * deviation, kept)
    found = [
        _refined(guess(_imputed(each, seen) * deviation), root, read, each)
        for each in rows.split(FRAMES_AT_ONCE)
    ]
    return torch.cat(found).to(autoencoder.unit)


def _imputed(rows: Rows, seen: Rows) -> Rows:
    """A missing reading is as in the frames whose other readings are nearest."""
    is_given, given = ~rows.isnan(), rows.nan_to_num()
    squares = given.square().sum(1, True) - 2 * given @ seen.T + is_given.to(seen) @ seen.square().T
    width = 1 + squares.amin(dim=1, keepdim=True) / is_given.sum(1, True).clamp_min(1)
    return rows.where(is_given, (-squares / (2 * width)).softmax(dim=1) @ seen)


def _regression(
    seen: Rows, latent: Latent
) -> tuple[Callable[[Rows], Latent], Float[Tensor, "K K"]]:
    """Kernel ridge regression, with the width and the ridge that do best with each frame left out.
    Also the root of the covariance of what it then misses."""
    usual, mean = 2 * seen.var(dim=0, correction=0).sum().clamp_min(1e-30), latent.mean(dim=0)

    def kernel(rows: Rows, width: float) -> Tensor:
        return torch.exp(-(torch.cdist(rows, seen) ** 2) / (width * usual))

    tried = []
    for width in WIDTHS:
        values, vectors = torch.linalg.eigh(kernel(seen, width))
        for ridge in RIDGES:
            inverse = 1 / (values.clamp_min(0) + ridge / width)
            weights = vectors @ (inverse[:, None] * (vectors.T @ (latent - mean)))
            tried.append((weights / (vectors.square() @ inverse)[:, None], weights, width))
    missed, weights, width = min(tried, key=lambda each: each[0].norm(dim=1).mean().item())
    variances, turn = torch.linalg.eigh(missed.T @ missed / len(missed))
    root = (turn * variances.clamp_min(0).sqrt()).T
    return lambda rows: mean + kernel(rows, width) @ weights, root


def _refined(
    guess: Latent, root: Float[Tensor, "K K"], read: Callable[[Latent], Rows], readings: Rows
) -> Latent:
    """`read` and `readings` are in deviations of the noise, and a move in those of the guess."""
    identity = torch.eye(len(root)).to(root)
    shares, move = root.new_tensor([0, *STEP_SHARES]), torch.zeros_like(guess)

    def misses(moves: Float[Tensor, "batch try K"]) -> Float[Tensor, "batch try value"]:
        found = read((guess[:, None] + moves @ root).flatten(0, 1))
        return (found.view(*moves.shape[:2], -1) - readings[:, None]).nan_to_num()

    miss = misses(move[:, None])
    for _ in range(REFINEMENTS):
        slopes = (misses(move[:, None] + DIFFERENCE * identity) - miss) / DIFFERENCE
        gradient = (slopes @ miss.mT)[..., 0] + move
        step = torch.linalg.solve(slopes @ slopes.mT + identity, gradient)
        moves = move[:, None] - shares[:, None] * step[:, None]
        found = torch.cat([miss, misses(moves[:, 1:])], dim=1)
        best = (found.square().sum(dim=2) + moves.square().sum(dim=2)).argmin(dim=1)
        each = torch.arange(len(best))
        move, miss = moves[each, best], found[each, best][:, None]
    return guess + move @ root
