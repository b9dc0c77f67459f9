"""Tell our own forecasts from data, so that none is trained on or scored against."""

from itertools import islice
from pathlib import Path

import h5py

from orthosolver.data.readers import cf
from orthosolver.data.readers.arrays import attribute, text
from orthosolver.data.readers.recognize import TABLE_SUFFIXES, open_arrays
from orthosolver.data.readers.trajectories import Trajectories
from orthosolver.support.errors import OrthoSolverError

MOST_LOOKED_AT = 32  # members of an HDF5 file, which may have a group for each of many runs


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
