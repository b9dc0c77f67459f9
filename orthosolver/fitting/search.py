"""Fit a run to a number of minutes, and spend a few of them on choosing its settings."""

import math
import time
from collections.abc import Iterator
from typing import Any

from orthosolver.config.architectures import COMPACT
from orthosolver.config.by_dataset import AUTO
from orthosolver.config.defaults import RECIPE
from orthosolver.fitting.resolving import LONGEST_PATCHES, Wishes
from orthosolver.fitting.selection import FEWEST_STEPS, without_refuted
from orthosolver.fitting.trials import Trials
from orthosolver.support.errors import DivergedError, TooLargeError
from orthosolver.support.progress import progress
from orthosolver.training.damping import MOST_ROLLOUTS, MOST_WINDOWS
from orthosolver.training.loop import Pace
from orthosolver.training.request import Request
from orthosolver.training.stability import LongRollouts

TIMED_STEPS = 20
SHARE_FOR_A_TRIAL = 0.03
SHARE_FOR_TIMING = 0.02  # where there is no trial, since the first steps are slower than the rest
FEWEST_TRIAL_STEPS = 50  # or it would say nothing
TO_REPLACE_THE_BEST = 0.8  # of its error, since short trials are noisy
# With no Fourier layer. It wins where information travels at a finite speed, and gains more from a
# long run than the default does, so it stays unless the default clearly beats it.
LOCAL_AND_DEEPER = {"fourier_modes": 0, "depth": 2, "width": 48}
HEAD_START = 1 / TO_REPLACE_THE_BEST**2
ITS_RECIPE = {"lr": 0.004}


def within_minutes(trials: Trials, began: float, minutes: float) -> dict[str, Any]:
    """The keywords that the trials chose, with the steps that the rest of the time allows. `began`
    is from `time.monotonic`."""
    seconds, changed, request = 60 * minutes, dict[str, Any](), trials.request({})

    def steps_in_a_trial(pace: Pace) -> int:
        return max(1, round(SHARE_FOR_A_TRIAL * seconds / pace.step))

    def outcome(each: Request, steps: int | None) -> tuple[float, Pace, int | None]:
        try:
            steps = steps or steps_in_a_trial(trials.train(each, TIMED_STEPS).pace)
            done = trials.train(each, steps)
        except (DivergedError, TooLargeError):
            return math.inf, pace, steps
        return trials.error(done.model), done.pace, steps

    pace = trials.train(request, TIMED_STEPS).pace
    if not pace.step:  # it has a closed form
        return {}
    if "frames_read" in request.guessed:
        changed["frames_read"] = trials.frames_to_read(steps_in_a_trial(pace))
        request = trials.request(changed)
    is_free = not trials.start and trials.wishes.architecture != COMPACT
    changes = list(_changes(trials.wishes, request)) if is_free else []
    if changes and steps_in_a_trial(pace) > FEWEST_TRIAL_STEPS:
        with progress("choose settings", 1 + len(changes), "trial") as bar:
            first = trials.train(request, steps := steps_in_a_trial(pace))
            best, pace = trials.error(first.model), first.pace
            if steps >= FEWEST_STEPS:  # which spares most runs a second training
                changed |= without_refuted(first.model, request, trials.traits)
            for change in changes:
                bar.update()
                # Only a patch changes a step's cost by more than the clock's noise.
                found = outcome(
                    trials.request(changed | change), None if "patch" in change else steps
                )
                if found[0] < TO_REPLACE_THE_BEST * best * (HEAD_START if "depth" in change else 1):
                    best, pace, steps, changed = *found[:2], found[2] or steps, changed | change
    else:
        pace = trials.train(request, max(1, round(SHARE_FOR_TIMING * seconds / pace.step))).pace
    return changed | {"steps": _steps(trials, request, pace, began + seconds)}


def _steps(trials: Trials, request: Request, pace: Pace, deadline: float) -> int:
    """Beside its validations, a run has the floor and itself to score, its damping to find, and
    its long rollouts, of which a frame costs about as much as a step."""
    recipe = request.recipe
    share = min(1, MOST_WINDOWS / request.blueprint.data.trajectories["validation"])
    scored = recipe.validations + 4 + (1 + MOST_ROLLOUTS * bool(recipe.damping_slack)) * share
    left = deadline - time.monotonic() - scored * pace.validation
    return max(TIMED_STEPS, int(left / pace.step) - LongRollouts(trials.traits.prepared).frames)


def _changes(wishes: Wishes, request: Request) -> Iterator[dict[str, Any]]:
    """Each is to something that the user left open, and is tried on top of the best so far."""
    framing, data = request.blueprint.framing, request.blueprint.data
    if wishes.architecture == "orthosolver" and not wishes.settings.keys() & LOCAL_AND_DEEPER:
        recipe = {k: v for k, v in ITS_RECIPE.items() if wishes.recipe[k] == RECIPE[k]}
        yield LOCAL_AND_DEEPER | recipe
    if wishes.recipe["input_noise"] == RECIPE["input_noise"]:
        yield {"input_noise": 0}
    if wishes.framing["patch"] == AUTO:
        sides = (framing.patch // 2, 2 * framing.patch)
        yield from ({"patch": n} for n in sides if 1 <= n <= LONGEST_PATCHES[len(data.grid) - 1])
