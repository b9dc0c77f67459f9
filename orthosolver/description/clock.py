"""The step from one frame to the next: reading it from times, comparing it, and carrying it on."""

from dataclasses import dataclass, replace

import numpy as np

from orthosolver.description import calendars
from orthosolver.description.coordinate import Coordinate
from orthosolver.description.units import factor, quantity
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import warn

MONTHS = "months"
# Of a step. An adaptive solver saves a little late, and beyond that, frames are missing.
EVEN_WITHIN, USABLE_WITHIN = 0.01, 0.1
SAME_WITHIN = 0.002
MONTHLY_WITHIN_DAYS = 3.5


@dataclass(frozen=True)
class Clock:
    step: float
    units: str = ""
    calendar: str | None = None
    # The days from the middle of a frame's bounds to its stamp. None if frames go by their stamps.
    lag: float | None = None

    @property
    def is_monthly(self) -> bool:
        return self.units == MONTHS

    def steps_in(self, other: "Clock") -> float | None:
        """How many of these steps make one of `other`. None if the units do not convert."""
        scale = factor(other.units, self.units)
        return None if scale is None else other.step * scale / self.step

    def times(self, stride: int) -> "Clock":
        return replace(self, step=self.step * stride)

    def __str__(self) -> str:
        return quantity(self.step, self.units)


def usual_clock(times: Coordinate) -> Clock | None:
    """The step that most frames have. None if the file does not say."""
    values = times.measured
    if values is None or len(values) < 2:
        return None
    calendar, steps = calendars.calendar_of(times), np.diff(values)
    units, usual = calendars.step_units(times), float(np.sort(steps)[(len(steps) - 1) // 2])
    if calendar and usual * (factor(units, "days") or 0) >= 28:
        months = calendars.months_of(times)
        varies, is_even = months.anchor()[2], np.ptp(steps) <= 1e-3 * usual
        count = int(np.median(np.diff(months.number)))
        if count > 0 and varies <= (1e-3 if is_even else MONTHLY_WITHIN_DAYS):
            return Clock(float(count), MONTHS, calendar)
    # The mean of the regular steps, since each alone has its rounding.
    regular = np.abs(steps - usual) <= 2 * USABLE_WITHIN * abs(usual) + 2 * times.rounding
    return Clock(float(steps[regular].mean()), units, calendar)


def even_clock(times: Coordinate, frames: range, place: object) -> Clock | None:
    """The step between these frames, which must be even."""
    used = times[frames]
    if times.measured is None or (clock := usual_clock(used)) is None:
        return None
    values = np.asarray(used.values, np.float64)
    in_months = clock.is_monthly and clock.calendar
    steps = np.diff(calendars.months_of(used).number if in_months else values)
    slack = 0 if in_months else 2 * used.rounding
    if clock.step <= 0 or steps.min() < -slack:
        at = int(steps.argmin())
        raise OrthoSolverError(
            f"{place}: time does not increase: frame {frames[at]} is at {values[at]:.9g}, and "
            f"frame {frames[at + 1]} at {values[at + 1]:.9g}; sort the frames by time, or state "
            "`time_step` if their order is right"
        )
    at = int(np.abs(steps - clock.step).argmax())
    if (off := (abs(steps[at] - clock.step) - slack) / clock.step) > EVEN_WITHIN:
        message = (
            f"{place}: time is uneven: frames {frames[at]} and {frames[at + 1]} are "
            f"{quantity(steps[at], clock.units)} apart, and most are {clock} apart"
        )
        if off > USABLE_WITHIN:
            raise OrthoSolverError(
                f"{message}; interpolate to even times, or state `time_step` to take them as even"
            )
        warn(f"{message}; they are taken as even")
    return clock


def is_one(ratio: float | None, times: Coordinate) -> bool:
    """Whether a ratio of steps is 1, as nearly as these `times` can tell."""
    span = 0 if times.values is None else float(np.ptp(times.values))
    if ratio is None or not span:
        return ratio is not None
    assert times.values is not None
    steps = np.abs(np.diff(times.values))
    jitter = min(float(np.ptp(steps)), 2 * USABLE_WITHIN * float(np.median(steps)))
    return abs(ratio - 1) <= SAME_WITHIN + (2 * times.rounding + jitter) / span


def later_times(times: Coordinate, frames: range, clock: Clock | None) -> Coordinate | None:
    """The times of `frames`, which follow each other and the last known frame by `clock`. Where
    `times` goes on, they are its own to the last digit, so that a prediction lines up with the
    file. None if they are unknown."""
    if times.values is None:
        return None
    last, values = frames.start - frames.step, times.values
    if values.ndim == 2:
        ends = [later_times(replace(times, values=each), frames, clock) for each in values.T]
        known = [np.asarray(each.values) for each in ends if each]
        return replace(times, values=np.stack(known, -1)) if len(known) == len(ends) else None
    if times.measured is None:  # they only count, but maybe not from 0
        later = values[last] + np.array(frames) - last
    elif len(values) > 1 and not np.ptp(values):  # as the start of a forecast
        later = np.full(len(frames), values[last])
    elif clock is None:
        return None
    else:
        later = _later_values(times, last, clock, len(frames))
    # One frame does not show whether the start of a forecast moves on with it.
    starts = [e for e in times.labels if e.is_start and e.name != times.name and len(values) == 1]
    labels = (later_times(each, frames, clock) for each in times.labels if each not in starts)
    return replace(times, values=later, labels=tuple(filter(None, labels)))


def _later_values(times: Coordinate, last: int, clock: Clock, steps: int) -> np.ndarray:
    counts, values = np.arange(1, steps + 1), np.asarray(times.values)
    step = clock.step * (factor(clock.units, calendars.step_units(times)) or 1)
    if clock.is_monthly and calendars.calendar_of(times):
        known = times[max(0, last - 24) : last + 1]
        later = calendars.months_later(known, round(clock.step) * counts)
    elif values.dtype.kind in "iu" and step.is_integer():
        later = np.int64(values[last]) + int(step) * counts
    else:
        later = np.float64(values[last]) + step * counts
    if len(own := np.sort(values[last + 1 :])):
        reach = USABLE_WITHIN * min(step, np.median(np.diff(values[last:])))
        nearest = np.searchsorted(own, later - reach).clip(max=len(own) - 1)
        later = np.where(np.abs(own[nearest] - later) <= reach, own[nearest], later)
    return later
