"""`orthosolver.evaluate` and `orthosolver.calibrate`, which roll a model out on new data."""

import copy
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch

from orthosolver.api.arguments import reading_of
from orthosolver.api.forecaster import Forecaster, load_forecaster
from orthosolver.config.parsing import plain
from orthosolver.config.schema import Reading
from orthosolver.data.io import Segment
from orthosolver.data.io.memory import Source, place_of
from orthosolver.evaluation.cases import cases_from, trained_on, windows_to_score
from orthosolver.evaluation.summary import summarize_file
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.ensemble import EnsembleSurrogate
from orthosolver.surrogate.history import filled
from orthosolver.surrogate.scoring import Cases
from orthosolver.training.calibrating import calibration_on
from orthosolver.training.prior import Runs, measured_prior
from orthosolver.utils.errors import OrthoSolverError, note

MOST_CALIBRATED_ON = 1000  # windows; more would not change the widths


def evaluate(
    model: Forecaster | str | os.PathLike[str],
    data: Source,
    *,
    axes: str | Sequence[str] | None = None,
    steps: int | None = None,
    **reading: Any,
) -> dict[str, Any]:
    """Score free rollouts on all of `data`, which is anything that `fit` takes.

    The result has the entries of `orthosolver evaluate --json`, such as "rel_l2". `steps` is the
    number of frames to predict, by default as many as in training. `reading` has the keys that say
    how to read a file, such as `variables` and `time_step`.
    """
    used = _for_use((model if isinstance(model, Forecaster) else load_forecaster(model)).surrogate)
    return summarize_file(used, data, reading_of({"axes": axes} | reading), plain("steps", steps))


def calibrate(
    model: Forecaster,
    data: Source,
    *,
    axes: str | Sequence[str] | None = None,
    steps: int | None = None,
    **reading: Any,
) -> None:
    """Set the widths of `model`'s intervals, for `steps` frames, from its errors on `data`, and the
    errors that `assimilate` allows for. Frames that it trained on are left out. The arguments are
    those of `evaluate`."""
    if not isinstance(model, Forecaster):
        raise OrthoSolverError("calibrate changes a model in place, so give it one that is loaded")
    calibrate_on_file(
        model.surrogate, data, reading_of({"axes": axes} | reading), plain("steps", steps)
    )


def calibrate_on_file(
    model: Surrogate, source: Source, reading: Reading, steps: int | None
) -> None:
    used = _for_use(model)
    with windows_to_score(used, source, reading, steps) as segments:
        segments = _unseen(used, segments, place_of(source))
        some = segments[:: math.ceil(len(segments) / MOST_CALIBRATED_ON)]

        def runs() -> Runs:
            return cases_from(used, some, place_of(source)), len(some)

        def restored() -> Runs:
            return (_without_gaps(used, each) for each in runs()[0]), len(some)

        model.calibration = calibration_on(used, *runs())
        if not isinstance(model, EnsembleSurrogate):
            found = measured_prior(used, restored(), restored())
            model.prior = replace(model.prior or found, errors=found.errors, missed=found.missed)


def _without_gaps(model: Surrogate, cases: Cases) -> Cases:
    """And without noise, if the model trained on either."""
    if model.maps.restorer is None:
        return cases
    frames = filled(model, torch.cat([cases.history, cases.truth], dim=1), 0.9)[0]
    return cases._replace(truth=frames[:, cases.history.shape[1] :])


def _unseen(model: Surrogate, windows: list[Segment], place: str) -> list[Segment]:
    """Errors on the training frames would give intervals that are too narrow."""
    if not any(trained := trained_on(model, windows) or []):
        return windows
    if all(trained):
        raise OrthoSolverError(f"{place}: the model trained on all of it; calibrate on other runs")
    note(f"{place}: left out {sum(trained):,} of {len(windows):,} windows, which were trained on")
    return [each for each, is_trained in zip(windows, trained, strict=True) if not is_trained]


def _for_use(model: Surrogate) -> Surrogate:
    return copy.deepcopy(model).eval() if model.training else model
