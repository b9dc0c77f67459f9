"""The arrays of .npy and .npz files. Arrays of Python objects are pickles, and are never loaded."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np
import xarray as xr
from numpy.lib import format as npy

from orthosolver.data.io.arrays import ONLY_NAME, Arrays, Where, contiguous_grain, lazy, read_whole
from orthosolver.utils.errors import OrthoSolverError


def npy_arrays(path: Path) -> Arrays:
    with _refusing(path, "a whole .npy file of numbers"):
        mapped = npy.open_memmap(path, mode="r")
    shape, in_c_order = mapped.shape, mapped.flags.c_contiguous

    def load(where: Where) -> np.ndarray:
        # Mapped anew each time, since every page that a lasting map touched would stay resident.
        return np.array(npy.open_memmap(path, mode="r")[where])

    grain = contiguous_grain(shape) if in_c_order else contiguous_grain(shape[::-1])[::-1]
    array = lazy(ONLY_NAME, shape, mapped.dtype, load, source=str(path), grain=grain)
    return Arrays.of(str(path), [array])


def npz_arrays(path: Path) -> Arrays:
    with _refusing(path, "a whole .npz file"), zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        if not members:
            raise ValueError("it has no array")
        return Arrays.of(str(path), [_member(path, archive, name) for name in members])


def _member(path: Path, archive: zipfile.ZipFile, member: str) -> xr.DataArray:
    with archive.open(member) as file:
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)

    def load() -> np.ndarray:
        with _refusing(path, "a whole .npz file"), np.load(path, allow_pickle=False) as arrays:
            return np.asarray(arrays[member])

    return read_whole(str(path), member.removesuffix(".npy"), shape, dtype, load)


@contextmanager
def _refusing(path: Path, expected: str) -> Iterator[None]:
    try:
        yield
    except (
        ValueError,
        EOFError,
        OverflowError,
        RuntimeError,  # zipfile's, for a password or an unknown compression
        SyntaxError,
        TokenError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise OrthoSolverError(
            f"{path}: not {expected} ({error}). A pickle is never opened, since it can run code"
        ) from None
