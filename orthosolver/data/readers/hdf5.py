"""The arrays of an HDF5 file. NetCDF-4 and MATLAB's -v7.3 are HDF5 with conventions on top."""

from dataclasses import replace
from pathlib import PurePosixPath

import h5py
import numpy as np

from orthosolver.data.readers.arrays import Array, Arrays, Where, contiguous_grain
from orthosolver.support.errors import OrthoSolverError

# NetCDF stores a dimension that has no coordinates as an unwritten array with this name.
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"


def hdf5_arrays(file: h5py.File, place: str) -> Arrays:
    """A numeric attribute counts as an array, since parameters are often stored so."""

    def names() -> list[str]:
        return [*_dataset_names(file, set()), *(n for n in file.attrs if not n.startswith("_"))]

    def get(name: str) -> Array | None:
        if isinstance(found := file.get(name), h5py.Dataset):
            return _dataset(found, place, name)
        group, _, key = name.rpartition("/")
        attributes = getattr(file.get(group or "/"), "attrs", {})
        return _attribute(attributes[key], place, name) if key and key in attributes else None

    return Arrays(place, names, get)


def text(value: object) -> str:
    """h5py gives a string attribute of fixed length as bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _dataset_names(group: h5py.Group, seen: set[h5py.Group]) -> list[str]:
    """In the order of creation where the file keeps it, which h5py's `visit` does not follow."""
    seen.add(group)
    names = []
    for name, member in group.items():
        if isinstance(member, h5py.Dataset):
            if not text(member.attrs.get("NAME")).startswith(_BARE_DIMENSION):
                names.append(name)
        elif isinstance(member, h5py.Group) and member not in seen and not name.startswith("#"):
            names += [f"{name}/{inner}" for inner in _dataset_names(member, seen)]
    return names


def _attribute(value: object, place: str, name: str) -> Array | None:
    values = np.asarray(value)
    if values.dtype.kind not in "fiub":
        return None
    return Array(place, name, values.shape, values.dtype, values.__getitem__, values.shape)


def _dataset(dataset: h5py.Dataset, place: str, name: str) -> Array:
    attributes, shape = dataset.attrs, (0,) if dataset.shape is None else dataset.shape
    missing = [attributes[key] for key in ("_FillValue", "missing_value") if key in attributes]
    scale, offset = attributes.get("scale_factor"), attributes.get("add_offset")

    def load(where: Where) -> np.ndarray:
        try:
            values = np.asarray(dataset[where])
        except OSError as error:
            raise OrthoSolverError(f"{place}: {name} is damaged ({error})") from None
        # The CF conventions, by which NetCDF files mark gaps and pack values into integers.
        for marks in missing:
            values = np.where(np.isin(values, marks), np.nan, values)
        if scale is not None:
            values = values * np.float64(scale).item()
        return values if offset is None else values + np.float64(offset)

    grain = dataset.chunks or contiguous_grain(shape)
    array = Array(place, name, shape, dataset.dtype, load, grain, _dimensions(dataset))
    return _as_matlab_shows_it(array, dataset) if "MATLAB_class" in attributes else array


def _dimensions(dataset: h5py.Dataset) -> tuple[str, ...]:
    if not {"DIMENSION_LIST", "DIMENSION_LABELS"} & set(dataset.attrs):
        return ()
    names = [PurePosixPath(axis[0].name).name if len(axis) else axis.label for axis in dataset.dims]
    return tuple(names) if all(names) else ()


def _as_matlab_shows_it(array: Array, dataset: h5py.Dataset) -> Array:
    """MATLAB stores the axes in reverse, text as integers, and an empty array as its size."""
    is_text = text(dataset.attrs["MATLAB_class"]) == "char"
    return replace(
        array,
        shape=(0, 0) if dataset.attrs.get("MATLAB_empty") else array.shape[::-1],
        dtype=np.dtype(str) if is_text else array.dtype,
        grain=array.grain[::-1],
        load=lambda where: array.load(where[::-1]).T,
    )
