"""How often the truth lies inside a model's error bars."""

from collections.abc import Iterable
from typing import Any

import torch

from orthosolver.forecast.arguments import checked_inputs
from orthosolver.forecast.calibration import with_bounds
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import Cases
from orthosolver.support.shapes import Frames

LEVEL = 0.9


def bounds(model: Forecaster, cases: Cases) -> tuple[Frames, Frames]:
    steps, recent = cases.truth.shape[1], model.recent(cases.history)
    inputs = checked_inputs(cases.inputs, model.blueprint.data, recent, steps)
    # Not `forecasts_after`, which refuses what lies far out: here the truth is at hand.
    stacked = torch.stack([*with_bounds(model, model.calibration, recent, inputs, steps, LEVEL)], 1)
    _, low, high = stacked.chunk(3, dim=-1)
    return low, high


def coverage(model: Forecaster, cases: Iterable[Cases]) -> dict[str, Any] | None:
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
