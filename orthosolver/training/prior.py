"""Measure a model's `Prior`: its states on training runs, and its errors on others."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.surrogate.base import State, Surrogate
from orthosolver.surrogate.inputs import checked_inputs, inputs_from
from orthosolver.surrogate.places import distances, every_place
from orthosolver.surrogate.prior import Prior, mixtures
from orthosolver.surrogate.scoring import Cases
from orthosolver.utils.shapes import Frames

MOST_SAMPLES, FEWEST_SAMPLES, MOST_VALUES = 128, 8, 2**19  # that a model's file keeps of each kind
MIXED = 4  # frames for each mixture
FEW_MODES, THEY_HOLD = 32, 0.99
PLACES_COMPARED, OTHERS_COMPARED = 32, 4096


Runs: TypeAlias = tuple[Iterable[Cases], int]  # and their count


@torch.no_grad()
def measured_prior(
    model: Surrogate, trained: Runs, unseen: Runs, noise: Sequence[float] = ()
) -> Prior:
    """The `noise` in a channel is no error of the model's."""
    generator, size = torch.Generator().manual_seed(0), math.prod(model.values_shape)
    kept = min(MOST_SAMPLES, max(FEWEST_SAMPLES, MOST_VALUES // size))
    if model.config.is_compact:  # whose states are few numbers
        kept *= MIXED
    wanted = kept if model.config.is_compact else MIXED * kept
    states = torch.cat([state.values for state, _ in _steps(model, trained, wanted)])
    parts = [_misses(model, *each) for each in _steps(model, unseen, kept)]
    errors, squares = (torch.cat(each).nan_to_num(0, 0, 0) for each in zip(*parts, strict=True))
    missed = squares.mean(dim=0).sqrt().cpu()
    if model.config.is_compact:
        return Prior(
            _spread_out(states, kept), _spread_out(errors, kept), missed, torch.tensor(math.inf)
        )
    if any(noise):
        squares = errors.square().flatten(0, -2).mean(dim=0)
        share = (errors.new_tensor(noise) / model.scaling.std) ** 2 / squares
        errors = errors * (1 - share.nan_to_num()).clamp_min(0.01).sqrt()
    mean = states.nanmean(dim=0)
    mixed = mean + mixtures(states - mean, kept, generator)
    length = _correlation_length(model, (states - mean)[:, -1].nan_to_num().cpu(), generator)
    return Prior(mixed.cpu(), _spread_out(errors, kept), missed, torch.tensor(length))


def _spread_out(rows: Tensor, most: int) -> Tensor:
    return rows[torch.linspace(0, len(rows) - 1, min(most, len(rows))).long()].cpu()


def _steps(model: Surrogate, runs: Runs, wanted: int) -> Iterator[tuple[State, Frames]]:
    """About `wanted` states from all along the runs, each with the true frame after it."""
    data, (cases, count) = model.config.data, runs
    every, seen = math.ceil(count / wanted), 0
    for number, (history, truth, named) in enumerate(cases):
        some, seen = slice(-seen % every, None, every), seen + len(truth)
        frames, steps = torch.cat([history, truth], dim=1)[some], truth.shape[1]
        if not len(frames):
            continue
        inputs = checked_inputs(
            {name: each[some] for name, each in named.items()}, data, frames, steps
        )
        stride = math.ceil(steps * count / wanted)
        for step in range(number % min(stride, steps), steps, stride):
            known = frames[:, : history.shape[1] + step]
            state = model.start(model.recent(known), inputs_from(inputs, data, step))
            yield state, model.normalize(frames[:, known.shape[1], None])


def _misses(
    model: Surrogate, state: State, true: Frames
) -> tuple[Float[Tensor, "batch *values"], Float[Tensor, "batch channel"]]:
    """What a step misses of the `true` frame's state, and the mean square that this misses of
    it."""
    values = model.values_of(true)
    held = model.normalize(model.frame(replace(state, values=values)))
    later = model.advanced(state.values, state.origin, state.inputs)
    return values[:, 0] - later[:, -1], (held - true[:, 0]).square().flatten(1, -2).nanmean(dim=1)


def _correlation_length(
    model: Surrogate, anomalies: Float[Tensor, "sample *space channel"], generator: torch.Generator
) -> float:
    """The side of the box that a point's squared correlations would fill, beyond those of
    chance."""
    variances = torch.linalg.svdvals(anomalies.flatten(1)).square()
    few = min(FEW_MODES, len(anomalies) // 4)
    if variances[:few].sum() >= THEY_HOLD * variances.sum():
        return math.inf
    unit = torch.nn.functional.normalize(anomalies.flatten(1, -2), dim=0)
    live = unit.any(dim=0).any(dim=-1).nonzero()[:, 0]
    drawn = live[torch.randperm(len(live), generator=generator)]
    own, others = (unit[:, drawn[:count]] for count in (PLACES_COMPARED, OTHERS_COMPARED))
    correlations, mesh = torch.einsum("spc,sqc->pqc", own, others), model.maps.mesh
    squares = correlations.square()
    # Chance is judged by the many points that are far away. With few runs it is large, and only a
    # mean over all pairs at about one distance gets below it.
    by_place = (squares.mean(dim=1) - squares.median(dim=1).values / 0.455).mean(dim=0)
    places = every_place(model).cpu()
    apart = distances(model, places[drawn[:PLACES_COMPARED]], places[drawn[:OTHERS_COMPARED]])
    rings = (3 * (apart / (1 if mesh is None else mesh.spacing)).log1p()).long().flatten()
    sums = correlations.new_zeros(int(rings.max()) + 1, unit.shape[-1])
    sums.index_add_(0, rings, correlations.flatten(0, 1))
    by_ring = (sums.square() / rings.bincount()[:, None].clamp_min(1)).sum(dim=0) / len(rings)
    points = max(1, by_place.maximum(by_ring).max().item() * len(live))
    if mesh is None:
        return float(points ** (1 / len(model.grid.shape)))
    return float(points ** (1 / len(mesh.axes)) * mesh.spacing)
