"""Choose one file's format, and then its layout."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import RawIOBase
from pathlib import Path

import h5py

from orthosolver.config.schema import Reading
from orthosolver.data.readers.arrays import Arrays
from orthosolver.data.readers.dedalus import as_dedalus_means_them
from orthosolver.data.readers.groups import read_arrays
from orthosolver.data.readers.hdf5 import hdf5_arrays
from orthosolver.data.readers.numpy_files import npy_arrays, npz_arrays
from orthosolver.data.readers.pdebench import read_pdebench
from orthosolver.data.readers.query import Query
from orthosolver.data.readers.stated import as_stated
from orthosolver.data.readers.trajectories import Trajectories
from orthosolver.data.readers.well import read_well
from orthosolver.support.errors import OrthoSolverError

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5")
NETCDF_SUFFIXES = (".nc", ".nc4", ".nc3", ".cdf")
SUFFIXES = (*HDF5_SUFFIXES, *NETCDF_SUFFIXES, ".npy", ".npz", ".mat", ".zarr")


@contextmanager
def open_file(path: Path, query: Query) -> Iterator[Trajectories]:
    with ExitStack() as stack:
        if _is_hdf5(path):
            yield _read_hdf5(path, str(path), query, stack)
        else:
            yield read_arrays(stack.enter_context(open_arrays(path)), query)


@contextmanager
def read_stream(source: RawIOBase, place: str, reading: Reading) -> Iterator[Trajectories]:
    """An HDF5 file that is not on disk. `place` names it in messages."""
    with ExitStack() as stack:
        yield _read_hdf5(source, place, Query.of(reading), stack)


@contextmanager
def open_arrays(path: Path) -> Iterator[Arrays]:
    """The libraries of some formats are slow to import, and PDEBench's files need none of them."""
    suffix = path.suffix.lower()
    if _is_hdf5(path):
        with refusing_damage(str(path)):
            file = h5py.File(path, "r")
        with file:
            yield hdf5_arrays(file, str(path))
    elif is_zarr(path):
        from orthosolver.data.readers.zarr_stores import zarr_arrays

        yield zarr_arrays(path)
    elif suffix in (".npy", ".npz"):
        yield npy_arrays(path) if suffix == ".npy" else npz_arrays(path)
    elif suffix == ".mat":
        from orthosolver.data.readers.matlab import matlab_arrays

        yield matlab_arrays(path)
    elif _is_netcdf3(path):
        from orthosolver.data.readers.netcdf3 import netcdf3_arrays

        with netcdf3_arrays(path) as arrays:
            yield arrays
    else:
        raise OrthoSolverError(f"{path}: {_why_not(path)}")


def list_arrays(path: Path) -> list[str]:
    """A line for each array, with its shape and type."""
    with open_arrays(path) as arrays, refusing_damage(str(path)):
        return [f"{array} and type {array.dtype}" for array in arrays.all()]


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


@contextmanager
def refusing_damage(place: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, KeyError) as error:  # h5py raises each for damaged metadata
        raise OrthoSolverError(f"{place}: not a whole HDF5 file ({error})") from None


def _read_hdf5(
    source: Path | RawIOBase, place: str, query: Query, stack: ExitStack
) -> Trajectories:
    with refusing_damage(place):
        file = stack.enter_context(h5py.File(source, "r"))
        arrays = hdf5_arrays(file, place)
        is_told = query.axes or query.group or query.shape or _is_matlab(file)
        for layout in () if is_told else (read_well, read_pdebench):
            if found := layout(file, arrays, query):
                return as_stated(found, query, place)
        return read_arrays(as_dedalus_means_them(file, arrays), query)


def _is_hdf5(path: Path) -> bool:
    if not path.is_file():
        return False
    if h5py.is_hdf5(path):
        return True
    is_named_so = path.suffix.lower() in HDF5_SUFFIXES
    return is_named_so and not (_is_netcdf3(path) or zipfile.is_zipfile(path))


def _is_netcdf3(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3) == b"CDF"


def _is_matlab(file: h5py.File) -> bool:
    """Its axes are in an order of the user's, even under one of PDEBench's names."""
    members = (file.get(name) for name in ("tensor", "Vx"))
    return any(member is not None and "MATLAB_class" in member.attrs for member in members)


def _why_not(path: Path) -> str:
    if path.suffix.lower() in (*HDF5_SUFFIXES, *NETCDF_SUFFIXES, ".zip") and zipfile.is_zipfile(
        path
    ):
        return "is a zip archive; unpack it, and give the files or the folder in it"
    with path.open("rb") as file:
        start = file.read(4)
    if start[:2] == b"\x1f\x8b":
        return "is compressed with gzip; unpack it first"
    if start == b"GRIB":
        return "is a GRIB file; convert it to NetCDF, as with `cdo -f nc copy`"
    if path.suffix.lower() in NETCDF_SUFFIXES:
        return "not a NetCDF file, whatever its name says"
    return (
        "not HDF5, NetCDF, Zarr, .npy, .npz or .mat. A pickle, such as a .pkl or .pt file, is "
        "never opened, since it can run code; save its arrays with numpy.savez"
    )
