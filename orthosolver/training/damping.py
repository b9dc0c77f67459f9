"""Damp a rollout a little more than the network learned to undo.

A network puts back the damped detail only nearly. Where it puts back too much, that detail grows
for hundreds of frames, which no short validation shows. So the error is tipped to the safe side.
"""

from bisect import bisect_left
from dataclasses import replace

from orthosolver.data.prepared import StoredSplit
from orthosolver.forecast.scoring import rollout_error
from orthosolver.forecast.stepper import Stepper
from orthosolver.training.stability import LongRollouts

EXTRAS = (0.01, 0.02, 0.03, 0.05, 0.08, 0.12, 0.2)
REMEDIES = (0.03, 0.12, 0.4)
MOST_WINDOWS = 64
MOST_ROLLOUTS = 1 + len(EXTRAS).bit_length()


def add_damping(model: Stepper, validation: StoredSplit, slack: float) -> None:
    """As much as raises the validation error by at most the share `slack`."""
    trained = model.blueprint
    if not (slack and trained.damping):
        return

    def error_with(extra: float) -> float:
        model.blueprint = replace(trained, extra_damping=extra)
        return rollout_error(model, validation, MOST_WINDOWS)

    most = (1 + slack) * error_with(0)
    extras = [each for each in EXTRAS if trained.damping + each <= 1]
    affordable = bisect_left(extras, True, key=lambda extra: not error_with(extra) <= most)
    model.blueprint = replace(trained, extra_damping=[0, *extras][affordable])


def damp_until_stable(model: Stepper, long_rollouts: LongRollouts) -> bool:
    """Whether the model is stable now. If no damping makes it so, it is left as it was."""
    if long_rollouts.stay_in_range(model):
        return True
    trained = model.blueprint
    can_damp = bool(trained.damping or trained.floor) and not trained.data.mask
    for extra in REMEDIES if can_damp else ():
        model.blueprint = replace(trained, extra_damping=extra)
        if trained.extra_damping < extra <= 1 - trained.damping and long_rollouts.stay_in_range(
            model
        ):
            return True
    model.blueprint = trained
    return False
