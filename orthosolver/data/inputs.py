"""The scales of the parameters, static fields and forcings that a model reads beside the frames."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Float

from orthosolver.description.dataset import Input

# Beyond this ratio between its extremes, most values of a parameter would crowd at the low end.
WIDEST_LINEAR_RANGE = 10


class InputScales:
    """Measures inputs of which only the names and kinds are known yet."""

    def __init__(self, kinds: Sequence[Input]) -> None:
        self._kinds = kinds
        self._moments: list[list[np.ndarray]] = []

    def add(self, values: Float[np.ndarray, "*points input"]) -> None:
        if self._kinds:
            flat = values.reshape(-1, values.shape[-1])
            plain = (np.mean, np.var, np.min, np.max)
            masked = (np.nanmean, np.nanvar, np.nanmin, np.nanmax)
            self._moments.append(
                [of(flat, 0) for of in (masked if np.isnan(flat).any() else plain)]
            )

    def inputs(self) -> tuple[Input, ...]:
        inputs = []
        for kind, (means, variances, lows, highs) in zip(
            self._kinds, np.array(self._moments).T, strict=True
        ):
            low, high = float(lows.min()), float(highs.max())
            is_parameter = kind.is_parameter and not kind.changes
            logarithmic = is_parameter and 0 < WIDEST_LINEAR_RANGE * low < high
            if is_parameter:
                means, variances = np.log(lows) if logarithmic else lows, np.zeros(1)
            varies = np.float32(low) != np.float32(high)
            std = float(np.sqrt(variances.mean() + means.var())) if varies else 0.0
            mean = float(means.mean())
            inputs.append(
                replace(kind, low=low, high=high, logarithmic=logarithmic, mean=mean, std=std)
            )
        return tuple(inputs)
