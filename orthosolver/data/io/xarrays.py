"""The arrays of an xarray Dataset: one in memory, or one that xarray opens in NetCDF or Zarr."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from orthosolver.data.io import cf
from orthosolver.data.io.arrays import ONLY_NAME, Arrays, at_hand, contiguous_grain, described, lazy
from orthosolver.data.io.dates import as_numbers
from orthosolver.utils.errors import OrthoSolverError, one_line


def dataset_arrays(dataset: xr.Dataset, place: str) -> Arrays:
    """Of a Dataset that a caller holds."""

    def as_shown(array: xr.DataArray) -> xr.DataArray:
        # Limits outlive arithmetic, so they count only if xarray was told to decode nothing.
        is_raw = any(key in array.attrs for key in (*cf.PACKING, "_Unsigned"))
        array.attrs = {k: v for k, v in array.attrs.items() if is_raw or k not in cf.LIMITS}
        array.encoding = {key: array.encoding[key] for key in ("source",)}
        return cf.decoded(array)

    return Arrays.of(place, [*_arrays_in(dataset, place, as_shown).values()])


@contextmanager
def netcdf_arrays(path: Path) -> Iterator[Arrays]:
    import netCDF4  # PDEBench's files need none of this

    def decoded(array: xr.DataArray) -> xr.DataArray:
        kind = array.dtype
        # xarray makes floats of whatever has a fill, and counts and times must stay whole.
        has_default = kind.kind == "f" or (kind.itemsize in (2, 4) and array.ndim > 1)
        return cf.decoded(
            array, netCDF4.default_fillvals.get(kind.str[1:]) if has_default else None
        )

    def groups(group: Any) -> Iterator[Any]:
        yield group
        for inner in group.groups.values():
            yield from groups(inner)

    with _refusing(path, "NetCDF file"):
        file = netCDF4.Dataset(path, auto_complex=True)
    with file:
        with _refusing(path, "NetCDF file"):
            # The library reads past the end of a NetCDF-3 file as zeros.
            if (size := path.stat().st_size) < (needed := _least_size(file)):
                raise ValueError(f"it has {size:,} bytes, and needs {needed:,}")
            stores = {each.path: xr.backends.NetCDF4DataStore(each) for each in groups(file)}  # type: ignore[no-untyped-call]
            arrays = [
                array
                for group, store in stores.items()
                for array in _in_group(_opened(store), path, group, decoded, file.__dict__)
            ]
        yield Arrays.of(str(path), arrays)


def zarr_arrays(path: Path) -> Arrays:
    import zarr

    with _refusing(path, "Zarr store"):
        # Not from consolidated metadata, which goes stale when an array is appended to.
        root = zarr.open(path, mode="r", use_consolidated=False)
        is_group = isinstance(root, zarr.Group)
        members = root.members(max_depth=None) if is_group else [(ONLY_NAME, root)]  # type: ignore[union-attr]
        groups: dict[str, dict[str, Any]] = {"": {}}
        for name, member in sorted(members, key=lambda pair: pair[0]):
            if isinstance(member, zarr.Array):
                _require_no_pickle(member, path, name)
                groups.setdefault(name.rpartition("/")[0], {})[name] = member
        arrays = []
        for group, stored in groups.items():
            if is_group and all(map(_has_dimensions, stored.values())):
                dataset = _opened(path, engine="zarr", group=group or None, consolidated=False)
                names = sorted(map(str, dataset.variables))
                arrays += _in_group(dataset[names], path, group, cf.decoded, dict(root.attrs))
            else:  # xarray opens none of these
                arrays += [_unnamed(path, name, each) for name, each in stored.items()]
                arrays += _numbers(root.attrs, path, "") if is_group and not group else []
    return Arrays.of(str(path), arrays)


def _opened(source: Any, **options: Any) -> xr.Dataset:
    return xr.open_dataset(
        source,
        mask_and_scale=False,
        decode_times=False,
        decode_timedelta=False,
        cache=False,
        **options,
    )


def _arrays_in(
    dataset: xr.Dataset, place: str, decoded: Callable[[xr.DataArray], xr.DataArray]
) -> dict[str, xr.DataArray]:
    """Dates and durations become numbers with units, and references are attributes, as in a
    file."""
    variables = {}
    for name, stored in dataset.variables.items():
        variable = as_numbers(stored.to_base_variable().copy(deep=False), str(name), place)
        variable.attrs |= {k: v for k in cf.REFERENCES if (v := stored.encoding.get(k))}
        if "source" in dataset.attrs and name not in dataset.coords:
            variable.attrs.setdefault("source", dataset.attrs["source"])
        array = described(xr.Dataset({"": variable})[""], str(name), source=place)
        variables[str(name)] = decoded(array).variable
    others = [str(name) for name in dataset.coords]
    coordinates = xr.Coordinates({name: variables[name] for name in others}, indexes={})
    whole = xr.Dataset({n: each for n, each in variables.items() if n not in others}, coordinates)
    arrays = {name: whole[name] for name in variables}
    for name, array in arrays.items():
        if name not in others:
            listed = [*cf.named_in(array.attrs, "coordinates"), *map(str, array.coords)]
            array.attrs["coordinates"] = " ".join(dict.fromkeys(listed))
    return arrays


def _in_group(
    dataset: xr.Dataset,
    path: Path,
    group: str,
    decoded: Callable[[xr.DataArray], xr.DataArray],
    root_attributes: Mapping[str, Any],
) -> list[xr.DataArray]:
    prefix = f"{group.strip('/')}/".lstrip("/")
    arrays = _numbers(dataset.attrs, path, prefix)
    if "source" in root_attributes:
        dataset = dataset.assign_attrs(source=root_attributes["source"])
    for name, array in _arrays_in(dataset, str(path), decoded).items():
        chunks = array.encoding.get("chunksizes") or array.encoding.get("chunks")
        grain = chunks or contiguous_grain(array.shape)
        arrays.append(described(array, prefix + name, grain=grain))
    return arrays


def _numbers(attributes: Mapping[Any, Any], path: Path, prefix: str) -> list[xr.DataArray]:
    """A numeric attribute counts as an array, since parameters are often stored so."""
    values = {k: np.asarray(v) for k, v in attributes.items() if not isinstance(v, list | dict)}
    return [at_hand(str(path), prefix + k, v) for k, v in values.items() if v.dtype.kind in "fiu"]


def _has_dimensions(array: Any) -> bool:
    names = getattr(array.metadata, "dimension_names", None)
    return (
        "_ARRAY_DIMENSIONS" in array.attrs
        or bool(names and all(names))
        or (not array.shape and array.metadata.zarr_format == 3)
    )


def _unnamed(path: Path, name: str, array: Any) -> xr.DataArray:
    read, encoding = array.__getitem__, {"source": str(path), "grain": array.chunks}
    return cf.decoded(lazy(name, array.shape, array.dtype, read, (), array.attrs, **encoding))


def _require_no_pickle(array: Any, path: Path, name: str) -> None:
    metadata = array.metadata.to_dict()
    if "pickle" in str([metadata.get(key) for key in ("codecs", "filters", "compressor")]).lower():
        raise OrthoSolverError(
            f"{path}: `{name}` is stored as a pickle, which is never opened, since it can run code"
        )


@contextmanager
def _refusing(path: Path, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Duplicate dimension names")
            yield
    except (OrthoSolverError, MemoryError):
        raise
    except Exception as error:  # each library and codec has its own type for damage
        raise OrthoSolverError(f"{path}: not a whole {kind} ({one_line(error)})") from None


def _least_size(file: Any) -> int:
    """Of a NetCDF-3 file's header and values, by its specification. Writers may add padding."""
    if not file.data_model.startswith("NETCDF3"):
        return 0
    count = 8 if file.data_model == "NETCDF3_64BIT_DATA" else 4
    offset = 4 if file.data_model == "NETCDF3_CLASSIC" else 8

    def counted(value: Any) -> int:
        size = len(value) if isinstance(value, str) else np.asarray(value).nbytes
        return count + 4 * math.ceil(size / 4)

    def attributes(holder: Any) -> int:
        each = (counted(key) + 4 + counted(holder.getncattr(key)) for key in holder.ncattrs())
        return 4 + count + sum(each)

    size = 12 + 3 * count + attributes(file) + sum(counted(d) + count for d in file.dimensions)
    for name, variable in file.variables.items():
        size += counted(name) + count * (variable.ndim + 2) + attributes(variable) + 4 + offset
        size += math.prod(variable.shape) * variable.dtype.itemsize
    return size
