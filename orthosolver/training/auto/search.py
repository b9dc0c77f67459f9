"""Fit a run to a number of minutes, and spend a few of them on choosing its settings."""

import math
import time
from collections.abc import Iterator
from typing import Any

from orthosolver.config.architectures import PAPER
from orthosolver.config.schema import AUTO
from orthosolver.training.auto.resolving import LONGEST_PATCHES, RunSettings
from orthosolver.training.auto.selection import FEWEST_STEPS, GLOBAL_TERM, without_refuted
from orthosolver.training.auto.trials import Trials
from orthosolver.training.config import RunConfig
from orthosolver.training.loop import Pace
from orthosolver.training.stability import MOST_ROLLOUTS, MOST_WINDOWS, LongRollouts
from orthosolver.utils.errors import DivergedError, TooLargeError
from orthosolver.utils.progress import progress

TIMED_STEPS = 20
SHARE_FOR_A_TRIAL = 0.03
SHARE_FOR_TIMING = 0.02  # where there is no trial, since the first steps are slower than the rest
FEWEST_TRIAL_STEPS = 50  # or it would say nothing
TO_REPLACE_THE_BEST = 0.8  # of its error, since short trials are noisy
# It gains more from a long run than the default does, so it stays unless that clearly beats it.
DEEPER = {"depth": 2, "width": 48}
HEAD_START = 1 / TO_REPLACE_THE_BEST**2
ITS_TRAINING = {"lr": 0.004}


def within_minutes(trials: Trials, began: float, minutes: float) -> dict[str, Any]:
    """The keywords that the trials chose, with the steps that the rest of the time allows. `began`
    is from `time.monotonic`."""
    seconds, changed, run = 60 * minutes, dict[str, Any](), trials.run({})

    def steps_in_a_trial(pace: Pace) -> int:
        return max(1, round(SHARE_FOR_A_TRIAL * seconds / pace.step))

    def outcome(each: RunConfig, steps: int | None) -> tuple[float, Pace, int | None]:
        try:
            steps = steps or steps_in_a_trial(trials.train(each, TIMED_STEPS).pace)
            done = trials.train(each, steps)
        except (DivergedError, TooLargeError):
            return math.inf, pace, steps
        return trials.error(done.model), done.pace, steps

    pace = trials.train(run, TIMED_STEPS).pace
    if not pace.step:  # it has a closed form
        return {}
    if "frames_read" in run.guessed:
        changed["frames_read"] = trials.frames_to_read(steps_in_a_trial(pace))
        run = trials.run(changed)
    if "dilations" in run.guessed and steps_in_a_trial(pace) > FEWEST_TRIAL_STEPS:
        changed |= trials.wider(changed, steps_in_a_trial(pace))
        run = trials.run(changed)
    is_free = not trials.start and not trials.stated.is_compact
    changes = list(_changes(trials.stated, run)) if is_free else []
    if changes and steps_in_a_trial(pace) > FEWEST_TRIAL_STEPS:
        with progress("choose settings", 1 + len(changes), "trial") as bar:
            first = trials.train(run, steps := steps_in_a_trial(pace))
            best, pace = trials.error(first.model), first.pace
            if steps >= FEWEST_STEPS:  # which spares most runs a second training
                changed |= without_refuted(first.model, run, trials.diagnostics)
            if GLOBAL_TERM in changes:  # which a trial then settles
                changed["fourier_modes"] = 0
            for change in changes:
                bar.update()
                # Only a patch changes a step's cost by more than the clock's noise.
                found = outcome(trials.run(changed | change), None if "patch" in change else steps)
                if found[0] < TO_REPLACE_THE_BEST * best * (HEAD_START if "depth" in change else 1):
                    best, pace, steps, changed = *found[:2], found[2] or steps, changed | change
    else:
        pace = trials.train(run, max(1, round(SHARE_FOR_TIMING * seconds / pace.step))).pace
    if "dilations" in run.guessed:  # or its trials would come again, past the time
        changed["dilations"] = trials.run(changed).model.settings["dilations"]
    return changed | {"steps": _steps(trials, run, pace, began + seconds)}


def _steps(trials: Trials, run: RunConfig, pace: Pace, deadline: float) -> int:
    """Beside its validations, a run has a reference and itself to score, its damping to find, and
    its long rollouts, of which a frame costs about as much as a step."""
    training = run.training
    share = min(1, MOST_WINDOWS / run.model.data.trajectories["validation"])
    scored = training.validations + 4 + (1 + MOST_ROLLOUTS * bool(training.damping_slack)) * share
    left = deadline - time.monotonic() - scored * pace.validation
    return max(
        TIMED_STEPS, int(left / pace.step) - LongRollouts(trials.diagnostics.prepared).frames
    )


def _changes(stated: RunSettings, run: RunConfig) -> Iterator[dict[str, Any]]:
    """Each is to something that the user left open, and is tried on top of the best so far."""
    encoding, data = run.model.encoding, run.model.data
    if stated.architecture in ("orthosolver", PAPER) and not stated.network.keys() & DEEPER:
        training = {k: v for k, v in ITS_TRAINING.items() if stated.training[k] == AUTO}
        yield DEEPER | training
    if "fourier_modes" in run.guessed:
        yield GLOBAL_TERM
    if stated.training["input_noise"] == AUTO:
        yield {"input_noise": 0}
    if stated.encoding["patch"] == AUTO and not data.mesh_axes:
        sides = (encoding.patch // 2, 2 * encoding.patch)
        yield from ({"patch": n} for n in sides if 1 <= n <= LONGEST_PATCHES[len(data.grid) - 1])
