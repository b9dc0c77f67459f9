"""Dynamic Weight Averaging (Liu et al., 2019; Eq. 33 and 34 of the paper)."""

import math
from collections.abc import Mapping, Sequence

# CLUB can be zero or negative, so a ratio is taken between magnitudes, and capped.
SMALLEST_LOSS = 1e-12
LARGEST_RATIO = 2.0


class DynamicWeights:
    """Weights that sum to 1 and favour the terms that fall most slowly."""

    def __init__(self, terms: Sequence[str], temperature: float, period: int) -> None:
        self.weights = dict.fromkeys(terms, 1 / len(terms))
        self._temperature, self._period = temperature, period
        self._steps = 0
        self._sums = dict.fromkeys(terms, 0.0)
        self._previous: dict[str, float] = {}

    def observe(self, losses: Mapping[str, float]) -> None:
        """Count one step. After each period from the second on, update the weights."""
        for term in self._sums:
            self._sums[term] += losses[term]
        self._steps += 1
        if self._steps % self._period:
            return
        latest = {
            term: max(abs(total) / self._period, SMALLEST_LOSS)
            for term, total in self._sums.items()
        }
        if self._previous:
            self.weights = self._softmax(
                {term: min(latest[term] / self._previous[term], LARGEST_RATIO) for term in latest}
            )
        self._previous, self._sums = latest, dict.fromkeys(latest, 0.0)

    def _softmax(self, ratios: Mapping[str, float]) -> dict[str, float]:
        top = max(ratios.values())
        scores = {term: math.exp((r - top) / self._temperature) for term, r in ratios.items()}
        total = sum(scores.values())
        return {term: score / total for term, score in scores.items()}
