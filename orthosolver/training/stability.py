"""Long rollouts, which show what no validation of a few frames can: whether a model blows up."""

import math
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from orthosolver.data.prepared import read_description, read_split
from orthosolver.description.climatology import phase_steps
from orthosolver.description.dataset import CYCLES, Description
from orthosolver.description.ranges import MARGIN
from orthosolver.forecast.arguments import checked_inputs
from orthosolver.forecast.scoring import stored_cases
from orthosolver.forecast.stepper import Stepper
from orthosolver.training.envelope import Envelope, spread

RUNS_AHEAD, FEWEST_FRAMES, MOST_FRAMES = 10, 100, 500
PATCHES_AT_ONCE, MOST_POINTS, MOST_STATES = 1024, 2**14, 16


class LongRollouts:
    """From the starts of training windows, and the ends of validation windows."""

    def __init__(self, prepared: Path) -> None:
        self._data = read_description(prepared)
        self._train, self._validation = (read_split(prepared, s) for s in ("train", "validation"))
        runs = self._train.end_to_end()
        length = int(np.median(np.asarray(runs.lengths)))
        self.frames = min(max(RUNS_AHEAD * length, FEWEST_FRAMES), MOST_FRAMES)
        self._envelope = Envelope.of(runs)
        # A forcing that is drawn anew may take the state on a random walk.
        self._margin = MARGIN * max(1, math.sqrt(self.frames / length) * bool(self._data.forcings))

    @torch.no_grad()
    def stay_in_range(self, model: Stepper) -> bool:
        """Whether no forecast runs away from the data's range, as the data itself widens it."""
        data, read = model.blueprint.data, model.blueprint.framing.frames_read
        room = min(PATCHES_AT_ONCE * math.prod(model.patch), MOST_POINTS) // math.prod(data.grid)
        early, late = (
            stored_cases(model, split, spread(len(split), min(max(2, room), MOST_STATES) // 2))
            for split in (self._train, self._validation)
        )
        # Users go on from the end of their data, or start from an initial state.
        starts = torch.cat([early.history[:, :read], torch.cat(late[:2], dim=1)[:, -read:]])
        inputs = {name: torch.cat([early.inputs[name], late.inputs[name]]) for name in late.inputs}
        recent, live = model.recent(starts), ~starts[:, -1].isnan()
        checked = checked_inputs(_prolonged(inputs, data, self.frames), data, recent, self.frames)
        seen = torch.cat([starts.flatten(0, -2), starts.new_tensor(data.ranges).T])
        low, high = seen.nan_to_num(torch.inf).amin(dim=0), seen.nan_to_num(-torch.inf).amax(dim=0)
        width = (high - low).maximum(starts.new_tensor(data.statistics.std))
        for step, frame in enumerate(islice(model.frames_after(recent, checked), self.frames), 1):
            below, above = width * self._envelope.margins(step, self._margin).to(width)
            is_inside = (frame >= low - below) & (frame <= high + above) & frame.isfinite()
            if (live & ~is_inside).any():
                return False
        return True


def _prolonged(inputs: dict[str, Tensor], data: Description, frames: int) -> dict[str, Tensor]:
    """Dates go on, and a forcing is followed by those of the other windows in turn."""
    longer = dict(inputs)
    for name in (each.name for each in data.forcings):
        turns = range(math.ceil(frames / inputs[name].shape[1]))
        longer[name] = torch.cat([inputs[name].roll(turn, 0) for turn in turns], dim=1)
    for name in inputs.keys() & CYCLES:
        assert data.meaning.clock is not None
        step = phase_steps(data.meaning.clock)[CYCLES.index(name)]
        longer[name] = (inputs[name][:, :1] + step * torch.arange(frames).to(inputs[name])) % 1
    return longer
