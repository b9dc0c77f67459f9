"""Eq. 14 of the paper: CLUB between consecutive residuals, with grid points as the samples."""

from collections.abc import Sequence

import torch

from orthosolver.objective.club import Club, Samples
from orthosolver.support.shapes import Field, Scalar


def sample_points(
    residuals: Sequence[Field],
    share: float,
    generator: torch.Generator | None,
    live: Field | None = None,
) -> Samples:
    """The same random points of each residual, among those that are `live`."""
    rows = [residual.flatten(1, -2) for residual in residuals]
    points = rows[0].shape[1]
    count = max(2, round(share * points))
    if live is not None:  # each sample may have its own
        own = torch.multinomial(live.flatten(1).float(), count, True, generator=generator)
        return torch.stack([row.take_along_dim(own[..., None], 1).flatten(0, 1) for row in rows])
    chosen = torch.randperm(points, generator=generator, device=rows[0].device)[:count]
    return torch.stack([row.index_select(1, chosen).flatten(0, 1) for row in rows])


def information_loss(club: Club, samples: Samples, fitting_steps: int) -> Scalar:
    # Information does not depend on scale, so shrinking a residual must not lower the bound.
    samples = samples - samples.mean(dim=1, keepdim=True)
    samples = samples * (samples.square().mean(dim=1, keepdim=True) + 1e-8).rsqrt()
    before, after = samples[:-1], samples[1:]
    for _ in range(fitting_steps):
        club.fit(before, after)
    return club.bound(before, after)
