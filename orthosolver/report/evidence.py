"""When one figure is clearly below another, and not so by chance."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from orthosolver.analysis.intervals import ratio_interval_95
from orthosolver.report.results import Scores

ONE_SEED_FACTOR = 1.5  # seeds differ by about a tenth
RULE = (
    "One figure is clearly below another if the 95% t interval of their difference, paired over "
    f"seeds, excludes 0. With one seed it must be lower by a factor of {ONE_SEED_FACTOR}. For two "
    "errors, the 95% bootstrap interval of their ratio, paired over trajectories, must also "
    "exclude 1. A model with rollouts that ran away is clearly worse than one with none."
)


def clearly_below(low: Sequence[float], high: Sequence[float]) -> bool:
    """Each has a figure for every seed, or a single one that does not depend on the seed."""
    gaps = np.subtract(high, low)
    if len(gaps) == 1:
        return low[0] * ONE_SEED_FACTOR < high[0]
    margin = stdtrit(len(gaps) - 1, 0.975) * gaps.std(ddof=1) / np.sqrt(len(gaps))
    return bool(gaps.mean() > margin)


def clearly_better(first: Scores, second: Scores) -> bool:
    if first.runaways or second.runaways:
        return not first.runaways
    errors = (first.by_trajectory, second.by_trajectory)
    return clearly_below(first.errors, second.errors) and ratio_interval_95(*errors)[1] < 1
