"""Recognize a file: its format, its layout, and whether it is a forecast of our own, which is
never trained on or scored."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import RawIOBase
from itertools import islice
from pathlib import Path

import h5py

from orthosolver.config.schema import Reading
from orthosolver.data.io import cf
from orthosolver.data.io.arrays import Arrays, attribute, shown, text
from orthosolver.data.io.csv_files import csv_arrays
from orthosolver.data.io.dedalus import as_dedalus_means_them
from orthosolver.data.io.groups import read_arrays
from orthosolver.data.io.hdf5 import hdf5_arrays, linked_files
from orthosolver.data.io.numpy_files import npy_arrays, npz_arrays
from orthosolver.data.io.pdebench import read_pdebench
from orthosolver.data.io.query import Query, as_stated
from orthosolver.data.io.trajectories import Trajectories
from orthosolver.data.io.vtk import (
    FRAME_SUFFIXES,
    SERIES_SUFFIXES,
    files_beside,
    is_on_mesh,
    vtk_arrays,
)
from orthosolver.data.io.well import read_well
from orthosolver.data.io.xarrays import netcdf_arrays, zarr_arrays
from orthosolver.utils.errors import OrthoSolverError

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5")
NETCDF_SUFFIXES = (".nc", ".nc4", ".nc3", ".cdf")
TABLE_SUFFIXES = (".csv", ".tsv")
SUFFIXES: tuple[str, ...] = (
    *HDF5_SUFFIXES,
    *NETCDF_SUFFIXES,
    ".npy",
    ".npz",
    ".mat",
    ".zarr",
    *TABLE_SUFFIXES,
)
SUFFIXES += (*SERIES_SUFFIXES, *FRAME_SUFFIXES)

MOST_LOOKED_AT = 32  # members of an HDF5 file, which may have a group for each of many runs


@contextmanager
def open_file(path: Path, query: Query) -> Iterator[Trajectories]:
    with ExitStack() as stack:
        if is_on_mesh(path):  # first, since Exodus is NetCDF too
            yield read_arrays(vtk_arrays(path), query)
        elif _is_netcdf(path):
            yield _read(None, stack.enter_context(netcdf_arrays(path)), query)
        elif _is_hdf5(path):
            yield _read_hdf5(path, str(path), query, stack)
        else:
            yield read_arrays(stack.enter_context(open_arrays(path, query)), query)


@contextmanager
def read_stream(source: RawIOBase, place: str, reading: Reading) -> Iterator[Trajectories]:
    """An HDF5 file that is not on disk. `place` names it in messages."""
    with ExitStack() as stack:
        yield _read_hdf5(source, place, Query.of(reading), stack)


@contextmanager
def open_arrays(path: Path, query: Query | None = None) -> Iterator[Arrays]:
    suffix = path.suffix.lower()
    if is_on_mesh(path):
        yield vtk_arrays(path)
    elif _is_netcdf(path):
        with netcdf_arrays(path) as arrays:
            yield arrays
    elif _is_hdf5(path):
        with refusing_damage(str(path)):
            file = h5py.File(path, "r")
        with file:
            yield hdf5_arrays(file, str(path))
    elif is_zarr(path):
        yield zarr_arrays(path)
    elif suffix in (".npy", ".npz"):
        yield npy_arrays(path) if suffix == ".npy" else npz_arrays(path)
    elif suffix == ".mat":
        from orthosolver.data.io.matlab import matlab_arrays

        yield matlab_arrays(path)
    elif suffix in TABLE_SUFFIXES:
        yield csv_arrays(path, query or Query())
    else:
        raise OrthoSolverError(f"{path}: {_why_not(path)}")


def list_arrays(path: Path) -> list[str]:
    """A line for each array, with its shape and type."""
    with open_arrays(path) as arrays, refusing_damage(str(path)):
        return [f"{shown(array)} and type {array.dtype}" for array in arrays.all()]


def is_store(path: Path) -> bool:
    """A folder that counts as one file."""
    return path.is_dir() and (is_zarr(path) or is_on_mesh(path))


def files_linked_by(path: Path) -> list[Path]:
    """The other files and folders that a file takes values from."""
    if is_on_mesh(path):
        return files_beside(path)
    with refusing_damage(str(path)):
        return linked_files(path)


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
        return _read(file, hdf5_arrays(file, place), query)


def _read(file: h5py.File | None, arrays: Arrays, query: Query) -> Trajectories:
    if not (query.axes or query.group or query.shape or query.points):
        found = read_well(file, arrays, query) if file else None
        if found := found or read_pdebench(file, arrays, query):
            return as_stated(found, query, arrays.place)
    return read_arrays(as_dedalus_means_them(file, arrays) if file else arrays, query)


def _is_hdf5(path: Path) -> bool:
    is_named_so = path.suffix.lower() in HDF5_SUFFIXES and not zipfile.is_zipfile(path)
    return path.is_file() and (h5py.is_hdf5(path) or is_named_so)


def _is_netcdf(path: Path) -> bool:
    """NetCDF-4 is HDF5 with marks, which older libraries put only on the dimensions."""
    if not path.is_file():
        return False
    if not h5py.is_hdf5(path):
        with path.open("rb") as stream:
            return stream.read(4) in (b"CDF\x01", b"CDF\x02", b"CDF\x05")
    with refusing_damage(str(path)), h5py.File(path, "r") as file:
        if {"_NCProperties", "_nc3_strict"} & set(file.attrs):
            return True
        members = map(file.get, file if path.suffix.lower() in NETCDF_SUFFIXES else ())
        return any(each is not None and "_Netcdf4Dimid" in each.attrs for each in members)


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
        "not HDF5, NetCDF, Zarr, .npy, .npz, .mat, .csv or a mesh file. A pickle, such as a .pkl "
        "or .pt file, is never opened, since it can run code; save its arrays with numpy.savez"
    )


def is_forecast(file: Path) -> bool:
    """A damaged file is none, so that its reader names the damage."""
    if file.suffix.lower() in (".npy", ".npz", ".mat", *TABLE_SUFFIXES):  # which have no attributes
        return False
    try:
        if not (file.is_file() and h5py.is_hdf5(file)):
            with open_arrays(file) as arrays:
                return any(attribute(each, "source") == cf.PREDICTED for each in arrays.all())
        with h5py.File(file, "r") as root:
            members = (root, *map(root.get, islice(root, MOST_LOOKED_AT)))
            sources = (each.attrs.get("source") for each in members if each is not None)
            return cf.PREDICTED in map(text, sources)
    except (OrthoSolverError, OSError, RuntimeError, KeyError):
        return False


def require_truth(source: Trajectories) -> None:
    if source.forecast:
        raise OrthoSolverError(
            f"{source.forecast}: is a forecast, as its attribute `source` says, so it is no truth "
            "to train or score on; give simulated or measured data"
        )
