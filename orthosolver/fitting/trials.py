"""Short trainings, which decide what the data leaves in doubt."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import Any

from orthosolver.data.prepared import read_split
from orthosolver.fitting.resolving import Wishes, resolve
from orthosolver.fitting.traits import Traits
from orthosolver.forecast.long_cases import LongCases
from orthosolver.forecast.stepper import Stepper
from orthosolver.support.errors import DivergedError, TooLargeError
from orthosolver.support.notices import unspoken
from orthosolver.support.progress import without_progress
from orthosolver.training.floors import best_stable_floor, fitted_floors
from orthosolver.training.misses import Misses
from orthosolver.training.noise import noise_in
from orthosolver.training.request import Request
from orthosolver.training.run import Trained, train

FEWEST_STEPS = 15  # or a trial would say nothing
MOST_RUNS = 8  # of each split
# Of the error with fewer frames. Earlier frames flatter a short trial, since to carry a motion on
# is quickly learnt, and a law is not.
MORE_FRAMES_WIN = 0.6
A_THIRD_FRAME_WINS = 0.9  # since two can carry a motion on as well
ROUNDING = 2e-5  # of persistence's error


@dataclass(frozen=True)
class Trials:
    wishes: Wishes
    traits: Traits
    start: Stepper | None = None

    def request(self, change: dict[str, Any]) -> Request:
        """At one seed, so that models which differ only in theirs get the same settings."""
        return replace(resolve(self.wishes.changed(change), self.traits), seed=0)

    def train(self, request: Request, steps: int) -> Trained:
        short = replace(request.recipe, steps=steps, epochs=None, validations=1, compile=False)
        with without_progress(), unspoken():
            return train(
                replace(request, recipe=short),
                self.traits.prepared,
                "a trial",
                kind=self.wishes.kind,
                start=self.start,
            )

    def error(self, model: Stepper) -> float:
        """Over as many frames as the runs allow. The training runs count too, since they are the
        long ones where there is a single series."""
        prepared, data = self.traits.prepared, self.traits.data
        splits = (read_split(prepared, name) for name in ("train", "validation"))
        cases = (LongCases.of(each, data, MOST_RUNS).cases(model) for each in splits)
        errors = [Misses.of(model, each, noise_in(prepared)).on_signal() for each in cases]
        return geometric_mean(errors) if min(errors) > 0 else 0

    def frames_to_read(self, steps: int) -> int:
        """The fewest that the most do not clearly beat, after so many `steps`."""
        logarithmic = self.request({}).blueprint.framing.log_channels
        *fewer, most = self.traits.histories(logarithmic)
        steps = 0 if fewer and self.traits.is_linear(logarithmic) else steps
        best = self._error_with(most, steps) if fewer else 0
        for frames in fewer:
            share = A_THIRD_FRAME_WINS if frames == 2 else MORE_FRAMES_WIN
            if best >= share * self._error_with(frames, steps):
                return frames
        return most

    def _error_with(self, frames: int, steps: int) -> float:
        """Of the network or of the best floor, which is all there is to go by in very few steps."""
        request = self.request({"frames_read": frames})
        floors = fitted_floors(self.traits.prepared, frames, request.blueprint.framing.log_channels)
        floor = best_stable_floor(floors)
        errors = [self.error(floor.model) if floor else math.inf]
        if steps >= FEWEST_STEPS:
            with suppress(DivergedError, TooLargeError):
                errors.append(self.error(self.train(request, steps).model))
        return max(min(errors), ROUNDING * self.error(floors[0].model))
