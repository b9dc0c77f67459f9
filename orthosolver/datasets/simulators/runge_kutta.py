"""Dormand-Prince 5(4) steps for a batch, each trajectory with its own step size.

PDEBench solves two problems with SciPy's RK45 at its default tolerances, and that solver's error
is part of the data. So the tolerances, the step control and the interpolation here are the same
(Hairer, Norsett and Wanner, Solving Ordinary Differential Equations I, sections II.4 to II.6).
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple, TypeAlias

import torch
from jaxtyping import Bool
from torch import Tensor

from orthosolver.datasets.simulators.equation import MOST_STEPS_PER_FRAME, TooManyStepsError
from orthosolver.utils.devices import Fused
from orthosolver.utils.shapes import Field, PerSample, Scalar

Rate: TypeAlias = Callable[[Field], Field]

RELATIVE_TOLERANCE = 1e-3
ABSOLUTE_TOLERANCE = 1e-6

_STAGES = (
    (1 / 5,),
    (3 / 40, 9 / 40),
    (44 / 45, -56 / 15, 32 / 9),
    (19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729),
    (9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656),
    (35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84),
)
_ERROR = (71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40)
_QUARTIC = (
    -12715105075 / 11282082432,
    0,
    87487479700 / 32700410799,
    -10690763975 / 1880347072,
    701980252875 / 199316789632,
    -1453857185 / 822651844,
    69997945 / 29380423,
)


class _Position(NamedTuple):
    """Where each trajectory stands, and the step that it tries next."""

    value: Field
    slope: Field
    time: PerSample
    step: PerSample
    retrying: Bool[Tensor, "batch"]


def integrate(rate: Rate, start: Field, frame_interval: float, fuse: bool) -> Iterator[Field]:
    """The solution of u_t = rate(u). Steps do not stop at frames, which are interpolated."""
    attempt = _fused_attempt if fuse else _attempt
    slope = rate(start)
    step = _first_step(rate, start, slope)
    at = _Position(start, slope, torch.zeros_like(step), step, torch.zeros_like(step).bool())
    for frame in count(1):
        time = start.new_tensor(frame * frame_interval)
        for _ in range(MOST_STEPS_PER_FRAME):
            at, arrived = attempt(rate, at, time)
            if arrived:
                break
        else:
            raise TooManyStepsError
        yield _interpolate(rate, at, time)


def _attempt(rate: Rate, at: _Position, time: Scalar) -> tuple[_Position, Bool[Tensor, ""]]:
    """Try a step. A trajectory stays where it is once it has a good step that spans `time`."""
    value, slopes = dormand_prince(rate, at.value, at.slope, at.step)
    scale = ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * torch.maximum(at.value.abs(), value.abs())
    # A step that leaves the equation's domain gives NaN, and is tried again shorter.
    error = (at.step * _rms(_mix(_ERROR, slopes) / scale)).nan_to_num(nan=torch.inf)
    good = error < 1
    waits = good & (at.time + at.step >= time)
    moves = good & ~waits
    growth = (0.9 * error**-0.2).clamp(0.2, 10)
    growth = torch.where(at.retrying, growth.clamp(max=1), growth)
    moved = _Position(
        torch.where(_spread(moves, value), value, at.value),
        torch.where(_spread(moves, value), slopes[-1], at.slope),
        torch.where(moves, at.time + at.step, at.time),
        torch.where(waits, at.step, at.step * growth),
        torch.where(waits, at.retrying, ~good),
    )
    return moved, waits.all()


_fused_attempt = Fused(_attempt)


def dormand_prince(
    rate: Rate, start: Field, slope: Field, step: PerSample
) -> tuple[Field, list[Field]]:
    """One step from `start`, whose rate is `slope`: the value at its end, and each stage's
    slope."""
    slopes = [slope]
    for weights in _STAGES:
        value = start + _spread(step, start) * _mix(weights, slopes)
        slopes.append(rate(value))
    return value, slopes


def _interpolate(rate: Rate, at: _Position, time: Scalar) -> Field:
    """The cubic through both ends of the step and their slopes, plus a quartic correction."""
    value, slopes = dormand_prince(rate, at.value, at.slope, at.step)
    step, share = _spread(at.step, value), _spread((time - at.time) / at.step, value)
    change = value - at.value
    bend = (1 - share) * (step * slopes[0] - change) + share * (change - step * slopes[-1])
    hump = share * (1 - share)
    return at.value + share * change + hump * (bend + hump * step * _mix(_QUARTIC, slopes))


def _first_step(rate: Rate, start: Field, slope: Field) -> PerSample:
    scale = ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * start.abs()
    size, speed = _rms(start / scale), _rms(slope / scale)
    probe = torch.where(torch.minimum(size, speed) < 1e-5, 1e-6, 0.01 * size / speed)
    curvature = _rms((rate(start + _spread(probe, start) * slope) - slope) / scale) / probe
    return torch.minimum(100 * probe, (0.01 / torch.fmax(speed, curvature)) ** 0.2)


def _mix(weights: Sequence[float], slopes: Sequence[Field]) -> Field:
    total = weights[0] * slopes[0]
    for weight, slope in zip(weights[1:], slopes[1:], strict=True):
        if weight:
            total.add_(slope, alpha=weight)
    return total


def _rms(field: Field) -> PerSample:
    return field.square().flatten(1).mean(dim=1).sqrt()


def _spread(values: PerSample, over: Field) -> Field:
    return values.view(-1, *[1] * (over.ndim - 1))
