"""The information between the input and each basis.

A basis is a function of the input, so the plain quantity is infinite. This one is between a few
principal components of each, at one place of one trajectory, with noise on both.
"""

import math
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from scipy.spatial import KDTree
from scipy.special import digamma
from torch import Tensor

from orthosolver.evaluation.modes import Decomposition
from orthosolver.training.losses import Club, Samples

SAMPLES, FEWEST_SAMPLES = 2000, 32
COMPONENTS = 2
NOISE = 0.25  # beside a variance of 1; with less, CLUB's floor on its variance would bind
CLUB_STEPS = 200

NEIGHBOURS = 5


def information_by_mode(samples: Samples) -> dict[str, Any] | None:
    """Each estimator's nats, for each mode. None if the grid gives too few samples."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        count = samples.shape[1]
        if count < FEWEST_SAMPLES:
            return None
        seen = torch.stack([noisy_components(each) for each in samples[:, torch.randperm(count)]])
        field, bases = seen[0], seen[1:]
        shuffled = field[torch.randperm(count)]
        return {
            "definition": {"samples": count, "components": COMPONENTS, "noise": NOISE},
            "neighbours": [mutual_information(field.numpy(), y.numpy()) for y in bases],
            "shuffled": [mutual_information(shuffled.numpy(), y.numpy()) for y in bases],
            "club": club_estimates(field.expand_as(bases), bases),
        }


def noisy_components(values: Float[Tensor, "sample width"]) -> Float[Tensor, "sample component"]:
    """One scale for all components, so that a faint one stays under the noise."""
    left, sizes, _ = torch.linalg.svd(values - values.mean(dim=0), full_matrices=False)
    leading: Tensor = (left * sizes)[:, :COMPONENTS]
    leading = leading / leading.square().mean().sqrt().clamp_min(1e-12)
    return leading + NOISE * torch.randn_like(leading)


def club_estimates(x: Samples, y: Samples) -> list[float]:
    """For each pair, from a new estimator: fitted on half of the samples, and read on the rest."""
    pairs, count, channels = y.shape
    half, club = count // 2, Club(pairs, channels, width=32, lr=0.02)
    with torch.enable_grad():
        for _ in range(CLUB_STEPS):
            club.fit(x[:, :half], y[:, :half])
    return club.by_pair(x[:, half:], y[:, half:]).tolist()


def sample_places(found: Decomposition, trajectories: int, generator: torch.Generator) -> Samples:
    """The lifted input and then the bases, at the same random places of each trajectory. It is one
    batch of `trajectories` in all."""
    modes, roots, each, samples = found.modes, found.roots, math.ceil(SAMPLES / trajectories), []
    for index, fields in enumerate(zip(modes.residuals[0], *modes.bases, strict=True)):
        places = torch.stack(fields).flatten(1, -2).cpu()
        places = places if roots is None else places[:, roots[index].flatten().cpu() > 0]
        samples.append(places[:, torch.randperm(places.shape[1], generator=generator)[:each]])
    return torch.cat(samples, dim=1)


def mutual_information(
    x: Float[np.ndarray, "sample first"], y: Float[np.ndarray, "sample second"]
) -> float:
    """In nats, from nearest neighbours, by the first estimator of Kraskov et al. (2004). For
    independent variables it scatters about zero, and so can be negative."""
    joint = np.hstack([x, y])
    distances, _ = KDTree(joint).query(joint, [NEIGHBOURS + 1], p=np.inf)
    strictly_inside = np.nextafter(np.ravel(distances), 0)
    # Each count includes the point itself, which is the formula's n + 1.
    counts = [
        KDTree(each).query_ball_point(each, strictly_inside, p=np.inf, return_length=True)
        for each in (x, y)
    ]
    return float(digamma(NEIGHBOURS) + digamma(len(x)) - digamma(counts).sum(axis=0).mean())
