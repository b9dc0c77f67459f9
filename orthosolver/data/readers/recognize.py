"""Choose one file's format, and then its layout."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from io import RawIOBase
from pathlib import Path

import h5py

from orthosolver.config.schema import Reading
from orthosolver.data.readers.arrays import Arrays
from orthosolver.data.readers.hdf5 import hdf5_arrays
from orthosolver.data.readers.numpy_files import npy_arrays, npz_arrays
from orthosolver.data.readers.pdebench import read_pdebench
from orthosolver.data.readers.plain import read_plain
from orthosolver.data.readers.trajectories import Trajectories
from orthosolver.data.readers.well import read_well
from orthosolver.support.errors import OrthoSolverError

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf", ".he5")
NETCDF_SUFFIXES = (".nc", ".nc4")
SUFFIXES = (*HDF5_SUFFIXES, *NETCDF_SUFFIXES, ".npy", ".npz", ".mat")


def open_file(path: Path, reading: Reading) -> AbstractContextManager[Trajectories]:
    if _is_hdf5(path):
        return read_stream(path, str(path), reading)
    return nullcontext(read_plain(_other_arrays(path), reading))


@contextmanager
def read_stream(source: Path | RawIOBase, place: str, reading: Reading) -> Iterator[Trajectories]:
    """An HDF5 file, on disk or not. `place` names it in messages."""
    with ExitStack() as stack:
        with _refusing_damage(place):
            file = stack.enter_context(h5py.File(source, "r"))
            arrays, found = hdf5_arrays(file, place), None
            for layout in () if reading.axes or _is_matlab(file) else (read_well, read_pdebench):
                found = found or layout(file, arrays, reading)
            found = found or read_plain(arrays, reading)
        yield found


def list_arrays(path: Path) -> list[str]:
    """A line for each array, with its shape and type."""
    with ExitStack() as stack, _refusing_damage(str(path)):
        if _is_hdf5(path):
            arrays = hdf5_arrays(stack.enter_context(h5py.File(path, "r")), str(path))
        else:
            arrays = _other_arrays(path)
        return [f"{array} and type {array.dtype}" for array in arrays.all()]


def _is_hdf5(path: Path) -> bool:
    return path.suffix.lower() in HDF5_SUFFIXES or bool(h5py.is_hdf5(path))


def _is_matlab(file: h5py.File) -> bool:
    """Its axes are in an order of the user's, even under one of PDEBench's names."""
    return any(name in file and "MATLAB_class" in file[name].attrs for name in ("tensor", "Vx"))


def _other_arrays(path: Path) -> Arrays:
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return npy_arrays(path)
    if suffix == ".npz":
        return npz_arrays(path)
    if suffix == ".mat":
        from orthosolver.data.readers.matlab import matlab_arrays  # SciPy is slow to import

        return matlab_arrays(path)
    if suffix in NETCDF_SUFFIXES:
        raise OrthoSolverError(
            f"{path}: not a NetCDF-4 file; if it is NetCDF-3, convert it with `nccopy -k nc4`, or "
            "save it from xarray with engine='netcdf4'"
        )
    raise OrthoSolverError(
        f"{path}: not HDF5, NetCDF-4, .npy, .npz or .mat. A pickle, such as a .pkl or .pt file, is "
        "never opened, since it can run code; save its arrays with numpy.savez"
    )


@contextmanager
def _refusing_damage(place: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, KeyError) as error:  # h5py raises each for damaged metadata
        raise OrthoSolverError(f"{place}: not a whole HDF5 file ({error})") from None
