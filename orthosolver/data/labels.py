"""The labels that a model keeps of its training data, and a source that has only those."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from orthosolver.config.schema import SPACE
from orthosolver.data.io import Trajectories
from orthosolver.data.io.arrays import load, text
from orthosolver.data.metadata.dataset import Label, Maps, Metadata
from orthosolver.data.metadata.layout import Form


def kept_labels(file: Trajectories) -> tuple[tuple[Label, ...], tuple[np.ndarray, ...]]:
    """Those of the grid and the channels, and the grid mapping. Any other is of some run."""
    lasting = {n for form in file.forms for n in form.without("sample", "time").dimensions}
    labels, arrays, every = [], [], file.grid_labels
    for name, each in every.variables.items():
        is_mapping = "grid_mapping_name" in each.attrs
        if not (is_mapping or (name in every.coords and each.dims and set(each.dims) <= lasting)):
            continue
        values = np.zeros((), np.int64) if is_mapping else load(every[name])
        label = Label(
            str(name), () if is_mapping else tuple(map(str, each.dims)), _plain(each.attrs)
        )
        if values.dtype.kind in "fiu":
            labels.append(label)
            is_single = values.dtype.kind == "f" and values.itemsize == 4
            arrays.append(
                values.astype("<f4" if is_single else "<f8" if values.dtype.kind == "f" else "<i8")
            )
        elif values.ndim == 1:
            labels.append(replace(label, texts=tuple(map(text, values))))
    return tuple(labels), tuple(arrays)


def model_labels(data: Metadata, maps: Maps) -> xr.Dataset:
    """The inverse of `kept_labels`. The earliest formats have only each axis's start and
    spacing."""
    numbers = iter(maps.labels)
    variables = {
        each.name: xr.Variable(
            each.dimensions, np.array(each.texts) if each.texts else next(numbers), each.attributes
        )
        for each in data.labels
    }
    for axis, points in zip(data.axes, data.grid, strict=False):
        if axis.first is not None and axis.name not in variables:
            units = {"units": axis.units} if axis.units else {}
            variables[axis.name] = xr.Variable(axis.name, axis.values(points), units)
    return xr.Dataset(coords=variables)


def model_forms(data: Metadata, *, by_channel: bool = False) -> list[Form]:
    """Of one frame of each variable, on the model's grid. A variable with channels that the model
    lacks is one for each that it has."""
    names = [axis.name for axis in data.axes] or data.roles
    units = dict(zip(data.channels, data.units, strict=False))
    known = [form.without("sample", "time") for form in data.forms]
    if by_channel or sorted(c for form in known for c in form.channels) != sorted(data.channels):
        space, shape = data.layout.space, data.batch_layout.shape[2:-1]
        known = [Form(space, shape, name=c, dimensions=space, channels=(c,)) for c in data.channels]
    forms = []
    for form in known:
        form = form.after(*(axis for axis in data.roles if axis not in form.axes))
        along = {role: (names[n], data.grid[n]) for n, role in enumerate(data.roles)}
        own = [
            along[a] if a in SPACE else pair
            for a, *pair in zip(form.axes, form.dimensions, form.shape, strict=True)
        ]
        dimensions, shape = zip(*own, strict=True)
        attributes = {
            k: v for k, v in form.attributes.items() if k not in ("units", "cell_measures")
        }
        attributes |= {"units": found} if (found := units.get(form.channels[0])) else {}
        forms.append(
            replace(
                form,
                dimensions=dimensions,
                shape=shape,
                attributes=attributes,
                name=form.name if by_channel else form.name.rpartition("/")[2],
            )
        )
    return forms


def blank_source(data: Metadata, labels: xr.Dataset, leading: xr.DataArray) -> xr.Dataset:
    """Frames of zeros with the model's labels, along the dimensions and labels of `leading`. They
    take no memory."""
    variables = {
        form.name: (
            (*leading.dims, *form.dimensions),
            np.broadcast_to(np.float32(0), (*leading.shape, *form.shape)),
            form.attributes,
        )
        for form in model_forms(data, by_channel=True)
    }
    return xr.Dataset(variables, labels.coords).assign_coords(leading.coords)


def _plain(attributes: Mapping[Any, Any]) -> dict[str, Any]:
    """Those that JSON can hold, and that refer to nothing else."""
    values = {str(key): np.asarray(each) for key, each in attributes.items() if key != "bounds"}
    return {
        key: each.tolist() if each.ndim == 0 else tuple(each.ravel().tolist())
        for key, each in values.items()
        if each.dtype.kind == "U" or (each.dtype.kind in "fiu" and np.isfinite(each).all())
    }
