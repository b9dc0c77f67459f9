"""How files pack values and mark missing points: by the CF conventions, or with values such as
-999 that they do not declare."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Bool, Float

from orthosolver.data.io.arrays import Where, attribute, described, lazy, load, place_of
from orthosolver.utils.errors import OrthoSolverError, one_line

PACKING = ("scale_factor", "add_offset")
MARKS = ("_FillValue", "missing_value")
LIMITS = ("valid_range", "valid_min", "valid_max")
ENCODING = (*PACKING, *MARKS, *LIMITS, "_Unsigned")
MEANING = ("units", "calendar", "standard_name", "long_name", "axis", "positive", "cell_methods")
LABELS = ("bounds", "grid_mapping", "cell_measures")  # these name arrays that a forecast keeps
REFERENCES = (*LABELS, "climatology", "coordinates", "ancillary_variables")
PREDICTED = "predicted by OrthoSolver"  # the `source` of a forecast, and of each of its variables

USUAL_FILLS = np.array(
    [
        *(-99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, -999999),
        *(999.9, 999.99, 9999, 9999.9, 99999, 999999),
        *(-32768, -32767, 32767, 65535, -2147483648, -2147483647),  # the ends of integer types
        *(1e20, -1e20, 1e30, -1e30, -1e34, 1e36, 9.96921e36),  # of climate models and NetCDF
    ]
)
ROUNDING = 2e-7  # of a float32
APART = 0.1  # of a fill's size. Data that passes through such a value has others nearer to it.
FRAMES_COMPARED = 8


def meaning_of(array: xr.DataArray) -> dict[str, str]:
    return {key: found for key in (*MEANING, *LABELS) if (found := attribute(array, key))}


def named_in(attributes: Mapping[Any, Any], key: str) -> list[str]:
    """The arrays that an attribute names. In `cell_measures`, each follows its kind and a colon."""
    words = str(attributes.get(key, "")).replace(":", ": ").split()
    return [w.rstrip(":") for w in words if key != "cell_measures" or not w.endswith(":")]


def cell_measures(array: xr.DataArray) -> dict[str, str]:
    """As in "area: areacello volume: volcello"."""
    words = attribute(array, "cell_measures").replace(":", " ").split()
    return dict(zip(words[::2], words[1::2], strict=False))


def decoded(array: xr.DataArray, default_fill: object = None) -> xr.DataArray:
    """`array` with its true values, and NaN for the missing ones. It stays lazy."""
    encoding = {key: array.attrs[key] for key in ENCODING if key in array.attrs}
    if default_fill is not None:
        encoding.setdefault("_FillValue", default_fill)
    if array.dtype.kind not in "fiu" or not encoding:
        return array
    try:
        packing = {key: _number(encoding[key])[0] for key in PACKING if key in encoding}
        marks = [each for key in MARKS for each in _in_type(encoding.get(key, []), array.dtype)]
        low, high = _limits(encoding, array.dtype, **packing)
    except (TypeError, ValueError, IndexError) as error:
        raise OrthoSolverError(
            f"{place_of(array)}: `{array.name}` cannot be decoded by its attributes {encoding} "
            f"({one_line(error)})"
        ) from None
    stored = array.variable.copy(deep=False)
    stored.attrs, stored.encoding = dict(packing), {}
    if "_Unsigned" in encoding:
        stored.attrs["_Unsigned"] = attribute(array, "_Unsigned").lower()
    if marks:
        unsigned = _unsigned(encoding, array.dtype)
        stored.attrs |= {"_FillValue": marks[0], "missing_value": np.array(marks).astype(unsigned)}
    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        values = xr.decode_cf(xr.Dataset({"": stored}), decode_times=False)[""]
    values = described(values, array.name, source=place_of(array))
    if np.isfinite([low, high]).any():
        values = _within(values, low, high)
    values.attrs = {key: value for key, value in array.attrs.items() if key not in ENCODING}
    values.encoding = array.encoding
    return values.assign_coords(array.coords)


def _number(value: object) -> np.ndarray:
    given = np.ravel(value)  # type: ignore[call-overload]
    return np.asarray(given if given.dtype.kind == "f" else given.astype(np.float64))


def _unsigned(encoding: Mapping[str, Any], stored: np.dtype[Any]) -> np.dtype[Any]:
    is_unsigned = stored.kind == "i" and "true" in str(encoding.get("_Unsigned")).lower()
    return np.dtype(f"u{stored.itemsize}") if is_unsigned else stored.newbyteorder("=")


def _in_type(value: object, stored: np.dtype[Any]) -> np.ndarray:
    """A mark in another type, as -999.9 in a double, would equal none of the values."""
    given = np.ravel(value)  # type: ignore[call-overload]
    if given.dtype.kind not in "iu":
        given = _number(given)[~np.isnan(_number(given))]
        if stored.kind != "f":
            given = given[np.abs(given) < 2.0 ** (8 * stored.itemsize)].astype(np.int64)
    return np.asarray(given.astype(stored.newbyteorder("=")))


def _limits(
    encoding: Mapping[str, Any],
    stored: np.dtype[Any],
    scale_factor: float = 1,
    add_offset: float = 0,
) -> tuple[float, float]:
    """On the unpacked values. A packed array's are packed too, unless they are floats, as
    NCEP's."""
    both = np.ravel(encoding.get("valid_range", []))
    given = both if both.size == 2 else (encoding.get("valid_min"), encoding.get("valid_max"))
    ends = []
    for end, side in zip(given, (-1, 1), strict=True):
        if end is None:
            value = side * np.inf
        elif stored.kind != "f" and np.ravel(end).dtype.kind == "f":
            value = np.round((_number(end)[0] - add_offset) / scale_factor) + side / 2
        else:
            value = float(_in_type(end, stored).astype(_unsigned(encoding, stored))[0])
            value += side / 2 * (stored.kind != "f")
        ends.append(float(value) * float(scale_factor) + float(add_offset))
    return min(ends), max(ends)


def _within(array: xr.DataArray, low: float, high: float) -> xr.DataArray:
    dtype = np.result_type(array.dtype, np.float32)

    def read(where: Where) -> np.ndarray:
        values = load(array, where).astype(dtype)
        return np.where((values < low) | (values > high), np.nan, values)

    return lazy(array.name, array.shape, dtype, read, [*map(str, array.dims)])


def marked(values: np.ndarray, fill: float) -> Bool[np.ndarray, "..."]:
    return np.asarray(np.abs(values - fill) <= ROUNDING * abs(fill))


def fills_in(
    values: Float[np.ndarray, "*points channel"],
    is_frozen: Callable[[int, float], bool] = lambda channel, fill: False,
) -> Iterator[tuple[int, float]]:
    """Each channel and usual fill in it that is no data: it stands apart from the channel's other
    values, or `is_frozen`. A pressure may well pass through 999.9."""
    if not values.size or _peak(values) < np.abs(USUAL_FILLS).min() * (1 - ROUNDING):
        return
    for channel in range(values.shape[-1]):
        own = np.ascontiguousarray(values[..., channel])
        low, high, slack = np.fmin.reduce(own, None), np.fmax.reduce(own, None), abs(USUAL_FILLS)
        slack = ROUNDING * slack
        for fill in USUAL_FILLS[(low - slack <= USUAL_FILLS) & (high + slack >= USUAL_FILLS)]:
            if not (found := marked(own, fill)).any():
                continue
            distances = np.abs(own[~found & ~np.isnan(own)] - fill)
            if distances.size and (distances.min() > APART * abs(fill) or is_frozen(channel, fill)):
                yield channel, float(fill)


def missing_in(
    values: Float[np.ndarray, "*points channel"], stated: float | None
) -> Bool[np.ndarray, "*points channel"]:
    """Where an array that no reader has seen has the `stated` fill, or else a usual one."""
    if stated is not None:
        return marked(values, stated)
    missing = np.zeros(values.shape, bool)
    for channel, fill in fills_in(values):
        missing[..., channel] |= marked(values[..., channel], fill)
    return missing


def stays_while_others_move(frames: Float[np.ndarray, "time *space"], fill: float) -> bool:
    """Whether the same points have `fill` in all frames, in a field that changes elsewhere."""
    found = marked(frames, fill)
    if len(frames) < 3 or not found.any() or (found != found[0]).any():
        return False
    others = frames[:, ~found[0] & ~np.isnan(frames[0])]
    return bool(others.size and (others != others[0]).any(axis=0).mean() > 0.5)


def _peak(values: np.ndarray) -> float:
    return float(max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)))
