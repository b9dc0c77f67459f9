"""Read simulations from files, a trajectory at a time.

A format (`hdf5`, `netcdf3`, `zarr_stores`, `numpy_files`, `matlab`) lists a file's arrays. A layout
(`pdebench`, `well`, `plain`) says what their axes mean, and `gathering` makes trajectories of them.
`folders` and `groups` find several parts, and `joining` makes them one set of trajectories.
"""

from orthosolver.data.readers.folders import open_trajectories
from orthosolver.data.readers.recognize import read_stream
from orthosolver.data.readers.trajectories import Layout, Piece, Trajectories, Trajectory

__all__ = ["Layout", "Piece", "Trajectories", "Trajectory", "open_trajectories", "read_stream"]
