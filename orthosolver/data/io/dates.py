"""Dates, durations, periods and dates as text, as numbers with CF's units and back."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from pandas.tseries.api import guess_datetime_format

from orthosolver.data.io.arrays import text
from orthosolver.data.metadata.units import factor
from orthosolver.utils.errors import OrthoSolverError

_MONTH = "[A-Za-z]{3,9}"
_DATE = (  # year first, year last, or the month's name first
    rf"\s*(\d{{4}}[-/.]\d\d?[-/.]\d|\d{{4}}[-/]\d\d?$|\d\d?[-/. ](\d\d?|{_MONTH})[-/. ]\d\d"
    rf"|{_MONTH}\.? (\d\d?,? )?\d{{4}})"
)


def as_numbers(variable: xr.Variable, name: str, place: str) -> xr.Variable:
    """Any other variable is returned as it is."""
    if getattr(variable.dtype, "kind", "O") in "fiubcV" or not variable.size:
        return variable
    if (times := _times(variable, name, place)) is None:
        is_numpys = isinstance(variable.dtype, np.dtype)
        return (
            variable
            if is_numpys
            else xr.Variable(variable.dims, np.asarray(variable.values), variable.attrs)
        )
    attributes = {k: v for k, v in variable.attrs.items() if k not in ("units", "calendar")}
    plain = xr.Variable(variable.dims, times.reshape(variable.shape), attributes)
    coder = xr.coders.CFTimedeltaCoder() if times.dtype.kind == "m" else xr.coders.CFDatetimeCoder()
    numbers = coder.encode(plain)
    values = (
        np.where(pd.isna(plain.values), np.nan, numbers.values)
        if pd.isna(times).any()
        else numbers.values
    )
    return xr.Variable(
        variable.dims, values, {k: v for k, v in numbers.attrs.items() if k != "dtype"}
    )


def as_given(numbers: xr.Variable, like: xr.Variable, name: str) -> xr.Variable:
    """The inverse of `as_numbers`, for other values of the same kind as `like`."""
    if getattr(like.dtype, "kind", "O") in "fiubcV" or (times := _times(like, name, "")) is None:
        return numbers
    is_duration, is_cftime = times.dtype.kind == "m", times.dtype.kind == "O"
    if is_duration:
        attributes = dict(numbers.attrs)
        nanoseconds = np.round(numbers.values * (factor(attributes.pop("units"), "ns") or 1))
        decoded = xr.Variable(numbers.dims, nanoseconds.astype("m8[ns]"), attributes)
    else:
        decoded = xr.coders.CFDatetimeCoder(use_cftime=is_cftime or None).decode(numbers).load()
    if decoded.dtype.kind == "O":
        return decoded
    # A float cannot count a day's hours exactly.
    flat: Any = pd.Index(decoded.values.ravel())
    flat = (
        flat.round("us")
        if numbers.dtype.kind == "f" and not (times.view("i8") % 1000).any()
        else flat
    )
    own = _index(like)
    if zone := getattr(own, "tz", None):
        on_wall = _goes_by_wall_clock(own)
        flat = (
            flat.tz_localize(zone, "NaT", "shift_forward") if on_wall else flat.tz_localize("UTC")
        ).tz_convert(zone)
    elif isinstance(own, pd.PeriodIndex):
        flat = flat.to_period(own.freq)
    elif isinstance(own[0], str | bytes):
        flat = flat.strftime(_format_of([*map(text, own)], name, "") or "%Y-%m-%d %H:%M:%S")
        return xr.Variable(decoded.dims, np.array(flat, str).reshape(decoded.shape), decoded.attrs)
    values = flat if decoded.ndim == 1 else np.asarray(flat).reshape(decoded.shape)
    return xr.Variable(decoded.dims, values, decoded.attrs)


def dates_in(texts: Sequence[str], name: str, place: str) -> pd.DatetimeIndex | None:
    """None for text that does not look like dates."""
    if not re.match(_DATE, texts[0]):
        return None
    return _parsed(texts, _format_of(texts, name, place))


def _index(variable: xr.Variable) -> Any:
    return (
        variable.to_index_variable().to_index()
        if variable.ndim == 1
        else pd.Index(np.ravel(variable.values))
    )


def _times(variable: xr.Variable, name: str, place: str) -> np.ndarray | None:
    """As NumPy's or cftime's, with no time zone."""
    if variable.ndim > 1 and variable.dtype.kind in "SUT":
        return None
    index = _index(variable)
    if isinstance(index[0], str | bytes):
        index = dates_in([*map(text, index)], name, place)
    elif hasattr(index[0], "calendar"):
        return np.asarray(index, object)
    elif index.dtype == object and index.inferred_type in ("date", "datetime"):
        index = pd.to_datetime(index, utc=getattr(index[0], "tzinfo", None) is not None)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    if isinstance(index, pd.DatetimeIndex) and index.tz:
        index = index.tz_localize(None) if _goes_by_wall_clock(index) else index.tz_convert(None)
    if not isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex):
        return None
    return np.asarray(index.as_unit("ns") if _fits_nanoseconds(index) else index)


def _fits_nanoseconds(index: pd.DatetimeIndex | pd.TimedeltaIndex) -> bool:
    return (
        isinstance(index, pd.TimedeltaIndex) or 1678 <= index.min().year <= index.max().year < 2262
    )


def _goes_by_wall_clock(index: pd.DatetimeIndex) -> bool:
    """Local midnights are a day apart even where the clocks change."""
    wall, universal = (np.diff(each.asi8) for each in (index.tz_localize(None), index))
    return (
        len(wall) > 0
        and np.ptp(wall) <= np.ptp(universal)
        and bool((index.tz_localize(None).time == index[0].time()).all())
    )


def _format_of(texts: Sequence[str], name: str, place: str) -> str | None:
    """None for ISO 8601 in mixed forms, as with the time left out at midnight."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        first = texts[0].strip().replace("_", " ")
        is_year_first = first[:4].isdecimal()
        guessed = (
            guess_datetime_format(first, dayfirst=day and not is_year_first)
            for day in (False, True)
        )
        short = re.sub(r"\d\d?([-/.])\d\d?[-/.]\d\d(?!\d)(.*)", r"\1", first)
        others = [f"%m{short}%d{short}%y", f"%d{short}%m{short}%y"] if len(short) == 1 else []
        formats = [*dict.fromkeys(filter(None, [*guessed, *others]))]
    read = {each: _parsed(texts, each) for each in [*formats, *[None] * is_year_first]}
    whole = {each: dates for each, dates in read.items() if not dates.hasnans}
    if not whole:
        fewest = min(read.values(), key=lambda dates: np.sum(dates.isna()), default=None)
        wrong = texts[0 if fewest is None else int(fewest.isna().argmax())]
        raise OrthoSolverError(
            f"{place}: `{name}` has {wrong!r} among its dates; write them as 2001-12-31"
        )
    (chosen, dates), *rest = whole.items()
    for _, other in rest:
        if (differ := dates != other).any():
            raise OrthoSolverError(
                f"{place}: `{name}` has {texts[int(differ.argmax())]!r}, which may have the day or "
                "the month first; write the dates as 2001-12-31"
            )
    return chosen


def _parsed(texts: Sequence[str], form: str | None) -> pd.DatetimeIndex:
    cleaned = pd.Index(texts).str.strip().str.replace("_", " ")
    has_zone = bool(re.search(r":\d\d(\.\d+)? ?(Z|UTC|[-+]\d\d(:?\d\d)?)$", cleaned[0]))
    dates = pd.to_datetime(cleaned, format=form or "ISO8601", errors="coerce", utc=has_zone)
    return pd.DatetimeIndex(dates).tz_localize(None)
