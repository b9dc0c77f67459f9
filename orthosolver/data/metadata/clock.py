"""The step from one frame to the next, and the date that a frame stands for."""

from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from orthosolver.data.metadata import calendars
from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.units import factor, quantity
from orthosolver.utils.errors import OrthoSolverError, warn

MONTHS = "months"
# Of a step. An adaptive solver saves a little late, and beyond that, frames are missing.
EVEN_WITHIN, USABLE_WITHIN = 0.01, 0.1
SAME_WITHIN = 0.002
MONTHLY_WITHIN_DAYS = 3.5

CENTRED_WITHIN_DAYS = 5  # of the middle of a month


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


def lag_of(times: Coordinate) -> float | None:
    """`Clock.lag`, for training data with these times."""
    if not calendars.calendar_of(times):
        return None
    if (lags := _lags(times)) is None:
        return None if _lacks_bounds(times) else 0.0
    return float(np.median(lags)) / _in_a_day(times)


def phases_of(times: Coordinate, clock: Clock | None) -> Float[np.ndarray, "time 2"] | None:
    """The shares of the year and of the day, if both the model's `clock` and `times` have dates."""
    if clock is None or clock.calendar is None or calendars.calendar_of(times) is None:
        return None
    lags = None if clock.lag is None else _lags(times)
    if lags is None:
        lags = np.asarray(_assumed_lag(times, clock) * _in_a_day(times))
    middles = replace(times, values=np.asarray(times.values) - lags) if lags.any() else times
    return calendars.phases(middles, monthly=clock.is_monthly)


def _lags(times: Coordinate) -> Float[np.ndarray, " time"] | None:
    """None without bounds, and for sums since a fixed start, whose bounds keep widening."""
    if not (bounds := times.label(times.attributes.get("bounds"))):
        return None
    ends = np.asarray(calendars.in_units_of(bounds, times).values, np.float64)
    if ends.ndim != 2 or (len(ends) > 1 and not np.ptp(ends, axis=0).all()):
        return None
    return np.asarray(times.values - ends.mean(axis=1))


def _assumed_lag(times: Coordinate, clock: Clock) -> float:
    """Frames without bounds are taken to be stamped as those of the training data were."""
    lag = clock.lag or 0.0
    if not clock.is_monthly:
        return lag
    months = calendars.months_of(times)
    if np.abs(months.day - months.length / 2).max() < CENTRED_WITHIN_DAYS:
        return 0.0
    if abs(lag) < CENTRED_WITHIN_DAYS and _lacks_bounds(times) and not months.day.any():
        warn(
            f"{times.name} is at the start of each month, and its bounds, "
            f"{times.attributes['bounds']}, are missing. Each frame is taken for the month that "
            "starts there; if it is the month that ends there, give the Dataset with the bounds"
        )
    return lag


def _lacks_bounds(times: Coordinate) -> bool:
    return "bounds" in times.attributes and not times.label(times.attributes["bounds"])


def _in_a_day(times: Coordinate) -> float:
    return factor("days", calendars.step_units(times)) or 1.0
