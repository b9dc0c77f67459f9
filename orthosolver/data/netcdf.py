"""Write predictions as HDF5 with dimension scales, which NetCDF-4 readers such as xarray open."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from jaxtyping import Float

from orthosolver.data.writers import new_hdf5
from orthosolver.description.dataset import Description

FORMAT_VERSION = 1


class NetcdfWriter:
    """A variable (sample, time, *space) for each channel, and one for each input."""

    def __init__(
        self, file: h5py.File, data: Description, coordinates: Mapping[str, range]
    ) -> None:
        self._file = file
        for name, values in coordinates.items():
            file[name] = np.arange(values.start, values.stop, values.step)
            file[name].make_scale(name)
            file[name].attrs["long_name"] = f"index along {name} in the input file"
        sample, _, *space = axes = list(coordinates)
        self._channels = [self._variable(re.sub(r"\W", "_", name), axes) for name in data.channels]
        self._inputs = [
            self._variable(each.name, [sample] if each.is_parameter else [sample, *space])
            for each in data.inputs
        ]

    def write_frame(
        self, first: int, step: int, values: Float[np.ndarray, "sample *space channel"]
    ) -> None:
        for column, variable in enumerate(self._channels):
            variable[first : first + len(values), step] = values[..., column]

    def write_inputs(self, first: int, values: Float[np.ndarray, "sample *space input"]) -> None:
        for column, variable in enumerate(self._inputs):
            field = values[..., column]
            if variable.ndim == 1:  # a parameter is alike at every point
                field = field.reshape(len(field), -1)[:, 0]
            variable[first : first + len(values)] = field

    def _variable(self, name: str, axes: Sequence[str]) -> h5py.Dataset:
        while name in self._file:  # as for a field that is itself named x
            name += "_"
        scales = [self._file[axis] for axis in axes]
        variable = self._file.create_dataset(name, tuple(map(len, scales)), np.float32)
        for dimension, scale in zip(variable.dims, scales, strict=True):
            dimension.attach_scale(scale)
        return variable


@contextmanager
def netcdf_writer(
    path: Path, data: Description, count: int, times: range, points: Mapping[str, range]
) -> Iterator[NetcdfWriter]:
    # With the order of creation kept, the channels read back in the model's order.
    with new_hdf5(path, track_order=True) as file:
        file.attrs.update(source="predicted by OrthoSolver", format_version=FORMAT_VERSION)
        yield NetcdfWriter(file, data, {"sample": range(count), "time": times, **points})
