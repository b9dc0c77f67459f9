"""Long rollouts, which show what no validation of a few frames can: whether a model blows up."""

import math
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.data.prepared import StoredSplit, read_description, read_split
from orthosolver.description.climatology import phase_steps
from orthosolver.description.dataset import CYCLES, Description
from orthosolver.description.ranges import MARGIN
from orthosolver.forecast.arguments import checked_inputs
from orthosolver.forecast.scoring import stored_cases
from orthosolver.forecast.stepper import Stepper

RUNS_AHEAD, FEWEST_FRAMES, MOST_FRAMES = 10, 100, 500
PATCHES_AT_ONCE, MOST_POINTS, MOST_STATES = 1024, 2**14, 16
RUNS_SAMPLED, FRAMES_SAMPLED, VALUES_SAMPLED = 32, 16, 2**22
GROWTH_MAY_RISE = 2  # times its rate in the data


class LongRollouts:
    """From the starts of training windows, and the ends of validation windows."""

    def __init__(self, prepared: Path) -> None:
        self._data = read_description(prepared)
        self._train, self._validation = (read_split(prepared, s) for s in ("train", "validation"))
        runs = self._train.end_to_end()
        length = int(np.median(np.asarray(runs.lengths)))
        self.frames = min(max(RUNS_AHEAD * length, FEWEST_FRAMES), MOST_FRAMES)
        self._growth = _growth(runs)
        # A forcing that is drawn anew may take the state on a random walk.
        self._margin = MARGIN * max(1, math.sqrt(self.frames / length) * bool(self._data.forcings))

    @torch.no_grad()
    def stay_in_range(self, model: Stepper) -> bool:
        """Whether no forecast runs away from the data's range, as the data itself widens it."""
        data, read = model.blueprint.data, model.blueprint.framing.frames_read
        points = math.prod(data.grid)
        room = min(PATCHES_AT_ONCE * math.prod(model.patch), MOST_POINTS) // points
        count = min(max(2, room), MOST_STATES) // 2
        early, late = (
            stored_cases(model, split, _spread(len(split), count))
            for split in (self._train, self._validation)
        )
        ends = torch.cat([late.history, late.truth], dim=1)[:, -read:]
        recent = model.recent(torch.cat([early.history[:, :read], ends]))
        inputs = {name: torch.cat([early.inputs[name], late.inputs[name]]) for name in late.inputs}
        checked = checked_inputs(_prolonged(inputs, data, self.frames), data, recent, self.frames)
        live, (low, high) = ~recent[:, -1].isnan(), ends.new_tensor(data.ranges).unbind(1)
        seen = ends.flatten(0, -2)
        low, high = (
            low.fmin(seen.nan_to_num(torch.inf).amin(0)),
            high.fmax(seen.nan_to_num(-torch.inf).amax(0)),
        )
        width, growth = (
            (high - low).maximum(ends.new_tensor(data.statistics.std)),
            self._growth.to(ends),
        )
        for step, frame in enumerate(islice(model.frames_after(recent, checked), self.frames), 1):
            below, above = width * (self._margin + (GROWTH_MAY_RISE * step * growth).expm1())
            is_inside = (frame >= low - below) & (frame <= high + above) & frame.isfinite()
            if (live & ~is_inside).any():
                return False
        return True


def _spread(total: int, count: int) -> np.ndarray:
    """With the last, from which users go on."""
    return np.unique(np.linspace(total - 1, 0, count).round().astype(int))


def _growth(runs: StoredSplit) -> Float[Tensor, "down_and_up channel"]:
    """How fast the later halves of the runs widen the range of the earlier, in widths a frame."""
    lengths = np.asarray(runs.lengths)
    count = min(
        max(1, VALUES_SAMPLED // (FRAMES_SAMPLED * math.prod(runs.shape[1:]))), RUNS_SAMPLED
    )
    chosen, firsts, ends = _spread(len(lengths), count), lengths.cumsum() - lengths, []
    for run in chosen:
        rows = firsts[run] + np.linspace(0, lengths[run] - 1, FRAMES_SAMPLED).round().astype(int)
        values = runs[rows].reshape(FRAMES_SAMPLED, -1, runs.shape[-1])
        ends.append([-np.nanmin(values, axis=1), np.nanmax(values, axis=1)])
    reach = torch.from_numpy(np.max(ends, axis=0))
    early, whole = reach[:, : FRAMES_SAMPLED // 2].amax(dim=1), reach.amax(dim=1)
    return ((whole - early) / whole.sum(dim=0) / float(lengths[chosen].mean() / 2)).nan_to_num()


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
