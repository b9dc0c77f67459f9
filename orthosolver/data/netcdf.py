"""Write predictions as HDF5 with dimension scales, which NetCDF-4 readers such as xarray open."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import xarray as xr
from jaxtyping import Float

from orthosolver.data.io.arrays import load
from orthosolver.data.io.cf import PREDICTED
from orthosolver.data.io.writers import new_hdf5
from orthosolver.data.predicted import Outline, Output, indices, referring_to

FORMAT_VERSION = 2


class NetcdfWriter:
    """`batch` is the number of samples that are written at a time."""

    def __init__(
        self, file: h5py.File, outline: Outline, dtype: type[np.floating], batch: int
    ) -> None:
        self._file, self._outline = file, outline
        labels = outline.labels
        for name in map(str, labels.dims):
            if name not in labels.variables:  # as the corners of a cell
                own = indices(name, range(labels.sizes[name]))
                labels = labels.assign_coords({name: (name, own.values, own.attributes)})
            self._write_label(labels, name).make_scale(name)
        for name in (str(each) for each in labels.variables if each not in labels.dims):
            self._attach(self._write_label(labels, name), labels[name].dims)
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
            others = (n for n in labels.coords if n not in labels.dims)
            if listed := [str(n) for n in others if set(labels[n].dims) <= set(output.dimensions)]:
                variable.attrs["coordinates"] = " ".join(listed)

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
        shape = (1 if a == "sample" else n for a, n in zip(output.axes, output.shape, strict=True))
        part = replace(output.unfolded, shape=tuple(shape))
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
            block = part.arrange(values[start : start + size, None])
            self._variables[output.name][tuple(where)] = block

    def _write_label(self, labels: xr.Dataset, name: str) -> h5py.Dataset:
        values = load(labels[name])
        is_text = values.dtype.kind in "UOT"
        self._file[name] = values.astype(str).astype(h5py.string_dtype()) if is_text else values
        attributes = referring_to(labels, labels[name].attrs)
        self._file[name].attrs.update(
            {
                k: v
                for k, v in attributes.items()
                if np.asarray(v).dtype.kind in "fiu" or isinstance(v, str)
            }
        )
        return self._file[name]

    def _attach(self, variable: h5py.Dataset, dimensions: Sequence[Hashable]) -> None:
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
