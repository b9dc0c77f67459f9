"""The scales of the parameters and static fields that a model reads beside the frames."""

from collections.abc import Iterable, Sequence

import numpy as np
from jaxtyping import Float

from orthosolver.prepared import Input

# Beyond this ratio between its extremes, most values of a parameter would crowd at the low end.
WIDEST_LINEAR_RANGE = 10


def measure_inputs(
    trajectories: Iterable[Float[np.ndarray, "*space input"]],
    parameters: Sequence[str],
    static: Sequence[str],
) -> tuple[Input, ...]:
    if not (parameters or static):
        return ()
    flat = (values.reshape(-1, values.shape[-1]) for values in trajectories)
    moments = np.array([[each.mean(0), each.var(0), each.min(0), each.max(0)] for each in flat])
    inputs = []
    for name, (means, variances, lows, highs) in zip(
        [*parameters, *static], moments.T, strict=True
    ):
        low, high, is_parameter = float(lows.min()), float(highs.max()), name in parameters
        logarithmic = is_parameter and 0 < WIDEST_LINEAR_RANGE * low < high
        if is_parameter:
            means, variances = np.log(lows) if logarithmic else lows, np.zeros(1)
        varies = np.float32(low) != np.float32(high)
        std = float(np.sqrt(variances.mean() + means.var())) if varies else 0.0
        inputs.append(Input(name, is_parameter, low, high, logarithmic, float(means.mean()), std))
    return tuple(inputs)
