"""Long rollouts, which show what no validation of a few frames can: whether a model blows up. And
the damping that keeps it from that."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.data.metadata.climatology import phase_steps
from orthosolver.data.metadata.dataset import CYCLES, Metadata
from orthosolver.data.metadata.statistics import MARGIN
from orthosolver.data.prepared import StoredSplit, read_metadata, read_split
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.inputs import checked_inputs
from orthosolver.surrogate.scoring import rollout_error, stored_cases

RUNS_AHEAD, FEWEST_FRAMES, MOST_FRAMES = 10, 100, 500
PATCHES_AT_ONCE, MOST_POINTS, MOST_STATES = 1024, 2**14, 16

MOST_RUNS, FRAMES, MOST_VALUES = 32, 17, 2**22  # that are sampled
GROWTH_MAY_RISE = 2  # times its rate in the data

EXTRAS = (0.01, 0.02, 0.03, 0.05, 0.08, 0.12, 0.2)
REMEDIES = (0.03, 0.12, 0.4)
MOST_WINDOWS = 64
MOST_ROLLOUTS = 1 + len(EXTRAS).bit_length()


@dataclass(frozen=True)
class Envelope:
    """The range within which a forecast has to stay, which widens as the data's own does. It is
    in widths of each channel's range, and in frames."""

    growth: Float[Tensor, "down_and_up channel"]  # of the range, in a frame
    drift: Float[Tensor, " channel"]  # the fastest of any point, in a frame
    lasts: Float[Tensor, " channel"]  # until the drift has changed by its own size

    @classmethod
    def of(cls, runs: StoredSplit) -> "Envelope":
        """From the later halves of some of the `runs`, which are end to end, beside the earlier."""
        lengths = np.asarray(runs.lengths)
        count = min(max(1, MOST_VALUES // (FRAMES * math.prod(runs.shape[1:]))), MOST_RUNS)
        chosen = spread(len(lengths), count)
        shares = np.linspace(0, 1, FRAMES)[:, None]
        rows = (lengths.cumsum() - lengths)[chosen] + (shares * (lengths[chosen] - 1)).round()
        values = torch.from_numpy(runs[rows.astype(int)]).flatten(1, -2)
        half, frames = FRAMES // 2, float(lengths[chosen].mean() - 1) / 2
        reach = torch.stack([-values, values]).nan_to_num(-torch.inf).amax(dim=2)
        early, whole = reach[:, :half].amax(dim=1), reach.amax(dim=1)
        scale = whole.sum(dim=0) * frames
        before, after = (values[[0, half, -1]].diff(dim=0)).nan_to_num()
        lasts = frames * after.norm(dim=0) / (after - before).norm(dim=0)
        found = (whole - early) / scale, after.abs().amax(dim=0) / scale, lasts
        return cls(*(each.nan_to_num() for each in found))

    def margins(self, step: int, least: float) -> Float[Tensor, "down_and_up channel"]:
        drifted = self.drift * self.lasts.clamp_max(step)
        return drifted.clamp_min(least) + (GROWTH_MAY_RISE * step * self.growth).expm1()


def spread(total: int, count: int) -> np.ndarray:
    """At most `count` of the indices below `total`, with the last."""
    return np.unique(np.linspace(total - 1, 0, count).round().astype(int))


class LongRollouts:
    """From the starts of training windows, and the ends of validation windows."""

    def __init__(self, prepared: Path) -> None:
        self._data = read_metadata(prepared)
        self._train, self._validation = (read_split(prepared, s) for s in ("train", "validation"))
        runs = self._train.end_to_end()
        length = int(np.median(np.asarray(runs.lengths)))
        self.frames = min(max(RUNS_AHEAD * length, FEWEST_FRAMES), MOST_FRAMES)
        self._envelope = Envelope.of(runs)
        # A forcing that is drawn anew may take the state on a random walk.
        self._margin = MARGIN * max(1, math.sqrt(self.frames / length) * bool(self._data.forcings))

    @torch.no_grad()
    def stay_in_range(self, model: Surrogate) -> bool:
        """Whether every forecast stays in the data's range, as the data itself widens it."""
        data, read = model.config.data, model.config.encoding.frames_read
        room = min(PATCHES_AT_ONCE * math.prod(model.patch), MOST_POINTS) // math.prod(data.grid)
        early, late = (
            stored_cases(model, split, spread(len(split), min(max(2, room), MOST_STATES) // 2))
            for split in (self._train, self._validation)
        )
        # Users go on from the end of their data, or start from an initial state.
        starts = torch.cat([early.history[:, :read], torch.cat(late[:2], dim=1)[:, -read:]])
        if self._train.recorded:  # whose first and last frames are the worst restored
            starts = torch.cat([early.history[:, -read:], late.history[:, -read:]])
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


def _prolonged(inputs: dict[str, Tensor], data: Metadata, frames: int) -> dict[str, Tensor]:
    """Dates go on, and a forcing is followed by those of the other windows in turn."""
    longer = dict(inputs)
    for name in (each.name for each in data.forcings):
        turns = range(math.ceil(frames / inputs[name].shape[1]))
        longer[name] = torch.cat([inputs[name].roll(turn, 0) for turn in turns], dim=1)
    for name in inputs.keys() & CYCLES:
        assert data.clock is not None
        step = phase_steps(data.clock)[CYCLES.index(name)]
        longer[name] = (inputs[name][:, :1] + step * torch.arange(frames).to(inputs[name])) % 1
    return longer


def add_damping(model: Surrogate, validation: StoredSplit, slack: float) -> None:
    """As much as raises the validation error by at most the share `slack`.

    A network puts back the damped detail only nearly. Where it puts back too much, that detail
    grows for hundreds of frames, which no short validation shows. So the error is tipped to the
    safe side.
    """
    trained = model.config
    if not (slack and trained.damping):
        return

    def error_with(extra: float) -> float:
        model.configure(extra_damping=extra)
        return rollout_error(model, validation, MOST_WINDOWS)

    most = (1 + slack) * error_with(0)
    extras = [each for each in EXTRAS if trained.damping + each <= 1]
    affordable = bisect_left(extras, True, key=lambda extra: not error_with(extra) <= most)
    model.configure(extra_damping=[0, *extras][affordable])


def damp_until_stable(model: Surrogate, long_rollouts: LongRollouts) -> bool:
    """Whether the model is stable now. If no damping makes it so, it is left as it was."""
    if long_rollouts.stay_in_range(model):
        return True
    trained = model.config
    can_damp = bool(trained.damping or trained.reference) and not trained.data.mask
    for extra in REMEDIES if can_damp else ():
        model.configure(extra_damping=extra)
        if trained.extra_damping < extra <= 1 - trained.damping and long_rollouts.stay_in_range(
            model
        ):
            return True
    model.configure(extra_damping=trained.extra_damping)
    return False
