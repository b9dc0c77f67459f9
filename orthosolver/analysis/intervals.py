"""How far a mean error over some trajectories may be from that over all of their kind."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 4000


def interval_95(errors: Sequence[float]) -> tuple[float, float] | None:
    """A percentile bootstrap, since errors are skewed. One trajectory gives no interval."""
    if len(errors) < 2:
        return None
    rng, values = np.random.default_rng(0), np.asarray(errors)
    means = [rng.choice(values, len(values)).mean() for _ in range(RESAMPLES)]
    low, high = np.quantile(means, [0.025, 0.975]).tolist()
    return low, high
