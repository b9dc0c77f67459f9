"""Let a model that reads several frames start from one."""

from dataclasses import replace
from pathlib import Path

import torch

from orthosolver.data.prepared import read_split
from orthosolver.forecast.scoring import Cases, relative_l2, rollout_batch_size, stored_cases
from orthosolver.forecast.stepper import Stepper

# Right for a swing that starts at rest; for one that may go either way; for a network that
# averages its frames; and for one that ignores the earlier ones.
SHARES = (-0.5, 0.0, 0.5, 1.0)
MOST_WINDOWS = 16


@torch.no_grad()
def allow_one_frame(model: Stepper, prepared: Path) -> None:
    """With the estimate of the earlier frames that validates best, if that beats persistence."""
    trained, validation = model.blueprint, read_split(prepared, "validation")
    if trained.framing.frames_read == 1:
        return
    some = slice(min(MOST_WINDOWS, rollout_batch_size(model)))
    first, truth, inputs = _from_the_first_frame(stored_cases(model, validation, some), model)
    errors: dict[float | None, float] = {}
    for share in SHARES:
        model.blueprint = replace(trained, first_change=share)
        later = model.unchecked_rollout(first, truth.shape[1], inputs)
        errors[share] = relative_l2(later, truth).mean().nan_to_num(torch.inf).item()
    errors[None] = relative_l2(first.expand_as(truth), truth).mean().item()
    model.blueprint = replace(trained, first_change=min(errors, key=errors.__getitem__))


def _from_the_first_frame(cases: Cases, model: Stepper) -> Cases:
    """That is often an initial state. Inputs that change are known only after the given frames."""
    history, truth, inputs = cases
    data = model.blueprint.data
    if len(data.constant_inputs) < len(data.inputs):
        return Cases(history[:, -1:], truth, inputs)
    later = torch.cat([history[:, 1:], truth], dim=1)[:, : data.frames_out]
    return Cases(history[:, :1], later, inputs)
