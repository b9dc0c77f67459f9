"""Frames as they were recorded, for a model whose training data had gaps or noise."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.data.metadata.restorer import Restorer
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.calibration import require_level
from orthosolver.surrogate.guards import has_values, without_fills
from orthosolver.surrogate.inputs import Inputs, checked_inputs
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Frames


def frames_used(model: Surrogate) -> int:
    """Of a history."""
    restorer = model.maps.restorer
    return max(model.config.encoding.frames_read, restorer.window if restorer else 0)


def filtered(model: Surrogate, history: Frames, inputs: Inputs) -> Frames:
    """With its last frames as they most likely were. One that requires a gradient is taken for the
    state itself."""
    restorer, data = _restorer_for(model, history), model.config.data
    if restorer is None or history.requires_grad:
        return history
    history = without_fills(history, data).clone()
    given = history[:, -restorer.window :]
    if given.isinf().any() or given.isnan().flatten(1).all(dim=1).any():
        return history  # which its guard refuses
    found = np.array([restorer.filtered(run) for run in given.cpu().double().numpy()])
    frames, deviations = torch.from_numpy(found).to(given.device).unbind(1)
    if model.config.own_error is not None and not data.inputs_change:
        frames = with_dynamics(model, frames, deviations, inputs)
    given.copy_(frames)
    return history


@torch.no_grad()
def with_dynamics(model: Surrogate, frames: Frames, deviations: Frames, inputs: Inputs) -> Frames:
    """A Kalman filter for each value alone, so that the model carries what earlier frames knew."""
    read, data = model.config.encoding.frames_read, model.config.data
    checked = checked_inputs(inputs, data, model.normalize(frames))
    doubts = (deviations / frames.new_tensor(data.statistics.std)).square()
    doubt = doubts[:, min(read, frames.shape[1]) - 1]
    for time in range(read, frames.shape[1]):
        guess = next(model.frames_after(model.normalize(frames[:, time - read : time]), checked))
        doubt = doubt + (model.config.own_error or 0)
        share = doubts[:, time] / (doubt + doubts[:, time])
        frames[:, time] += share * (guess - frames[:, time]).nan_to_num(0, 0, 0)
        doubt = doubt * share
    return frames


def truth_in(model: Surrogate, window: Frames, frames_in: int) -> Frames:
    """The frames after the history, with NaN where nothing was recorded. A frame that lacks all of
    a channel is filled, since a score needs some values."""
    truth = window[:, frames_in:]
    if (restorer := _restorer_for(model, window)) is None:
        return truth
    truth = truth.masked_fill(
        truth.new_tensor(restorer.mean).view(truth.shape[2:]).isnan(), torch.nan
    )
    if not (is_blank := truth.isnan().flatten(2, -2).all(dim=2)).any():
        return truth
    is_blank = is_blank.view(*truth.shape[:2], *[1] * (truth.ndim - 3), -1)
    return filled(model, window, 0.9)[0, :, frames_in:].to(truth).where(is_blank, truth)


def filled(model: Surrogate, frames: Frames, level: float) -> Float[Tensor, "3 *frames"]:
    """Each from those before and after it, and the low and high ends of its interval."""
    require_level(level)
    if (restorer := _restorer_for(model, frames)) is None:
        raise OrthoSolverError(
            "fill: needs a model whose training data had gaps or noise, and frames on its grid; "
            "any other can `assimilate` the values that there are"
        )
    runs = without_fills(frames, model.config.data).detach().cpu().double().numpy()
    if np.isinf(runs).any():
        raise OrthoSolverError("fill: the record has infinite values; give NaN for a missing one")
    values, deviations = np.stack([restorer.restored(run) for run in runs], axis=1)
    half = np.interp(100 * level, np.arange(100), restorer.misses) * deviations
    return torch.from_numpy(np.stack([values, values - half, values + half])).to(model.scaling.mean)


def _restorer_for(model: Surrogate, frames: Frames) -> Restorer | None:
    data = model.config.data
    fits = frames.shape[2:] == (*data.grid, len(data.channels)) and 0 not in frames.shape
    return model.maps.restorer if fits and has_values(frames) else None
