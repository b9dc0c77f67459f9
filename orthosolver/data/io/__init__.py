"""Read simulations and measurements, a trajectory at a time.

Every source becomes lazy xarray `arrays`: through `xarrays` for NetCDF, Zarr and a caller's
Dataset, through `tables` for pandas and CSV, and through `hdf5`, `numpy_files` and `matlab`. A
layout (`pdebench`, `well`, `plain`) says what their axes mean, and `gathering` makes trajectories
of them. `folders` and `groups` find several parts, and `joining` makes them one set of
trajectories.
"""

from orthosolver.data.io.folders import open_trajectories
from orthosolver.data.io.formats import read_stream
from orthosolver.data.io.trajectories import FileLayout, Segment, Trajectories, Trajectory

__all__ = [
    "FileLayout",
    "Segment",
    "Trajectories",
    "Trajectory",
    "open_trajectories",
    "read_stream",
]
