"""Short trainings, which decide what the data leaves in doubt."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from orthosolver.data.prepared import read_split
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.scoring import LongCases, Misses
from orthosolver.training.auto.diagnostics import Diagnostics
from orthosolver.training.auto.resolving import RunSettings, dilations_for, resolve
from orthosolver.training.checkpoint import Checkpoint
from orthosolver.training.compact import train_compact
from orthosolver.training.config import RunConfig
from orthosolver.training.field import train_field
from orthosolver.training.loop import Trained
from orthosolver.training.references import best_stable_reference, fitted_references
from orthosolver.training.samples import noise_in
from orthosolver.utils.errors import DivergedError, TooLargeError, unspoken
from orthosolver.utils.progress import without_progress

FEWEST_STEPS = 15  # or a trial would say nothing
MOST_RUNS = 8  # of each split
# Of the error with fewer frames. Earlier frames flatter a short trial, since to carry a motion on
# is quickly learnt, and a law is not.
MORE_FRAMES_WIN = 0.6
A_THIRD_FRAME_WINS = 0.9  # since two can carry a motion on as well
MORE_REACH_WINS, FIRST_FRAMES = 0.7, 3  # likewise, since a wide stencil sees a slope sooner
ROUNDING = 2e-5  # of persistence's error


def train(
    run: RunConfig,
    prepared: Path,
    label: str,
    checkpoint: Checkpoint | None = None,
    start: FieldSurrogate | None = None,
) -> Trained:
    """One training, of either form. `start` is a model to go on from."""
    if run.model.is_compact:
        return train_compact(run, prepared, label, checkpoint)
    return train_field(run, prepared, label, checkpoint, start)


@dataclass(frozen=True)
class Trials:
    stated: RunSettings
    diagnostics: Diagnostics
    start: FieldSurrogate | None = None
    _tried: dict[str, list[Misses]] = field(default_factory=dict)

    def run(self, change: dict[str, Any]) -> RunConfig:
        """At one seed, so that models which differ only in theirs get the same settings."""
        return replace(resolve(self.stated.changed(change), self.diagnostics), seed=0)

    def train(self, run: RunConfig, steps: int) -> Trained:
        short = replace(run.training, steps=steps, epochs=None, validations=1, compile=False)
        with without_progress(), unspoken():
            return train(
                replace(run, training=short),
                self.diagnostics.prepared,
                "a trial",
                start=self.start,
            )

    def error(self, model: Surrogate) -> float:
        return _mean_error(self._misses(model))

    def _misses(self, model: Surrogate) -> list[Misses]:
        """Over as many frames as the runs allow. The training runs count too, since they are the
        long ones where there is a single series."""
        prepared, data = self.diagnostics.prepared, self.diagnostics.data
        splits = (read_split(prepared, name) for name in ("train", "validation"))
        cases = (LongCases.of(each, data, MOST_RUNS).cases(model) for each in splits)
        return [Misses.of(model, each, noise_in(prepared)) for each in cases]

    def frames_to_read(self, steps: int) -> int:
        """The fewest that the most do not clearly beat, after so many `steps`."""
        logarithmic = self.run({}).model.encoding.log_channels
        *fewer, most = self.diagnostics.histories(logarithmic)
        steps = 0 if fewer and self.diagnostics.is_linear(logarithmic) else steps
        best = self._error_with(most, steps) if fewer else 0
        for frames in fewer:
            share = A_THIRD_FRAME_WINS if frames == 2 else MORE_FRAMES_WIN
            if best >= share * self._error_with(frames, steps):
                return frames
        return most

    def wider(self, settled: dict[str, Any], steps: int) -> dict[str, Any]:
        """Twice the reach, for as long as that clearly wins. How far features travel gives the
        first guess, but a long step also spreads them."""
        change: dict[str, Any] = {}
        while True:
            run = self.run(settled | change)
            reach, model = sum(run.model.settings["dilations"]), run.model
            other = {"dilations": dilations_for(2 * reach)}
            if run.training.tile or 2 * reach * model.encoding.patch >= max(model.data.grid):
                return change
            # Later frames would show only that chaos is not forecast.
            wide, narrow = (
                self._error_after(each, steps, slice(FIRST_FRAMES))
                for each in (self.run(settled | other), run)
            )
            if not wide < MORE_REACH_WINS * narrow:
                return change
            change = other

    def _error_after(self, run: RunConfig, steps: int, frames: slice = slice(None)) -> float:
        if (key := repr((run, steps))) not in self._tried:
            self._tried[key] = []
            with suppress(DivergedError, TooLargeError):
                self._tried[key] = self._misses(self.train(run, steps).model)
        return _mean_error(self._tried[key], frames)

    def _error_with(self, frames: int, steps: int) -> float:
        """Of the network or of the best reference, which is all there is to go by in very few
        steps."""
        run = self.run({"frames_read": frames})
        references = fitted_references(
            self.diagnostics.prepared, frames, run.model.encoding.log_channels
        )
        reference = best_stable_reference(references)
        errors = [self.error(reference.model) if reference else math.inf]
        if steps >= FEWEST_STEPS:
            errors.append(self._error_after(run, steps))
        return max(min(errors), ROUNDING * self.error(references[0].model))


def _mean_error(misses: list[Misses], frames: slice = slice(None)) -> float:
    errors = [each.on_signal(frames) for each in misses] or [math.inf]
    return geometric_mean(errors) if min(errors) > 0 else 0
