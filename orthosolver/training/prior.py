"""Measure a model's `Prior`: its states on training runs, and its errors on others."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.inputs import checked_inputs, inputs_from
from orthosolver.surrogate.prior import Prior, mixtures
from orthosolver.surrogate.scoring import Cases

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
    states = torch.cat([each for each, _, _ in _steps(model, trained, wanted)])
    errors = torch.cat(
        [
            true - model.advanced(values, *given)[:, -1]
            for values, true, given in _steps(model, unseen, kept)
        ]
    ).nan_to_num(0, 0, 0)
    if model.config.is_compact:
        return Prior(_spread_out(states, kept), _spread_out(errors, kept), torch.tensor(math.inf))
    if any(noise):
        squares = errors.square().flatten(0, -2).mean(dim=0)
        share = (errors.new_tensor(noise) / model.scaling.std) ** 2 / squares
        errors = errors * (1 - share.nan_to_num()).clamp_min(0.01).sqrt()
    mean = states.nanmean(dim=0)
    mixed = mean + mixtures(states - mean, kept, generator)
    length = _correlation_length(model, (states - mean)[:, -1].nan_to_num().cpu(), generator)
    return Prior(mixed.cpu(), _spread_out(errors, kept), torch.tensor(length))


def _spread_out(rows: Tensor, most: int) -> Tensor:
    return rows[torch.linspace(0, len(rows) - 1, min(most, len(rows))).long()].cpu()


def _steps(
    model: Surrogate, runs: Runs, wanted: int
) -> Iterator[tuple[Tensor, Tensor, tuple[Tensor, list[Tensor]]]]:
    """About `wanted` states from all along the runs, each with the true values a frame later, and
    what else a step takes."""
    data, (cases, count) = model.config.data, runs
    for number, (history, truth, named) in enumerate(cases):
        frames, steps = torch.cat([history, truth], dim=1), truth.shape[1]
        inputs, stride = (
            checked_inputs(named, data, history, steps),
            math.ceil(steps * count / wanted),
        )
        for step in islice(range(steps), number % min(stride, steps), None, stride):
            known = frames[:, : history.shape[1] + step]
            state = model.start(model.recent(known), later := inputs_from(inputs, data, step))
            true = model.values_of(model.normalize(truth[:, step : step + 1]))[:, 0]
            yield state.values, true, (state.origin, later)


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
    squares = torch.einsum("spc,sqc->pqc", own, others).square()
    # Chance is judged by the many points that are far away.
    share = (squares.mean(dim=1) - squares.median(dim=1).values / 0.455).amax(dim=-1).mean()
    points, mesh = max(1, share.item() * len(live)), model.maps.mesh
    if mesh is None:
        return float(points ** (1 / len(model.grid.shape)))
    return float(points ** (1 / len(mesh.axes)) * mesh.spacing)
