"""Times with a date, as the CF conventions write them: "hours since 1970-01-01" in a calendar."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.units import DAY, factor


@dataclass(frozen=True)
class Months:
    """Where times lie in the calendar."""

    number: Int[np.ndarray, " time"]  # counted from January of the year 0
    day: Float[np.ndarray, " time"]  # since the start of the month
    length: Float[np.ndarray, " time"]  # of the month, in days

    def anchor(self) -> tuple[float, float, float]:
        """Monthly data is stamped at the start (0), middle (0.5) or end (1) of a month, plus some
        days. Returns the share that fits best, those days, and how much they vary."""
        fits = [(share, self.day - share * self.length) for share in (0.0, 0.5, 1.0)]

        def misfit(fit: tuple[float, np.ndarray]) -> tuple[float, bool]:
            share, days = fit
            is_on_it = days[-1] == 0 or (share == 1 and days[-1] >= -1)
            return round(float(np.ptp(days)), 3), not is_on_it

        share, days = min(fits, key=misfit)
        return share, float(days[-1]), float(np.ptp(days))


def step_units(times: Coordinate) -> str:
    """The first word of "hours since 1970-01-01"."""
    return re.split(r"\s+since\s+", times.units, flags=re.IGNORECASE)[0]


def calendar_of(times: Coordinate) -> str | None:
    """None for times without a date, such as "seconds since the start"."""
    if times.values is None or step_units(times) == times.units:
        return None
    try:
        _dates(times[:1])
    except (ValueError, OverflowError):
        return None
    return str(times.attributes.get("calendar", "standard")).lower()


def months_of(times: Coordinate) -> Months:
    rows = [
        (12 * date.year + date.month - 1, _day(date), date.daysinmonth) for date in _dates(times)
    ]
    number, day, length = np.array(rows, np.float64).T
    return Months(number.astype(np.int64), day, length)


def months_later(times: Coordinate, counts: Int[np.ndarray, " later"]) -> np.ndarray:
    """The values that lie so many calendar months after the last of `times`."""
    import cftime

    months, last = months_of(times), _dates(times[-1:])[0]
    (share, days, _), later = months.anchor(), []
    for number in (months.number[-1] + counts).tolist():
        start = last.replace(year=number // 12, month=number % 12 + 1, day=1)
        start -= timedelta(days=_day(start))
        day = share * start.daysinmonth + days
        later.append(start + timedelta(days=min(day, start.daysinmonth - 1 + day % 1)))
    scale, units, calendar = _readable(times)
    return np.asarray(cftime.date2num(later, units, calendar), np.float64) / scale


def in_units_of(times: Coordinate, other: Coordinate) -> Coordinate:
    """Each file of a series may count from its own start."""
    if times.units == other.units or not (calendar_of(times) and calendar_of(other)):
        return times
    import cftime

    scale, units, calendar = _readable(other)
    values = np.asarray(cftime.date2num(_dates(times), units, calendar))
    counted = {
        key: other.attributes[key] for key in ("units", "calendar") if key in other.attributes
    }
    attributes = {key: value for key, value in times.attributes.items() if key != "calendar"}
    values = values if scale == 1 else values / scale
    return replace(times, values=values, attributes=attributes | counted)


def end_to_end(parts: Sequence[Coordinate]) -> Coordinate:
    """In the units of the first, with the labels that all have."""
    first, labels = parts[0], []
    if first.values is None:
        return first
    for label in first.labels:
        own = [found for each in parts if (found := each.label(label.name))]
        if len(own) == len(parts):
            labels.append(end_to_end(own))
    values = np.concatenate([np.asarray(in_units_of(each, first).values) for each in parts])
    return replace(first, values=values, labels=tuple(labels))


def phases(times: Coordinate, *, monthly: bool) -> Float[np.ndarray, "time 2"]:
    """The share of the year and of the day that has passed. Each month is a twelfth of the year,
    and a monthly frame stands for the middle of its month, whatever its stamp."""
    months = months_of(times)
    within = 0.5 if monthly else months.day / months.length
    return np.stack([(months.number % 12 + within) / 12, months.day % 1 * (not monthly)], axis=-1)


def date_text(times: Coordinate, index: int) -> str:
    return date_texts(times[index : index + 1 or None])[0]


def date_texts(times: Coordinate) -> list[str]:
    return [str(date).removesuffix(" 00:00:00") for date in _dates(times)]


def _day(date: Any) -> float:
    return float(date.day - 1 + (3600 * date.hour + 60 * date.minute + date.second) / DAY)


def _dates(times: Coordinate) -> Any:
    import cftime  # only data with a calendar needs it

    scale, units, calendar = _readable(times)
    assert times.values is not None
    values = times.values if scale == 1 else scale * times.values.astype(np.float64)
    return cftime.num2date(values, units, calendar)


def _readable(times: Coordinate) -> tuple[float, str, str]:
    """A factor, units and a calendar that cftime takes. It has no nanoseconds and no years, and has
    months only where all are equal."""
    unit, calendar = step_units(times), str(times.attributes.get("calendar", "standard"))
    since = times.units[len(unit) :]
    if (months := factor(unit, "months")) is not None and months >= 1:
        return round(months), f"months{since}", "360_day"
    if factor(unit, "ns") == 1:
        return 1e-3, f"microseconds{since}", calendar
    return 1, times.units, calendar
