"""Where to put a few sensors, and the whole field from what they read."""

import math
from collections.abc import Callable

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from orthosolver.surrogate.compact import CompactSurrogate
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Latent, Rows

MOST_SENSORS = 4096
WIDTHS = (0.25, 1.0, 4.0, 1e3)  # of the kernel, in the usual distance; the last is nearly linear
RIDGES = (1e-8, 1e-6, 1e-4, 1e-2, 1.0)
REFINEMENTS, STEP_SHARES = 5, (1.0, 0.5, 0.2)
DIFFERENCE = 0.05  # of the first guess's deviation, for the derivatives
FAINTEST_NOISE = 1e-4  # of a value's usual deviation
VALUES_AT_ONCE = 2**21


@torch.no_grad()
def placed(model: CompactSurrogate, count: int) -> Int[np.ndarray, "sensor axis"]:
    """Each where it most lowers the variance that is left in the training frames."""
    pod, data = model.autoencoder.pod, model.config.data
    allowed = ~_masked(model).all(dim=1)
    most = min(MOST_SENSORS, int(allowed.sum()))
    if not isinstance(count, int | np.integer) or not 1 <= count <= most:
        raise OrthoSolverError(f"the number of sensors must be from 1 to {most:,}, not {count!r}")
    # A frame is a sum of these columns, and each sensor shrinks the covariance of their weights.
    shapes = (pod.modes * pod.spread[:, None]).double().T
    left = torch.eye(shapes.shape[1]).to(shapes)
    sizes, noise, chosen = pod.spread.double() ** 2, _noise(model) ** 2, []
    by_point = shapes.view(len(allowed), -1, shapes.shape[1])
    spread = shapes.clone()  # shapes @ left
    for _ in range(count):
        gains = spread.square() @ sizes / ((spread * shapes).sum(dim=1) + noise)
        chosen.append(int(gains.view(len(allowed), -1).sum(dim=1).where(allowed, -1).argmax()))
        allowed[chosen[-1]] = False
        for row in by_point[chosen[-1]]:
            along = left @ row
            share = along / (row @ along + noise)
            left -= along.outer(share)
            spread -= (shapes @ along).outer(share)
    indices = dict(zip(data.roles, np.unravel_index(chosen, data.grid), strict=True))
    return np.stack([indices[axis] for axis in data.layout.space], axis=1)


@torch.no_grad()
def latent_from(
    model: CompactSurrogate, values: Tensor, points: Int[Tensor, " sensor"], noise: float
) -> Float[Tensor, "... K"]:
    """The likeliest coordinates, in the autoencoder's units: a regression on the kept training
    frames gives a first guess, and Gauss-Newton steps through the decoder refine it."""
    autoencoder = model.autoencoder
    readings, live = _readings(model, values, points), ~_masked(model)[points].flatten()
    if not 0 <= noise < np.inf:
        raise OrthoSolverError(f"noise must be a deviation of at least 0, not {noise}")
    own = (noise / model.scaling.std * autoencoder.weights).repeat(len(points))[live].double()
    deviation = (own**2 + _noise(model) ** 2).sqrt()
    size = max(1, VALUES_AT_ONCE // len(autoencoder.pod.mean))

    def read(latent: Latent) -> Rows:
        frames = (
            autoencoder.decode(each) * autoencoder.weights
            for each in latent.to(autoencoder.unit).split(size)
        )
        found = torch.cat([each.flatten(1, -2)[:, points] for each in frames])
        return found.flatten(1)[:, live].double()

    kept = model.network.kept.unique(dim=0).double()
    seen = read(kept)
    shake = torch.randn(seen.shape, generator=torch.Generator().manual_seed(0)).to(seen)
    guess, root = _regression(seen + shake * deviation, kept)
    rows = readings.reshape(-1, len(live))[:, live]
    found = [
        _refined(guess(each), root, lambda latent: read(latent) / deviation, each / deviation)
        for each in rows.double().split(256)
    ]
    return torch.cat(found).view(*readings.shape[:-2], -1).to(autoencoder.unit)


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
        return found.view(*moves.shape[:2], -1) - readings[:, None]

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


def _noise(model: CompactSurrogate) -> Tensor:
    """What K modes miss at a point, which to a sensor is noise."""
    network = model.network
    pod = network.autoencoder.pod
    left = (pod.total**2 - pod.spread[: network.autoencoder.K].square().sum()).clamp_min(0).sqrt()
    ours, plain = network.errors[:, -1]
    missed: Tensor = (left * (ours / plain).nan_to_num(1, 1)).maximum(FAINTEST_NOISE * pod.total)
    return (missed.double() / math.sqrt(len(pod.mean))).clamp_min(1e-12)


def _masked(model: CompactSurrogate) -> Tensor:
    """(point, channel)."""
    data, mask = model.config.data, model.maps.mask
    mask = np.zeros((*data.grid, len(data.channels)), bool) if mask is None else mask
    return torch.tensor(mask, device=model.device).flatten(0, -2)


def points_at(model: CompactSurrogate, at: object) -> Int[Tensor, " sensor"]:
    data, indices = model.config.data, np.asarray(at.cpu() if isinstance(at, Tensor) else at)
    grid, space = data.batch_layout.shape[2:-1], data.layout.space
    indices = indices[:, None] if indices.ndim == len(grid) == 1 else indices
    if indices.dtype.kind not in "iu" or indices.shape[1:] != (len(grid),):
        raise OrthoSolverError(
            f"at has shape {indices.shape} and type {indices.dtype}; give whole numbers, with a "
            f"row of {len(grid)} grid indices for each sensor, as `sensors` returns them"
        )
    if not 1 <= len(indices) <= MOST_SENSORS:
        raise OrthoSolverError(f"at must list from 1 to {MOST_SENSORS:,} sensors")
    if (outside := ((indices < 0) | (indices >= grid)).any(axis=1)).any():
        raise OrthoSolverError(f"at has {indices[outside][0].tolist()}, outside the grid {grid}")
    columns = tuple(indices[:, space.index(axis)] for axis in data.roles)
    points = torch.tensor(np.ravel_multi_index(columns, data.grid), device=model.device)
    if (masked := _masked(model)[points].all(dim=1).cpu().numpy()).any():
        raise OrthoSolverError(f"at has {indices[masked][0].tolist()}, which the model masks")
    return points


def _readings(
    model: CompactSurrogate, values: Tensor, points: Tensor
) -> Float[Tensor, "... sensor channel"]:
    """In the autoencoder's units. One channel needs no axis."""
    shape = (len(points), len(model.scaling.std))
    values = values[..., None] if shape[1] == 1 and values.shape[-2:] != shape else values
    if values.shape[-2:] != shape or 0 in values.shape:
        raise OrthoSolverError(
            f"values has shape {tuple(values.shape)}; it must end in {shape}, for the sensors "
            "and the channels"
        )
    readings = model.normalize(values) * model.autoencoder.weights
    if not (readings.isfinite() | _masked(model)[points]).all():
        raise OrthoSolverError(
            "values has NaN or infinite readings, or one at or below 0 in a logarithmic channel; "
            "leave those sensors out of `at`"
        )
    return readings
