"""Calibrate a model's intervals on runs that it did not train on."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice, product
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.data.prepared import read_split
from orthosolver.surrogate import extent
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.calibration import LEVELS, Calibration, kinds_for, size_of, with_spreads
from orthosolver.surrogate.ensemble import EnsembleSurrogate
from orthosolver.surrogate.extent import Extent
from orthosolver.surrogate.inputs import checked_inputs
from orthosolver.surrogate.scoring import (
    Cases,
    LongCases,
    rollout_batch_size,
    stored_cases,
)
from orthosolver.training.prior import Runs, measured_prior
from orthosolver.training.samples import noise_in

MOST_VALUES, FEWEST_POINTS = 2**22, 16  # that are kept: in all, and of each frame
USUAL_LEVEL = 0.9  # at which the kinds of spread are compared
# A spread that only partly follows the error does better with less of a say.
POWERS = (1, 0.5)
AGAINST_CONSTANT = 0.1  # on the logarithm of its loss, since it cannot tell one run from another
MOST_RUNS, MOST_WINDOWS = 32, 512  # after training
LARGEST_WITH_PRIOR = 2**18  # values in a state; past that, it would be most of the model's file


def calibrated(model: Surrogate, prepared: Path) -> Surrogate:
    """A model that has just been trained, with the intervals and the prior that its data gives."""
    validation = read_split(prepared, "validation")
    long = LongCases.of(validation, model.config.data, MOST_RUNS)
    long = replace(long, split=validation.as_recorded())
    trained = _extent_of_training(model, prepared)
    model.calibration = calibration_on(model, long.cases(model), len(long.starts), trained)
    if math.prod(model.values_shape) <= LARGEST_WITH_PRIOR:
        train, unseen = (_some_of(model, prepared, each) for each in ("train", "validation"))
        model.prior = measured_prior(model, train, unseen, noise_in(prepared))
    return model


@torch.no_grad()
def calibration_on(
    model: Surrogate, cases: Iterable[Cases], count: int, trained: Extent | None = None
) -> Calibration:
    """With the kind of spread that gives the `count` runs of `cases` the best intervals."""
    generator, kinds = torch.Generator().manual_seed(0), kinds_for(model)
    if trained is None:  # an ensemble has the scales of its first member
        earlier = (model.members[0] if isinstance(model, EnsembleSurrogate) else model).calibration
        trained = earlier.trained if earlier else extent.as_described(model)
    sampled, seen = [], trained
    for each in cases:
        sampled.append(_sampled(model, each, count, generator))
        seen = extent.around([seen, _extent_of(model, each)])
    errors, *spreads = torch.cat(sampled, dim=-1).double()
    usual, weights, found = LEVELS.index(USUAL_LEVEL), size_of(model), []
    for (kind, plain), power in product(zip(kinds, spreads, strict=True), POWERS):
        if kind == "constant" and power != 1:
            continue
        spread = plain**power
        ratios = (errors / spread).nan_to_num(torch.inf).where(~errors.isnan(), torch.nan)
        factors = ratios.nanquantile(ratios.new_tensor(LEVELS), dim=-1, interpolation="higher")
        excess = errors - factors[usual, ..., None] * spread
        pinball = torch.maximum(USUAL_LEVEL * excess, (USUAL_LEVEL - 1) * excess).nanmean(dim=-1)
        loss = (pinball + 1e-30).log().nanmean().nan_to_num(torch.inf).item()
        calibration = Calibration(
            kind, factors.movedim(0, -1).float(), weights, power, trained, seen
        )
        found.append((loss + AGAINST_CONSTANT * (kind == "constant"), calibration))
    return min(found, key=lambda each: each[0])[1]


def _extent_of(model: Surrogate, cases: Cases) -> Extent:
    history, truth, inputs = cases
    data, steps = model.config.data, truth.shape[1]
    frames = model.normalize(torch.cat([history, truth], dim=1))
    return extent.of_runs(data, frames, checked_inputs(inputs, data, frames, steps), steps)


def _extent_of_training(model: Surrogate, prepared: Path) -> Extent:
    """Its metadata has the exact ranges, and some of its windows give the other traits."""
    channels, (cases, _) = len(model.config.data.channels), _some_of(model, prepared, "train")
    measured = extent.around(_extent_of(model, each) for each in cases)
    known, others = extent.as_described(model), slice(channels, len(extent.TRAITS) * channels)
    known[others] = measured[others]
    return known


def _some_of(model: Surrogate, prepared: Path, name: str) -> Runs:
    split = read_split(prepared, name)
    windows = np.sort(np.random.default_rng(0).permutation(len(split))[:MOST_WINDOWS])
    batches = np.array_split(windows, math.ceil(len(windows) / rollout_batch_size(model)))
    return (stored_cases(model, split, each) for each in batches), len(windows)


def _sampled(
    model: Surrogate, cases: Cases, count: int, generator: torch.Generator
) -> Float[Tensor, "error_and_kinds frame channel value"]:
    """At random points. An error is NaN where the truth is masked, and infinite in a blow-up."""
    history, truth, inputs = cases
    data, recent, steps = model.config.data, model.recent(history), truth.shape[1]
    wanted = max(FEWEST_POINTS, MOST_VALUES // (count * steps * len(data.channels)))
    checked, rows = checked_inputs(inputs, data, recent, steps), []
    forecast = islice(with_spreads(model, recent, checked, kinds_for(model)), steps)
    for true, (frame, spreads) in zip(truth.unbind(1), forecast, strict=True):
        error = (
            (model.normalize(frame) - model.normalize(true)).abs().nan_to_num(torch.inf, torch.inf)
        )
        fields = torch.stack([error.masked_fill(true.isnan(), torch.nan), *spreads.values()])
        points = torch.randperm(math.prod(data.grid), generator=generator)[:wanted]
        rows.append(fields.flatten(2, -2)[:, :, points.to(fields.device)].flatten(1, 2).mT.cpu())
    return torch.stack(rows, dim=1)
