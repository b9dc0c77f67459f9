"""Fit a run to a number of minutes, and spend a few of them on choosing its settings."""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from orthosolver.config.architectures import COMPACT
from orthosolver.config.by_dataset import AUTO
from orthosolver.config.defaults import RECIPE
from orthosolver.fitting.resolving import LONGEST_PATCHES, Wishes, resolve
from orthosolver.forecast.stepper import Stepper
from orthosolver.support.errors import DivergedError, TooLargeError
from orthosolver.support.notices import unspoken
from orthosolver.support.progress import progress, without_progress
from orthosolver.training.damping import MOST_ROLLOUTS, MOST_WINDOWS
from orthosolver.training.loop import Pace
from orthosolver.training.request import Request
from orthosolver.training.run import Trained, train

TIMED_STEPS = 20
SHARE_FOR_A_TRIAL = 0.03
SHARE_FOR_TIMING = 0.02  # where there is no trial, since the first steps are slower than the rest
FEWEST_TRIAL_STEPS = 50  # or it would say nothing
TO_REPLACE_THE_BEST = 0.8  # of its validation error, since short trials are noisy
# With no Fourier layer. It wins where information travels at a finite speed, and gains more from a
# long run than the default does, so it stays unless the default clearly beats it.
LOCAL_AND_DEEPER = {"fourier_modes": 0, "depth": 2, "width": 48}
HEAD_START = 1 / TO_REPLACE_THE_BEST**2
ITS_RECIPE = {"lr": 0.004}


def within_minutes(
    wishes: Wishes, prepared: Path, start: Stepper | None, began: float, minutes: float
) -> tuple[Request, dict[str, Any]]:
    """With the steps that the rest of the time allows, and the keywords that the trials changed.
    `began` is from `time.monotonic`."""
    request, seconds, changed = resolve(wishes, prepared), 60 * minutes, dict[str, Any]()

    def trial(each: Request, steps: int) -> Trained:
        short = replace(each.recipe, steps=steps, epochs=None, validations=1, damping_slack=0)
        with without_progress(), unspoken():
            return train(
                replace(each, recipe=short), prepared, "a trial", kind=wishes.kind, start=start
            )

    def steps_in_a_trial(each: Request) -> int:
        return max(1, round(SHARE_FOR_A_TRIAL * seconds / trial(each, TIMED_STEPS).pace.step))

    def outcome(each: Request, steps: int | None) -> tuple[float, Pace, int | None]:
        try:
            steps = steps or steps_in_a_trial(each)
            done = trial(each, steps)
        except (DivergedError, TooLargeError):
            return math.inf, pace, steps
        return done.error, done.pace, steps

    pace = trial(request, TIMED_STEPS).pace
    if not pace.step:  # it has a closed form
        return request, changed
    changes = [] if start or wishes.architecture == COMPACT else list(_changes(wishes, request))
    if changes and SHARE_FOR_A_TRIAL * seconds > FEWEST_TRIAL_STEPS * pace.step:
        with progress("choose settings", 1 + len(changes), "trial") as bar:
            best, pace, steps = outcome(request, None)
            for change in changes:
                bar.update()
                other = resolve(_changed(wishes, changed | change), prepared)
                # Only a patch changes a step's cost by more than the clock's noise.
                found = outcome(other, None if "patch" in change else steps)
                if found[0] < TO_REPLACE_THE_BEST * best * (HEAD_START if "depth" in change else 1):
                    (best, pace, steps), request, changed = found, other, changed | change
    else:
        pace = trial(request, max(1, round(SHARE_FOR_TIMING * seconds / pace.step))).pace
    steps = _steps(request, pace, began + seconds)
    return replace(request, recipe=replace(request.recipe, epochs=None, steps=steps)), changed


def _steps(request: Request, pace: Pace, deadline: float) -> int:
    """Beside its validations, a run has the floor and itself to score, and its damping to find."""
    recipe = request.recipe
    share = min(1, MOST_WINDOWS / request.blueprint.data.trajectories["validation"])
    scored = recipe.validations + 3 + (MOST_ROLLOUTS * share if recipe.damping_slack else 0)
    left = deadline - time.monotonic() - scored * pace.validation
    return max(TIMED_STEPS, int(left / pace.step))


def _changes(wishes: Wishes, request: Request) -> Iterator[dict[str, Any]]:
    """Each is to something that the user left open, and is tried on top of the best so far."""
    framing, data = request.blueprint.framing, request.blueprint.data
    if wishes.architecture == "orthosolver" and not wishes.settings.keys() & LOCAL_AND_DEEPER:
        recipe = {k: v for k, v in ITS_RECIPE.items() if wishes.recipe[k] == RECIPE[k]}
        yield LOCAL_AND_DEEPER | recipe
    if wishes.framing["frames_read"] == AUTO and data.frames_in > 1:
        yield {"frames_read": min(3, data.frames_in) if framing.frames_read == 1 else 1}
    if wishes.recipe["input_noise"] == RECIPE["input_noise"]:
        yield {"input_noise": 0}
    if wishes.framing["patch"] == AUTO:
        sides = (framing.patch // 2, 2 * framing.patch)
        yield from ({"patch": n} for n in sides if 1 <= n <= LONGEST_PATCHES[len(data.grid) - 1])


def _changed(wishes: Wishes, change: dict[str, Any]) -> Wishes:
    framing = {key: value for key, value in change.items() if key in wishes.framing}
    recipe = {key: value for key, value in change.items() if key in wishes.recipe}
    settings = {key: value for key, value in change.items() if key not in framing | recipe}
    return replace(
        wishes,
        framing=wishes.framing | framing,
        settings=wishes.settings | settings,
        recipe=wishes.recipe | recipe,
    )
