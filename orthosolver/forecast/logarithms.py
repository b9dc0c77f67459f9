"""A logarithm that goes on as its tangent below a `knee`, so that any value has one. A knee of 0
gives the plain logarithm."""

import math

from torch import Tensor


def logarithm(values: Tensor, knee: float) -> Tensor:
    if not knee:
        return values.log()
    above = values.clamp_min(knee)
    return above.log() + (values - above) / knee


def exponential(values: Tensor, knee: float) -> Tensor:
    """The inverse of `logarithm`."""
    if not knee:
        return values.exp()
    above = values.clamp_min(math.log(knee))
    return above.exp() + (values - above) * knee
