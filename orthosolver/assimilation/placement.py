"""Where to put a few sensors."""

import math

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from orthosolver.assimilation.probes import MOST_SENSORS, masked_in
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.compact import CompactSurrogate
from orthosolver.surrogate.prior import combined, prior_of
from orthosolver.utils.errors import OrthoSolverError

FAINTEST_NOISE = 1e-4  # of a deviation


@torch.no_grad()
def placed(
    model: Surrogate, count: int, noise: Float[Tensor, " channel"], allowed: Bool[Tensor, " point"]
) -> Int[np.ndarray, " sensor"]:
    """Each at the point where it most lowers the variance that is left in the training frames,
    given the normalized `noise` of its readings. So none goes where there is little to read."""
    allowed = allowed & ~masked_in(model).all(dim=1)
    most = min(MOST_SENSORS, int(allowed.sum()))
    if not isinstance(count, int | np.integer) or not 1 <= count <= most:
        raise OrthoSolverError(f"the number of sensors must be from 1 to {most:,}, not {count!r}")
    shapes, sizes = linear_modes(model)
    # A frame is a sum of the shapes, and each sensor shrinks the covariance of their weights.
    shapes = (shapes / noise.square().add(unresolved(model) ** 2).sqrt()).flatten(1).T.double()
    left, spread, chosen = torch.eye(len(sizes)).to(shapes), shapes.clone(), []  # shapes @ left
    by_point = shapes.view(len(allowed), -1, len(sizes))
    for _ in range(count):
        gains = spread.square() @ sizes.double() / ((spread * shapes).sum(dim=1) + 1)
        chosen.append(int(gains.view(len(allowed), -1).sum(dim=1).where(allowed, -1).argmax()))
        allowed[chosen[-1]] = False
        for row in by_point[chosen[-1]]:
            along = left @ row
            share = along / (row @ along + 1)
            left -= along.outer(share)
            spread -= (shapes @ along).outer(share)
    return np.array(chosen)


def linear_modes(
    model: Surrogate,
) -> tuple[Float[Tensor, "mode *space channel"], Float[Tensor, " mode"]]:
    """POD's, each normalized and at its usual size, and the variance that each stands for."""
    if isinstance(model, CompactSurrogate):
        pod = model.autoencoder.pod
        return model.autoencoder.frames(pod.modes * pod.spread[:, None]), pod.spread**2
    frames = prior_of(model).states[:, -1]
    anomalies = (frames - frames.mean(dim=0)).nan_to_num() / math.sqrt(len(frames) - 1)
    rows = (anomalies if model.roots is None else anomalies * model.roots).flatten(1)
    variances, turn = torch.linalg.eigh(rows @ rows.T)
    return combined(turn.T, anomalies), variances.clamp_min(0)


def unresolved(model: Surrogate) -> Float[Tensor, " channel"]:
    """What a state misses of a normalized value, which to a sensor is noise."""
    if not isinstance(model, CompactSurrogate):
        return torch.full_like(model.scaling.std, FAINTEST_NOISE)
    autoencoder, (ours, plain) = model.autoencoder, model.network.errors[:, -1]
    pod = autoencoder.pod
    left = (pod.total**2 - pod.spread[: autoencoder.K].square().sum()).clamp_min(0).sqrt()
    missed: Tensor = (left * (ours / plain).nan_to_num(1, 1)).maximum(FAINTEST_NOISE * pod.total)
    missed = (missed / math.sqrt(len(pod.mean)) / autoencoder.weights).clamp_min(1e-12)
    # POD misses far more of a new frame than of its own, if those are few.
    return missed if model.prior is None else missed.maximum(prior_of(model).missed)
