"""Write predictions as HDF5 with dimension scales, which NetCDF-4 readers such as xarray open."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np
from jaxtyping import Float

from orthosolver.data.predicted import Outline, Output
from orthosolver.data.readers.cf import PREDICTED
from orthosolver.data.writers import new_hdf5

FORMAT_VERSION = 2


class NetcdfWriter:
    """`batch` is the number of samples that are written at a time."""

    def __init__(
        self, file: h5py.File, outline: Outline, dtype: type[np.floating], batch: int
    ) -> None:
        self._file, self._outline = file, outline
        for name, coordinate in outline.dimensions.items():
            values = np.asarray(coordinate.values)
            file[name] = values.astype(h5py.string_dtype()) if values.dtype.kind == "U" else values
            file[name].make_scale(name)
            file[name].attrs.update(coordinate.attributes)
        self._variables = {}
        for output in (*outline.fields, *outline.inputs):
            together = {"time": 1, "sample": batch if output.axes.count("sample") == 1 else 1}
            chunks = tuple(
                min(n, together.get(a, n)) for a, n in zip(output.axes, output.shape, strict=True)
            )
            self._variables[output.name] = variable = file.create_dataset(
                output.name, output.shape, dtype, chunks=chunks, fletcher32=True, fillvalue=np.nan
            )
            variable.attrs.update(output.attributes, _FillValue=dtype(np.nan))
            self._attach(variable, output.dimensions)
        if outline.valid_time:
            dimensions, times = outline.valid_time
            file[times.name] = times.values
            file[times.name].attrs.update(times.attributes)
            self._attach(file[times.name], dimensions)
            for output in outline.fields:
                file[output.name].attrs["coordinates"] = times.name

    def write_frame(
        self, first: int, step: int, values: Float[np.ndarray, "sample *space channel"]
    ) -> None:
        for output in self._outline.fields:
            self._write(output, first, step, values)

    def write_inputs(self, first: int, values: Float[np.ndarray, "sample *space input"]) -> None:
        for output in self._outline.inputs:
            self._write(output, first, 0, values)

    def _write(self, output: Output, first: int, step: int, values: np.ndarray) -> None:
        lengths = output.lengths("sample")
        size = len(values) if len(lengths) == 1 else 1
        for start in range(0, len(values), size):
            samples = iter(np.unravel_index(first + start, lengths) if lengths else ())
            where = [
                slice(at := next(samples), at + size) if axis == "sample" else slice(None)
                for axis in output.axes
            ]
            where = [
                slice(step, step + 1) if a == "time" else w
                for a, w in zip(output.axes, where, strict=True)
            ]
            block = output.arrange(values[start : start + size, None], [size] * len(lengths))
            self._variables[output.name][tuple(where)] = block

    def _attach(self, variable: h5py.Dataset, dimensions: Sequence[str]) -> None:
        for dimension, name in zip(variable.dims, dimensions, strict=True):
            dimension.attach_scale(self._file[name])


@contextmanager
def netcdf_writer(
    path: Path, outline: Outline, dtype: type[np.floating], batch: int
) -> Iterator[NetcdfWriter]:
    # With the order of creation kept, the channels read back in the model's order.
    with new_hdf5(path, track_order=True) as file:
        file.attrs.update(source=PREDICTED, format_version=FORMAT_VERSION)
        yield NetcdfWriter(file, outline, dtype, batch)
