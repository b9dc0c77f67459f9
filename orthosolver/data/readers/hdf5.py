"""The arrays of an HDF5 file. NetCDF-4 and MATLAB's -v7.3 are HDF5 with conventions on top."""

import functools
from dataclasses import replace
from importlib import import_module
from pathlib import PurePosixPath

import h5py
import numpy as np

from orthosolver.data.readers import cf
from orthosolver.data.readers.arrays import Array, Arrays, Where, at_hand, contiguous_grain
from orthosolver.data.readers.links import require_sources, require_target
from orthosolver.support.errors import OrthoSolverError

# NetCDF stores a dimension that has no coordinates as an unwritten array with this name.
_BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable"
_NETCDF_MARKS = {"_NCProperties", "_nc3_strict", "_Netcdf4Dimid", "_Netcdf4Coordinates"}
_COMPLEX_PARTS = (("real", "imag"), ("re", "im"))  # h5py itself joins r and i
_BUILT_IN_FILTERS = {*range(h5py.h5z.FILTER_RESERVED), h5py.h5z.FILTER_LZF}


def hdf5_arrays(file: h5py.File, place: str) -> Arrays:
    """A numeric attribute counts as an array, since parameters are often stored so."""
    is_netcdf = bool(_NETCDF_MARKS & set(file.attrs))
    # A forecast of an earlier release is marked only as a whole.
    mark = {"source": cf.PREDICTED} if text(file.attrs.get("source")) == cf.PREDICTED else {}

    @functools.cache
    def names() -> list[str]:
        attributes = (name for name in file.attrs if not name.startswith("_"))
        return [*_dataset_names(file, set(), place), *attributes]

    def get(name: str) -> Array | None:
        if isinstance(found := file.get(name), h5py.Dataset):
            array = None if _is_bare(found) else _dataset(found, place, name, is_netcdf)
            return array and replace(array, attributes={**array.attributes, **mark})
        require_target(file, name, place)
        group, _, key = name.rpartition("/")
        attributes = getattr(file.get(group or "/"), "attrs", {})
        return _attribute(attributes[key], place, name) if key and key in attributes else None

    return Arrays(place, names, get)


def text(value: object) -> str:
    """h5py gives a string attribute of fixed length as bytes."""
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _dataset_names(group: h5py.Group, seen: set[h5py.Group], place: str) -> list[str]:
    """In the order of creation where the file keeps it, which h5py's `visit` does not follow."""
    seen.add(group)
    names = []
    for name, member in group.items():
        if member is None:
            require_target(group, name, place)
        elif isinstance(member, h5py.Dataset) and not _is_bare(member):
            names.append(name)
        elif isinstance(member, h5py.Group) and member not in seen and not name.startswith("#"):
            names += [f"{name}/{inner}" for inner in _dataset_names(member, seen, place)]
    return names


def _is_bare(dataset: h5py.Dataset) -> bool:
    return text(dataset.attrs.get("NAME")).startswith(_BARE_DIMENSION)


def _attribute(value: object, place: str, name: str) -> Array | None:
    values = np.asarray(value)
    if values.dtype.kind not in "fiub":
        return None
    return at_hand(place, name, values)


def _dataset(dataset: h5py.Dataset, place: str, name: str, is_netcdf: bool) -> Array:
    keys, shape = set(dataset.attrs), (0,) if dataset.shape is None else dataset.shape
    parts = list(dataset.dtype.names) if dataset.dtype.names in _COMPLEX_PARTS else []

    @functools.cache
    def require_readable() -> None:
        require_sources(dataset, place)
        _require_filters(dataset, place, name)

    def load(where: Where) -> np.ndarray:
        require_readable()
        try:
            values = np.asarray(dataset[where])
        except OSError as error:
            raise OrthoSolverError(f"{place}: {name} is damaged ({error})") from None
        return values[parts[0]] + 1j * values[parts[1]] if parts else values

    def scale(axis: int) -> Array | None:
        attached = dataset.dims[axis] if "DIMENSION_LIST" in keys else []
        if not len(attached) or _is_bare(attached[0]) or attached[0] == dataset:
            return None
        return _dataset(attached[0], place, PurePosixPath(attached[0].name).name, is_netcdf)

    attributes = {key: dataset.attrs[key] for key in keys & cf.ATTRIBUTES}
    array = Array(
        place,
        name,
        shape,
        np.result_type(dataset.dtype[0], np.complex64) if parts else dataset.dtype,
        load,
        dataset.chunks or contiguous_grain(shape),
        _dimensions(dataset) if keys & {"DIMENSION_LIST", "DIMENSION_LABELS"} else (),
        {
            key: text(value) if isinstance(value, bytes) else value
            for key, value in attributes.items()
            if not isinstance(value, h5py.Empty)
        },
        scale,
    )
    array = cf.decoded(array, is_netcdf=is_netcdf or bool(keys & _NETCDF_MARKS))
    if is_netcdf and None in (dataset.maxshape or ()):
        array = _as_long_as_its_dimensions(array)
    return _as_matlab_shows_it(array, dataset) if "MATLAB_class" in keys else array


def _as_long_as_its_dimensions(array: Array) -> Array:
    """NetCDF extends a variable along an unlimited dimension only as far as it was written."""
    scales = map(array.scale, range(len(array.shape)))
    shape = tuple(max(n, s.shape[0]) if s else n for n, s in zip(array.shape, scales, strict=True))
    if shape == array.shape or not array.is_numeric:
        return array

    def load(where: Where) -> np.ndarray:
        written = array.load(where)
        lengths = (len(range(n)[own]) for n, own in zip(shape, where, strict=True))
        lacking = [(0, n - own) for n, own in zip(lengths, written.shape, strict=True)]
        return np.pad(written + np.float32(0), lacking, constant_values=np.nan)

    return replace(array, shape=shape, load=load)


def _require_filters(dataset: h5py.Dataset, place: str, name: str) -> None:
    storage = dataset.id.get_create_plist()
    filters = [storage.get_filter(number) for number in range(storage.get_nfilters())]
    others = {code: label for code, _, _, label in filters if code not in _BUILT_IN_FILTERS}
    # Other files hold a virtual dataset's values, with filters of their own.
    if others or dataset.is_virtual:
        import_module("hdf5plugin")  # which registers its filters; PDEBench's files need none
    for code, label in others.items():
        if not h5py.h5z.filter_avail(code):
            raise OrthoSolverError(
                f"{place}: `{name}` is compressed with the filter {code} ({text(label)}), which "
                "hdf5plugin does not have; name its plugin's folder in HDF5_PLUGIN_PATH"
            )


def _dimensions(dataset: h5py.Dataset) -> tuple[str, ...]:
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
        from_matlab=True,
    )
