"""Latent coordinates and sensors' readings as callers give them, and answers in kind."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
import xarray as xr
from torch import Tensor

from orthosolver.api.arguments import Coefficients, graph_for, opened, standard_inputs, with_ends
from orthosolver.api.labelled import Labelled
from orthosolver.config.schema import Reading
from orthosolver.data.answers import MODE, with_parts_joined
from orthosolver.data.channel_matching import in_units_of, match_channels
from orthosolver.data.io.dimensions import known_roles
from orthosolver.data.io.memory import Source, as_dataset, is_labelled, open_source
from orthosolver.data.io.probe_tables import SENSOR
from orthosolver.data.labels import blank_source, model_forms
from orthosolver.data.matching import open_for
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.metadata.layout import Layout
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.compact import CompactSurrogate
from orthosolver.surrogate.eigenmodes import COEFFICIENTS, Eigenmodes, eigenmodes
from orthosolver.surrogate.inputs import Inputs, as_tensor
from orthosolver.utils.errors import OrthoSolverError

Answer: TypeAlias = Callable[[Tensor], Any]  # for frames (*leading, *space, channel)


def decode(model: CompactSurrogate, coefficients: Any) -> Any:
    data = model.config.data
    with graph_for(_to_follow(coefficients)):
        if is_labelled(coefficients):
            array = _by_mode(coefficients)
            frames = model.decode(array.values)
            return on_models_labels(
                model, frames, array.sum(MODE), as_table=not hasattr(coefficients, "coords")
            )
        frames = model.decode(as_tensor(coefficients).as_subclass(Tensor))
        return (
            _as_trained(frames, data)
            if isinstance(coefficients, Coefficients)
            else as_batch(frames, data)
        )


def evolve(model: CompactSurrogate, coefficients: Any, steps: int, inputs: Inputs) -> Any:
    if is_labelled(coefficients):
        array = _evolve_labelled(model, _by_mode(coefficients), steps, inputs)
        return array if hasattr(coefficients, "coords") else array.to_series().unstack(MODE)
    with graph_for(_to_follow(coefficients), inputs):
        latent = as_tensor(coefficients).as_subclass(Tensor)
        runs, layout = latent.shape[:-2], model.config.data.batch_layout
        fields = replace(layout, shape=(runs.numel(), *layout.shape[1:]))
        latent = latent.reshape(runs.numel(), *latent.shape[-2:]) if latent.ndim > 1 else latent
        later = model.evolve(latent, steps, standard_inputs(model, inputs, fields, steps))
    later = later.reshape(*runs, *later.shape[1:])
    return later.as_subclass(Coefficients) if isinstance(coefficients, Coefficients) else later


@torch.no_grad()
def eigenmodes_of(
    model: CompactSurrogate, frames: Source, reading: Mapping[str, Any]
) -> Eigenmodes:
    if frames is not None:
        with opened(model, frames, "frames", None, reading, needs_inputs=False) as door:
            runs = door.by_run(partial(model.projected, count=COEFFICIENTS))
        shortest = min(map(len, runs))
        series = torch.stack([each[:shortest] for each in runs])[:, :: door.frame_stride]
        return eigenmodes(model, series.cpu().numpy())
    if varied := [
        each.name for each in model.config.data.constant_inputs if each.std and each.is_parameter
    ]:
        raise OrthoSolverError(
            f"eigenmodes: {varied[0]} differs between the training runs, and so may their "
            "frequencies; give the frames of one run"
        )
    if model.maps.series is None:
        raise OrthoSolverError("eigenmodes: this model's file has no training runs; give frames")
    return eigenmodes(model, model.maps.series)


def readings_of(model: Surrogate, values: Any, count: int) -> tuple[Tensor, Answer]:
    """What `count` sensors read, as (..., sensor, channel) in the model's units."""
    if is_labelled(values):
        return _labelled_readings(model, values, count)
    data, tensor = model.config.data, as_tensor(values)
    is_usual = tensor.shape[-2:] == (count, len(data.channels))
    trained = replace(data.layout, is_complex=False, flattened=None)
    at = trained.axes.index(trained.space[0])
    axes = (*trained.axes[:at], "x", *(a for a in trained.axes[at:] if a not in trained.space))
    along = Layout(axes, (0,) * len(axes))
    for option in (
        along,
        along.without("sample"),
        along.after("sample"),
        along.without("sample", "time"),
    ):
        own = option.of_shape(tensor.shape)
        if not own or (own.size("x"), own.size("channel")) != (count, len(data.channels)):
            continue
        if is_usual and own.axes[-2:] != ("x", "channel") and len(data.channels) > 1:
            raise OrthoSolverError(
                f"values has shape {tuple(tensor.shape)}, which does not tell the sensors from the "
                f"channels; give a DataArray with a dimension `{SENSOR}`"
            )
        if not is_usual:
            leading = (*own.lengths("sample"), *own.lengths("time"))
            return own.standard(tensor).reshape(*leading, count, -1), lambda frames: _as_trained(
                frames, data
            )
    return tensor, lambda frames: as_batch(frames, data)


def _to_follow(coefficients: Any) -> Any:
    """The coordinates of a NumPy array need no gradients, though they are a tensor."""
    return (
        None
        if isinstance(coefficients, Coefficients) and not coefficients.requires_grad
        else coefficients
    )


def as_batch(frames: Tensor, data: Metadata) -> Tensor:
    """With space in the training data's order."""
    space = data.layout.space
    first = frames.ndim - 1 - len(space)
    return frames.permute(*range(first), *(first + sorted(space).index(axis) for axis in space), -1)


def _as_trained(frames: Tensor, data: Metadata) -> Tensor:
    """In the training data's layout, for frames along runs and then time, along time, or just
    one."""
    layout, leading = data.layout, frames.shape[: -1 - len(data.grid)]
    if len(leading) - 1 != layout.axes.count("sample"):
        layout = layout.without("sample").after(*["sample"] * (len(leading) - 1))
    layout, lengths = layout if leading else layout.without("time"), iter(leading)
    shape = (
        next(lengths) if a == "sample" else n
        for a, n in zip(layout.axes, layout.shape, strict=True)
    )
    sides = zip(data.axes, data.grid, layout.grid, strict=False)
    ends = [a for a, (axis, n, own) in enumerate(sides, 2) if axis.repeats_end and own == n + 1]
    frames = frames.reshape(-1, *(leading[-1:] or [1]), *frames.shape[len(leading) :])
    return replace(layout, shape=tuple(shape)).restored(with_ends(frames, ends))


def _as_xarray(values: Any, columns: str) -> Any:
    """A table's columns stay in their order."""
    if not isinstance(values, pd.DataFrame):
        return values
    names = [str(name or "time") for name in values.index.names]
    table = values.rename_axis(index=names, columns=columns)
    return (
        xr.DataArray(table, dims=("row", columns)).unstack("row")
        if len(names) > 1
        else xr.DataArray(table)
    )


def _by_mode(coefficients: Any) -> xr.DataArray:
    """With the modes last, and in order."""
    coefficients = _as_xarray(coefficients, MODE)
    if not isinstance(coefficients, xr.DataArray) or not coefficients.ndim:
        raise OrthoSolverError(f"coefficients must be one array, with a dimension `{MODE}`")
    array = (
        coefficients
        if MODE in coefficients.dims
        else coefficients.rename({coefficients.dims[-1]: MODE})
    )
    if MODE in array.coords and array[MODE].dtype.kind in "iu":
        array, numbers = array.sortby(MODE), np.sort(array[MODE].values)
        if len(numbers) and (numbers[0] > 1 or (np.diff(numbers) != 1).any()):
            raise OrthoSolverError(
                f"coefficients has the modes {numbers.tolist()}; give the first ones, with none "
                "left out"
            )
    return array.transpose(..., MODE)


def on_models_labels(
    model: Surrogate, frames: Tensor, leading: xr.DataArray, *, as_table: bool
) -> Any:
    """On the model's own labels. One variable is a DataArray, and several are a Dataset."""
    data, forms, variables = model.config.data, model_forms(model.config.data), {}
    values = frames.cpu().numpy().reshape(-1, 1, *frames.shape[leading.ndim :])
    for form in forms:
        own = values[..., [data.channels.index(name) for name in form.channels]]
        own = form.unfolded.after("sample").restored(own).reshape(*leading.shape, *form.shape)
        variables[form.name] = ((*leading.dims, *form.dimensions), own, form.attributes)
    labels = model.labels.drop_vars(leading.coords, errors="ignore")
    result = with_parts_joined(
        xr.Dataset(variables, labels.coords).assign_coords(leading.coords), forms
    )
    trained = next(
        (form.dimensions for form in data.forms if set(leading.dims) <= set(form.dimensions)),
        (),
    )
    if set(result.dims) <= set(trained):
        result = result.transpose(*trained, missing_dims="ignore")
    only = result[forms[0].name] if len(forms) == 1 else None
    if not as_table:
        return result if only is None else only
    if only is not None and len(forms[0].dimensions) == 1:
        return only.to_series().unstack(forms[0].dimensions[0], sort=False)
    return result.reset_coords(drop=True).to_dataframe(dim_order=[*result[forms[0].name].dims])


@torch.no_grad()
def _evolve_labelled(
    model: CompactSurrogate, array: xr.DataArray, steps: int, inputs: Inputs
) -> xr.DataArray:
    """Blank frames with the same labels find the later times, and align the inputs to them."""
    data, leading = model.config.data, array.sum(MODE)
    blank, name = blank_source(data, model.labels, leading), "coefficients"
    with open_for(
        data,
        model.labels,
        blank,
        Reading(),
        name,
        given=[each.name for each in data.inputs if not each.is_cycle],
    ) as matched:
        form, door = matched.source.forms[0], Labelled(model, blank, name, inputs, matched)
        runs = Layout((*form.axes[: array.ndim - 1], "channel"), array.shape).standard(array.values)
        continuation = door.continuation(steps)
        latent = np.stack(
            [runs[segment.trajectory, segment.frames] for segment in continuation.given]
        )
        later = model.evolve(
            latent, steps, continuation.inputs(slice(None), torch.zeros(len(latent), 1, 1))
        )
        result: xr.DataArray = door.series(later, continuation.times)
    return result.drop_vars(
        [n for n in model.labels.coords if n not in array.coords], errors="ignore"
    )


def _labelled_readings(model: Surrogate, values: Any, count: int) -> tuple[Tensor, Answer]:
    """They are read as a file whose one space axis is the sensors."""
    data, as_table = model.config.data, not hasattr(values, "coords")
    dataset = as_dataset(_as_xarray(values, SENSOR), "values")
    fullest = max(dataset.data_vars.values(), key=lambda each: each.ndim)
    channels = {
        n
        for form in model_forms(data)
        for n, a in zip(form.dimensions, form.axes, strict=True)
        if a == "channel"
    }
    roles = dict(zip(fullest.dims, known_roles(fullest, data), strict=False))
    channels = {
        str(name) for name in fullest.dims if name in channels or roles.get(name) == "channel"
    }
    others = [name for name in fullest.dims if name not in channels]
    fitting = [
        n for n in others if fullest.sizes[n] == count and roles.get(n) not in ("sample", "time")
    ]
    if (
        sensor := SENSOR if SENSOR in fitting else fitting[0] if len(fitting) == 1 else None
    ) is None:
        raise OrthoSolverError(
            f"values has the dimensions {dict(fullest.sizes)}; give it one named `{SENSOR}`, with "
            f"an entry for each of the {count:,} in `at`"
        )
    leading = fullest.count([sensor, *channels])
    axes: Any = tuple(
        "x" if n == sensor else "channel" if n in channels else "sample" for n in fullest.dims
    )
    bare = dataset.drop_vars([name for name in dataset.coords if name not in channels])
    names = tuple(str(name) for name, each in bare.data_vars.items() if sensor in each.dims)
    with open_source(bare, Reading(axes=axes, variables=names), name="values") as file:
        order = match_channels(data, file, "values")
        read = np.stack([file.read(run, (slice(None),))[0][:, order] for run in range(file.count)])
        _, conversions = in_units_of(
            data, replace(file, units=tuple(file.units[n] for n in order)), "values"
        )
    scales, offsets = np.transpose(conversions)
    readings = torch.from_numpy(read * scales + offsets).reshape(*leading.shape, count, -1)

    def answer(frames: Tensor) -> Any:
        return on_models_labels(model, frames, leading, as_table=as_table)

    return readings, answer
