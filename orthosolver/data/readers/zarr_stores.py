"""The arrays of a Zarr store in a folder, in format 2 or 3."""

import base64
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from orthosolver.data.readers import cf
from orthosolver.data.readers.arrays import Array, Arrays, Where, at_hand
from orthosolver.data.readers.numpy_files import ONLY_NAME
from orthosolver.support.errors import OrthoSolverError, one_line


def zarr_arrays(path: Path) -> Arrays:
    with _refusing(path):
        # Not from consolidated metadata, which goes stale when an array is appended to.
        root = zarr.open(path, mode="r", use_consolidated=False)
        members = (
            root.members(max_depth=None) if isinstance(root, zarr.Group) else [(ONLY_NAME, root)]
        )
        stored = {name: each for name, each in members if isinstance(each, zarr.Array)}
        arrays = [_array(path, name, stored) for name in sorted(stored)]
    for name, value in root.attrs.items():
        if type(value) in (int, float) and name not in stored and name not in cf.ATTRIBUTES:
            arrays.append(at_hand(str(path), name, np.asarray(value)))
    return Arrays.of(str(path), arrays)


def _array(path: Path, name: str, stored: dict[str, Any]) -> Array:
    array = stored[name]
    metadata, attributes = array.metadata.to_dict(), dict(array.attrs)
    codecs = [metadata.get(key) for key in ("codecs", "filters", "compressor")]
    if "pickle" in str(codecs).lower():
        raise OrthoSolverError(
            f"{path}: `{name}` is stored as a pickle, which is never opened, since it can run code"
        )
    dimensions = metadata.get("dimension_names") or attributes.get("_ARRAY_DIMENSIONS") or ()
    # xarray keeps _FillValue as the array's own fill in format 2, and as base64 in format 3.
    if "_ARRAY_DIMENSIONS" in attributes and array.metadata.fill_value is not None:
        attributes.setdefault("_FillValue", array.metadata.fill_value)
    elif isinstance(attributes.get("_FillValue"), str) and array.dtype.kind == "f":
        (attributes["_FillValue"],) = struct.unpack(
            "<d", base64.b64decode(attributes["_FillValue"])
        )

    def load(where: Where) -> np.ndarray:
        with _refusing(path):
            return np.asarray(array[where])

    def scale(axis: int) -> Array | None:
        own = f"{name.rpartition('/')[0]}/{dimensions[axis]}".lstrip("/") if dimensions else ""
        return _array(path, own, stored) if own in stored else None

    kept = {key: attributes[key] for key in cf.ATTRIBUTES & set(attributes)}
    named = tuple(dimensions) if all(dimensions) else ()
    listed = Array(
        str(path), name, array.shape, array.dtype, load, array.chunks, named, kept, scale
    )
    return cf.decoded(listed, is_netcdf=False)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except OrthoSolverError:
        raise
    except Exception as error:  # each codec has its own type for a damaged chunk
        raise OrthoSolverError(f"{path}: not a whole Zarr store ({one_line(error)})") from None
