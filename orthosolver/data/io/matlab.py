"""The arrays of a MATLAB file from before -v7.3, which is MATLAB's and SciPy's default."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import xarray as xr
from scipy.io import loadmat, whosmat

from orthosolver.data.io.arrays import Arrays, read_whole
from orthosolver.utils.errors import OrthoSolverError

_TYPES = {"double": "float64", "single": "float32", "logical": "bool", "char": "str"}
_TYPES |= {f"{u}int{bits}": f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)}


def matlab_arrays(path: Path) -> Arrays:
    with _refusing(path):
        listed = whosmat(str(path))
    return Arrays.of(str(path), [_variable(path, *entry) for entry in listed])


def _variable(path: Path, name: str, shape: tuple[int, ...], kind: str) -> xr.DataArray:
    # The listing does not tell complex from real, so the type is that of each part.
    dtype = np.dtype(_TYPES.get(kind, "object"))

    def load() -> np.ndarray:
        with _refusing(path):
            values = np.asarray(loadmat(str(path), variable_names=[name])[name])
        # MATLAB stores whole doubles in the smallest type that holds them.
        return values.astype(dtype) if values.dtype.kind in "iu" else values

    return read_whole(str(path), name, shape, dtype, load, from_matlab=True)


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # SciPy has no one type for a damaged file
        raise OrthoSolverError(f"{path}: not a whole MATLAB file ({error})") from None
