"""The CF conventions, by which files pack values into integers and mark those that are missing.

netCDF4 decodes them. xarray would not do: it applies neither `valid_range` nor the default fills.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from orthosolver.data.readers.arrays import Array, Where
from orthosolver.support.errors import OrthoSolverError, one_line

PACKING = ("scale_factor", "add_offset")
MARKS = ("_FillValue", "missing_value")
LIMITS = ("valid_range", "valid_min", "valid_max")
ENCODING = (*PACKING, *MARKS, *LIMITS, "_Unsigned")
MEANING = ("units", "calendar", "standard_name", "long_name", "axis", "positive")
REFERENCES = ("bounds", "climatology", "coordinates", "cell_measures", "ancillary_variables")
ATTRIBUTES = frozenset((*ENCODING, *MEANING, *REFERENCES, "source"))
PREDICTED = "predicted by OrthoSolver"  # the `source` of a forecast, and of each of its variables


def meaning_of(array: Array) -> dict[str, str]:
    return {key: array.text(key) for key in MEANING if array.text(key)}


def decoded(array: Array, *, is_netcdf: bool) -> Array:
    """`array` with its true values, and NaN for the missing ones."""
    encoding = {key: array.attributes[key] for key in ENCODING if key in array.attributes}
    # xarray gives every float this attribute, and it asks for nothing.
    is_plain = list(encoding) == ["_FillValue"] and np.all(
        encoding["_FillValue"] != encoding["_FillValue"]
    )
    if array.dtype.kind not in "fiu" or is_plain or not (encoding or is_netcdf):
        return array

    def load(where: Where) -> np.ndarray:
        stored = array.load(where)
        # Only NetCDF sets aside an integer of each type for what was never written.
        keeps_type = is_netcdf or "_Unsigned" in encoding
        kind = stored.dtype.newbyteorder("=") if keeps_type else np.dtype(np.float64)
        try:
            return _decode(stored.astype(kind, copy=False), _in_type(encoding, stored.dtype, kind))
        except (TypeError, ValueError) as error:
            raise OrthoSolverError(
                f"{array.place}: `{array.name}` cannot be decoded by its attributes {encoding} "
                f"({one_line(error)})"
            ) from None

    return replace(array, load=load)


def _in_type(
    encoding: dict[str, Any], stored: np.dtype[Any], kind: np.dtype[Any]
) -> dict[str, Any]:
    """netCDF4 passes over a mark or a limit that is not exactly of the variable's type."""
    typed: dict[str, Any] = {
        key: np.float64(np.ravel(encoding[key])[0]) for key in PACKING if key in encoding
    }
    scale, offset = typed.get("scale_factor", 1.0), typed.get("add_offset", 0.0)
    for key in (*MARKS, *LIMITS):
        given = np.ravel(encoding.get(key, []))
        value = given.astype(np.float64) if given.dtype.kind in "SU" else given
        if stored.kind != "f" and value.dtype.kind == "f":
            if key in LIMITS:  # limits in floats are on the unpacked values, as in NCEP's files
                whole = np.iinfo(f"u{stored.itemsize}" if "_Unsigned" in encoding else stored.name)
                value = np.sort(np.round((value - offset) / scale)).clip(whole.min, whole.max)
            value = value[np.abs(value) < 2.0 ** (8 * stored.itemsize)].astype(np.int64)
        if value.size:
            typed[key] = value.astype(stored).astype(kind)
    return typed | {key: str(encoding[key]) for key in ("_Unsigned",) if key in encoding}


def _decode(stored: np.ndarray, encoding: dict[str, Any]) -> np.ndarray:
    """Through a file in memory, so that every format is decoded alike."""
    import netCDF4  # PDEBench's files need none of this

    if not stored.size:
        return stored
    with netCDF4.Dataset("block", "w", diskless=True) as file:
        file.createDimension("values", stored.size)
        fill = encoding.pop("_FillValue", [False])[0]
        variable = file.createVariable("block", stored.dtype.name, "values", fill_value=fill)
        variable[:] = stored.ravel()
        variable.setncatts(encoding)
        values = variable[:].reshape(stored.shape)
    if np.ma.is_masked(values):
        return np.asarray(values.astype(np.result_type(values, np.float32)).filled(np.nan))
    return np.asarray(values)
