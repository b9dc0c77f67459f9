"""The arrays of an HDF5 file that is not NetCDF, since xarray opens none whose axes lack names, and
the other files that it takes data from."""

import functools
import glob
import os
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any

import h5py
import numpy as np
import xarray as xr

from orthosolver.data.io import cf
from orthosolver.data.io.arrays import Arrays, Where, along, at_hand, contiguous_grain, lazy, text
from orthosolver.utils.errors import OrthoSolverError

_ATTRIBUTES = {*cf.ENCODING, *cf.MEANING, *cf.REFERENCES, "source"}
_COMPLEX_PARTS = (("real", "imag"), ("re", "im"))  # h5py itself joins r and i
_BUILT_IN_FILTERS = {*range(h5py.h5z.FILTER_RESERVED), h5py.h5z.FILTER_LZF}


def hdf5_arrays(file: h5py.File, place: str) -> Arrays:
    """A numeric attribute counts as an array, since parameters are often stored so."""
    # A forecast of an earlier release is marked only as a whole.
    mark = {"source": cf.PREDICTED} if text(file.attrs.get("source")) == cf.PREDICTED else {}

    @functools.cache
    def names() -> list[str]:
        attributes = (name for name in file.attrs if not name.startswith("_"))
        return [*_dataset_names(file, set(), place), *attributes]

    def get(name: str) -> xr.DataArray | None:
        if isinstance(found := file.get(name), h5py.Dataset):
            array = _dataset(found, place, name)
            array.attrs |= mark
            return array
        require_target(file, name, place)
        group, _, key = name.rpartition("/")
        attributes = getattr(file.get(group or "/"), "attrs", {})
        values = np.asarray(attributes[key] if key and key in attributes else None)
        return at_hand(place, name, values) if values.dtype.kind in "fiub" else None

    return Arrays(place, names, get)


def _dataset_names(group: h5py.Group, seen: set[h5py.Group], place: str) -> list[str]:
    """In the order of creation where the file keeps it, which h5py's `visit` does not follow."""
    seen.add(group)
    names = []
    for name, member in group.items():
        if member is None:
            require_target(group, name, place)
        elif isinstance(member, h5py.Dataset):
            names.append(name)
        elif isinstance(member, h5py.Group) and member not in seen and not name.startswith("#"):
            names += [f"{name}/{inner}" for inner in _dataset_names(member, seen, place)]
    return names


def _dataset(dataset: h5py.Dataset, place: str, name: str) -> xr.DataArray:
    keys, shape = set(dataset.attrs), (0,) if dataset.shape is None else dataset.shape
    parts = list(dataset.dtype.names) if dataset.dtype.names in _COMPLEX_PARTS else []
    dtype = np.result_type(dataset.dtype[0], np.complex64) if parts else dataset.dtype

    @functools.cache
    def require_readable() -> None:
        require_sources(dataset, place)
        _require_filters(dataset, place, name)

    def read(where: Where) -> np.ndarray:
        require_readable()
        values = np.asarray(dataset[where])
        return values[parts[0]] + 1j * values[parts[1]] if parts else values

    grain = dataset.chunks or contiguous_grain(shape)
    if "MATLAB_class" in keys:  # it reverses the axes, and stores an empty array as its size
        shape = (0, 0) if dataset.attrs.get("MATLAB_empty") else shape[::-1]
        dtype = np.dtype(str) if text(dataset.attrs["MATLAB_class"]) == "char" else dtype
        encoding: dict[str, Any] = {"source": place, "grain": grain[::-1], "from_matlab": True}
        return lazy(name, shape, dtype, lambda where: read(where[::-1]).T, **encoding)
    attributes = {key: dataset.attrs[key] for key in keys & _ATTRIBUTES}
    attributes = {
        key: value if key in cf.ENCODING else text(value)
        for key, value in attributes.items()
        if not isinstance(value, h5py.Empty)
    }
    axes = list(dataset.dims) if keys & {"DIMENSION_LIST", "DIMENSION_LABELS"} else []
    scales = {n: each[0] for n, each in enumerate(axes) if len(each) and each[0] != dataset}
    names = [_name(scales[n]) if n in scales else each.label for n, each in enumerate(axes)]
    array = lazy(
        name, shape, dtype, read, names if all(names) else (), attributes, source=place, grain=grain
    )
    return along(cf.decoded(array), {n: _dataset(s, place, _name(s)) for n, s in scales.items()})


def _name(dataset: h5py.Dataset) -> str:
    return PurePosixPath(dataset.name).name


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


def linked_files(path: Path) -> list[Path]:
    """Those that exist, however many links away. A missing one is an error when it is read."""
    found, waiting = {path.resolve(): path}, [path]
    while waiting:
        if not h5py.is_hdf5(each := waiting.pop()):
            continue
        with h5py.File(each, "r") as file:
            new = {other.resolve(): other for other in _named_by(file) if other.is_file()}
        waiting += [other for key, other in new.items() if key not in found]
        found = new | found
    return sorted(other for other in found.values() if other != path)


def require_sources(dataset: h5py.Dataset, place: str, depth: int = 0) -> None:
    """HDF5 reads the part of a virtual dataset whose source is gone as zeros, with no error."""
    if not dataset.is_virtual or depth > 16:
        return
    for name, member in dict.fromkeys(_sources(dataset)):
        lacking = f"{place}: `{dataset.name.lstrip('/')}` takes values from {name}"
        for path in _virtual_files(dataset.file, name):
            if not (path.is_file() and h5py.is_hdf5(path)):
                raise OrthoSolverError(f"{lacking}, which is missing or is not HDF5")
            if "%b" in member:
                continue
            try:
                with h5py.File(path, "r") as file:
                    require_sources(file[member], place, depth + 1)
            except (OSError, KeyError) as error:
                raise OrthoSolverError(f"{lacking}, which lacks `{member}` ({error})") from None


def require_target(group: h5py.Group, name: str, place: str) -> None:
    """For a name that h5py finds nothing under, since it says the same of a broken link."""
    parts = name.split("/")
    for path in ("/".join(parts[: end + 1]) for end in range(len(parts))):
        if path and group.get(path) is None:
            if isinstance(link := group.get(path, getlink=True), h5py.ExternalLink):
                raise OrthoSolverError(
                    f"{place}: `{path}` is a link to `{link.path}` in {link.filename}, which is "
                    "missing"
                )
            return


def _named_by(file: h5py.File) -> list[Path]:
    found: list[Path] = []

    def visit(name: str, link: object) -> None:
        if isinstance(link, h5py.ExternalLink):
            found.append(_resolve(file, link.filename, "HDF5_EXT_PREFIX"))
        elif isinstance(link, h5py.HardLink) and isinstance(member := file[name], h5py.Dataset):
            found.extend(Path(raw) for raw, _, _ in member.external or ())
            for source, _ in _sources(member) if member.is_virtual else ():
                found.extend(_virtual_files(file, source))

    file.visititems_links(visit)
    return found


def _sources(dataset: h5py.Dataset) -> Iterator[tuple[str, str]]:
    storage = dataset.id.get_create_plist()
    for number in range(storage.get_virtual_count()):
        yield storage.get_virtual_filename(number), storage.get_virtual_dsetname(number)


def _virtual_files(file: h5py.File, name: str) -> list[Path]:
    """A dot is the file itself, and %b stands for the number of each of a series."""
    if name == ".":
        return [Path(file.filename)]
    first = _resolve(file, name.replace("%b", "0").replace("%%", "%"), "HDF5_VDS_PREFIX")
    series = glob.escape(Path(name).name).replace("%b", "[0-9]*")
    return [first, *(first.parent.glob(series) if "%b" in name else ())]


def _resolve(file: h5py.File, name: str, prefix_variable: str) -> Path:
    """In the order in which HDF5 searches."""
    given, holder = Path(name), Path(file.filename)
    relative = Path(given.name) if given.is_absolute() else given
    prefixes = os.environ.get(prefix_variable, "").replace("${ORIGIN}", str(holder.parent))
    folders: list[str | Path] = [
        *filter(None, prefixes.split(os.pathsep)),
        holder.parent,
        ".",
        holder.resolve().parent,
    ]
    options = [given] * given.is_absolute() + [Path(folder, relative) for folder in folders]
    return next((option for option in options if option.is_file()), holder.parent / given)
