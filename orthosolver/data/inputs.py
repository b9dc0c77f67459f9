"""The scales of the parameters, static fields and forcings that a model reads beside the frames."""

from collections.abc import Collection, Sequence

import numpy as np
from jaxtyping import Float

from orthosolver.description.dataset import Input

# Beyond this ratio between its extremes, most values of a parameter would crowd at the low end.
WIDEST_LINEAR_RANGE = 10


class InputScales:
    """`numbers` are those of the `names` that are not fields."""

    def __init__(self, names: Sequence[str], numbers: Collection[str], *, changes: bool) -> None:
        self._names, self._numbers, self._changes = names, numbers, changes
        self._moments: list[list[np.ndarray]] = []

    def add(self, values: Float[np.ndarray, "*points input"]) -> None:
        if self._names:
            flat = values.reshape(-1, values.shape[-1])
            plain = (np.mean, np.var, np.min, np.max)
            masked = (np.nanmean, np.nanvar, np.nanmin, np.nanmax)
            self._moments.append(
                [of(flat, 0) for of in (masked if np.isnan(flat).any() else plain)]
            )

    def inputs(self) -> tuple[Input, ...]:
        inputs = []
        for name, (means, variances, lows, highs) in zip(
            self._names, np.array(self._moments).T, strict=True
        ):
            low, high, is_number = float(lows.min()), float(highs.max()), name in self._numbers
            is_parameter = is_number and not self._changes
            logarithmic = is_parameter and 0 < WIDEST_LINEAR_RANGE * low < high
            if is_parameter:
                means, variances = np.log(lows) if logarithmic else lows, np.zeros(1)
            varies = np.float32(low) != np.float32(high)
            std = float(np.sqrt(variances.mean() + means.var())) if varies else 0.0
            mean = float(means.mean())
            inputs.append(Input(name, is_number, low, high, logarithmic, mean, std, self._changes))
        return tuple(inputs)
