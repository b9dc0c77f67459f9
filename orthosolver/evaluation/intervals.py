"""How far a mean error over some trajectories may be from that over all of their kind."""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from jaxtyping import Float

Errors: TypeAlias = Float[np.ndarray, "seed trajectory"]

RESAMPLES, AT_ONCE = 4000, 100


def defined(value: float) -> float | None:
    return value if math.isfinite(value) else None


def as_errors(by_seed: Sequence[Sequence[float | None]]) -> Errors:
    """A record has None where a rollout is not finite, since JSON has no infinity."""
    errors = np.array(by_seed, float)
    return np.where(np.isnan(errors), np.inf, errors)


def interval_95(errors: Sequence[float]) -> tuple[float, float] | None:
    """A percentile bootstrap, since errors are skewed. One trajectory gives no interval."""
    if len(errors) < 2:
        return None
    rng, values = np.random.default_rng(0), np.asarray(errors)
    draws = (rng.choice(values, (AT_ONCE, len(values))) for _ in range(RESAMPLES // AT_ONCE))
    means = [each.mean(axis=1) for each in draws]
    low, high = np.quantile(means, [0.025, 0.975]).tolist()
    return low, high


def ratio_interval_95(errors: Errors, reference: Errors) -> tuple[float, float]:
    """Of one model's mean error over another's. Both get the same resampled trajectories, so that
    a hard one counts against both, and each gets its own resampled seeds."""
    rng, count, ratios = np.random.default_rng(0), errors.shape[1], []
    for _ in range(RESAMPLES // AT_ONCE):
        trajectories = rng.integers(count, size=(AT_ONCE, 1, count))
        above, below = (
            each[rng.integers(len(each), size=(AT_ONCE, len(each), 1)), trajectories].mean((1, 2))
            for each in (errors, reference)
        )
        ratios.append(above / below)
    low, high = np.quantile(ratios, [0.025, 0.975]).tolist()
    return low, high
