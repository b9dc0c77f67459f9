"""The search for a learning rate, or a size. Rates are counted in steps up from the profile's own,
and an error of None is of a run that diverged."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from benchmarks.leaderboard.protocol import FURTHEST_RATE

Key = TypeVar("Key")
ErrorAt: TypeAlias = Callable[[int], float | None]

MOST_FULL_RUNS = 3
FEWEST_SIZES = 3


def best_of(errors: Mapping[Key, float | None]) -> Key | None:
    finished = {key: error for key, error in errors.items() if error is not None}
    return min(finished, key=finished.__getitem__, default=None)


def rate_trials(error_at: ErrorAt) -> dict[int, float | None]:
    """Until the best has a worse one on each side."""
    errors = {step: error_at(step) for step in (0, 1)}
    while True:
        best = best_of(errors)
        around = [min(errors) - 1] if best is None else [best - 1, best + 1]
        untried = [step for step in around if step not in errors and abs(step) <= FURTHEST_RATE]
        if not untried:
            return errors
        errors[untried[0]] = error_at(untried[0])


def size_trials(sizes: Sequence[int], error_at: ErrorAt) -> dict[int, float | None]:
    """The first few, and then larger ones for as long as the largest is the best."""
    errors = {size: error_at(size) for size in sizes[:FEWEST_SIZES]}
    for size in sizes[FEWEST_SIZES:]:
        if best_of(errors) == max(errors):
            errors[size] = error_at(size)
    return errors


def full_runs(trials: Mapping[int, float | None], error_at: ErrorAt) -> None:
    """At the best trial's rate. A rate can be too high for a longer run, so one that ends worse
    than that trial is made again a step lower."""
    if (best := best_of(trials)) is None:
        return
    for step in range(best, best - MOST_FULL_RUNS, -1):
        if best_of({"full": error_at(step), "trial": trials[best]}) == "full":
            return
