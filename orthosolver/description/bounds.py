"""The date that a frame stands for, where it is a mean between two bounds."""

from dataclasses import replace

import numpy as np
from jaxtyping import Float

from orthosolver.description import calendars
from orthosolver.description.clock import Clock
from orthosolver.description.coordinate import Coordinate
from orthosolver.description.units import factor
from orthosolver.support.notices import warn

CENTRED_WITHIN_DAYS = 5  # of the middle of a month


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
