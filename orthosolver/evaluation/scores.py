"""Errors of free rollouts in physical units, and how often the truth lies inside their error
bars."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.evaluation.intervals import defined
from orthosolver.evaluation.long_run import LongRun
from orthosolver.evaluation.modes import (
    Decomposition,
    decomposition_of,
    effective_rank,
    gram,
    mode_correlation,
)
from orthosolver.evaluation.pdebench import PdebenchMetrics
from orthosolver.evaluation.skill import Skill, climatology
from orthosolver.models.autoencoder import gram_of_modes, mean_cosine
from orthosolver.nn.modules import count_weights
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.calibration import with_bounds
from orthosolver.surrogate.compact import CompactSurrogate
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.guards import Limits, blow_up_text, blow_ups_in
from orthosolver.surrogate.inputs import Inputs, checked_inputs
from orthosolver.surrogate.scoring import Cases, relative_l2
from orthosolver.utils.errors import DivergedError, OrthoSolverError
from orthosolver.utils.shapes import Frames

FRAMES_FOR_COSINES = 8  # of each trajectory, since each is decoded at every rank

LEVEL = 0.9


def persistence(history: Frames, steps: int, inputs: Inputs) -> Frames:
    """The plainest reference forecast: repeat the last frame."""
    return history[:, -1:].expand(-1, steps, *history.shape[2:])


@torch.no_grad()
def score_rollouts(
    rollout: Callable[[Frames, int, Inputs], Frames],
    cases: Iterable[Cases],
    model: Surrogate | None = None,
    long_run: LongRun | None = None,
) -> dict[str, Any]:
    """The relative L2 of each trajectory; its mean for each frame and channel; PDEBench's metrics;
    and the skill on the data of `model`. A figure that is undefined is None.

    A rollout that blew up counts with its own error. If it reached NaN or infinity it has
    none, and then neither has any mean that it is part of.
    """
    by_trajectory, blow_ups = list[float | None](), dict[int, int]()
    by_frame, by_channel = [], []
    pdebench, skill = PdebenchMetrics(model), Skill(model) if model else None
    for history, truth, inputs in cases:
        predicted, truth = rollout(history, truth.shape[1], inputs).double(), truth.double()
        firsts = (
            Limits(model, history, truth).first_outside(predicted)
            if model
            else truth.new_zeros(len(truth))
        )
        blow_ups |= blow_ups_in(firsts, len(by_trajectory))
        scored = [model.as_scored(each) if model else each for each in (predicted, truth)]
        errors = relative_l2(predicted, truth, model)
        by_trajectory += map(defined, errors.tolist())
        by_frame.append(_relative_l2_along(1, *scored))
        by_channel.append(_relative_l2_along(-1, *scored))
        pdebench.add(predicted, truth)
        if skill:
            skill.add(predicted, Cases(history, truth, inputs))
        if long_run and (kept := errors.isfinite()).any():
            long_run.add(predicted[kept], Cases(history[kept], truth[kept], {}))
    return {
        "by_trajectory": by_trajectory,
        "runaways": blow_ups,
        "by_frame": [*map(defined, torch.cat(by_frame).mean(dim=0).tolist())],
        "by_channel": [*map(defined, torch.cat(by_channel).mean(dim=0).tolist())],
        "pdebench": {name: defined(value) for name, value in pdebench.result().items()},
        **({"skill": skill.result()} if skill else {}),
    }


def score_reference(name: str, model: Surrogate, cases: Iterable[Cases]) -> dict[str, Any]:
    """Of persistence or of climatology, on the data of `model`."""
    forecast, long_run = (
        persistence if name == "persistence" else partial(climatology, model),
        LongRun(model),
    )
    scores = score_rollouts(forecast, cases, model, long_run)
    return scores | {
        "parameters": 0,
        "correlation": [*long_run.result()["correlation_by_frame"].values()],
    }


def require_some(scores: dict[str, Any], label: str) -> None:
    """For a table, in which a model whose every rollout blew up has diverged."""
    if len(frames := scores["runaways"]) == len(scores["by_trajectory"]):
        advice = "train for longer or at a lower rate"
        raise DivergedError(f"{label}: {blow_up_text(frames, len(frames))}; {advice}")


def mean_error(errors: Sequence[float | None]) -> float | None:
    """None if any rollout is not finite, or if there is none."""
    finite = [each for each in errors if each is not None]
    return fmean(finite) if finite and len(finite) == len(errors) else None


def steady_errors(scores: dict[str, Any]) -> dict[int, float]:
    """By number, those of the rollouts that did not blow up, which a page can draw."""
    errors = enumerate(scores["by_trajectory"])
    return {n: each for n, each in errors if n not in scores["runaways"] and each is not None}


def _relative_l2_along(axis: int, predicted: Frames, truth: Frames) -> Float[Tensor, "batch along"]:
    ours, true = (frames.movedim(axis, 1).flatten(0, 1) for frames in (predicted, truth))
    return relative_l2(ours, true).view(len(truth), -1)


def score_model(
    model: Surrogate,
    cases: Iterable[Cases],
    label: str,
    observe: Callable[[Decomposition], None] | None = None,
    long_run: LongRun | None = None,
) -> dict[str, Any]:
    """`observe` sees the modes of each batch. A reference forecast has no modes and no weights."""
    correlations, grams, products, reference = [], [], [], model.reference_name

    def rollout(history: Frames, steps: int, inputs: Inputs) -> Frames:
        try:
            predicted = model.rollout(history, steps, inputs)
        except OrthoSolverError as error:
            raise OrthoSolverError(f"{label}: {error}") from None
        if not isinstance(model, FieldSurrogate) or not model.mode_count or reference:
            return predicted
        found = decomposition_of(model, history, inputs)
        if model.mode_count > 1:
            correlations.append(mode_correlation(found.modes.bases, found.roots))
            grams.append(gram(found.modes.bases))
        if observe:
            observe(found)
        return predicted

    def noting_the_modes(batch: Cases) -> Cases:
        if isinstance(model, CompactSurrogate):
            frames = batch.truth[:, :: math.ceil(batch.truth.shape[1] / FRAMES_FOR_COSINES)]
            normalized = model.normalize(frames).flatten(0, 1)
            products.append(gram_of_modes(model.autoencoder, [normalized]))
        return batch

    scores = score_rollouts(rollout, map(noting_the_modes, cases), model, long_run)
    if reference:
        return scores | {"reference": reference, "parameters": None}
    scores["parameters"] = count_weights(model)
    if products and model.mode_count > 1:
        scores["mode_correlation"] = mean_cosine(torch.stack(products).sum(dim=0))
    if correlations:
        scores["mode_correlation"] = torch.cat(correlations).mean().item()
        scores["gram"] = torch.cat(grams).abs().mean(dim=0).tolist()
        scores["effective_rank"] = effective_rank(torch.cat(grams)).mean().item()
    return scores


def bounds(model: Surrogate, cases: Cases) -> tuple[Frames, Frames]:
    steps, recent = cases.truth.shape[1], model.recent(cases.history)
    inputs = checked_inputs(cases.inputs, model.config.data, recent, steps)
    # Not `forecasts_after`, which refuses what lies far out: here the truth is at hand.
    stacked = torch.stack([*with_bounds(model, recent, inputs, steps, LEVEL)], 1)
    _, low, high = stacked.chunk(3, dim=-1)
    return low, high


def coverage(model: Surrogate, cases: Iterable[Cases]) -> dict[str, Any] | None:
    """The share of values inside, at each frame. None for a model that was not calibrated."""
    if model.calibration is None:
        return None
    counts = []
    for batch in cases:
        (low, high), truth = bounds(model, batch), batch.truth
        both = torch.stack([(low <= truth) & (truth <= high), ~truth.isnan()])
        counts.append(both.flatten(3).sum(dim=(1, 3)))
    inside, live = torch.stack(counts).sum(dim=0)
    return {"by_frame": (inside / live).tolist(), "calibrated": len(model.calibration.factors)}
