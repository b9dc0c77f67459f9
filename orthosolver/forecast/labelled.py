"""`rollout` for xarray's objects, which are held against the model as a file is."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
import xarray as xr

from orthosolver.config.schema import SPACE, Reading
from orthosolver.data.matching import match, reading_for
from orthosolver.data.predicted import Outline, outline_of
from orthosolver.data.readers.complex_fields import DIMENSION as COMPLEX
from orthosolver.data.readers.groups import read_arrays
from orthosolver.data.readers.plain import AmbiguousError
from orthosolver.data.readers.query import Query
from orthosolver.data.readers.xarrays import xarray_arrays
from orthosolver.description.coordinate import INDEX_NAME
from orthosolver.forecast.arguments import Inputs
from orthosolver.forecast.continuation import Continuation
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import warn

PLACE = "history"


@torch.no_grad()
def rollout(
    model: Forecaster,
    history: xr.DataArray | xr.Dataset,
    steps: int,
    inputs: Inputs | None,
    every: int,
    interval: float | None,
) -> list[xr.DataArray] | list[xr.Dataset]:
    """The frames, and the ends of any `interval`, with the dimensions of `history` in its order.
    An input may be a variable of it, a DataArray in `inputs`, or a plain value there."""
    name = str(history.name or "u") if isinstance(history, xr.DataArray) else None
    dataset = history.to_dataset(name=name) if isinstance(history, xr.DataArray) else history
    labelled: dict[str, Any] = {
        k: v for k, v in (inputs or {}).items() if isinstance(v, xr.DataArray)
    }
    plain = {key: values for key, values in (inputs or {}).items() if key not in labelled}
    if labelled:  # a forcing's later times pad the fields with NaN
        dataset = xr.merge(
            [dataset.drop_vars(labelled, errors="ignore"), labelled],
            join="outer",
            compat="override",
        )
    data = model.blueprint.data
    data = replace(data, inputs=tuple(each for each in data.inputs if each.name not in plain))
    arrays, query = xarray_arrays(dataset, PLACE), Query.of(*reading_for(data, Reading()))
    try:
        source = read_arrays(arrays, query)
    except AmbiguousError as error:
        axes: Any = ("sample", "time", *SPACE[: len(data.grid)], "channel")
        if name is None or dataset[name].ndim != len(axes):
            raise OrthoSolverError(
                f"{PLACE}: {error.candidates[0]}; rename its dimensions to sample, time, x, y, z "
                "or channel, or to those that the model was trained on"
            ) from None
        source = read_arrays(arrays, replace(query, axes=axes, variables=(name,)))
    for remark in source.remarks:
        warn(remark)
    matched = match(data, source, PLACE)
    continuation = Continuation(model, data, matched, PLACE, steps, None)
    frames = torch.stack([*continuation.frames(slice(None), plain, every, interval)], dim=1)
    continuation.warn_of_runaways()
    times = [each[every - 1 :: every] for each in continuation.times]
    outline = outline_of(data, matched, times, as_source=True)
    results = [
        _dataset(
            outline, matched.as_source_has_it(matched.in_source_units(each.numpy()), 2), dataset
        )
        for each in frames.cpu().split(len(data.channels), dim=-1)
    ]
    if isinstance(history, xr.Dataset):
        return results
    return [each[outline.fields[0].name].rename(history.name) for each in results]


def _dataset(outline: Outline, frames: np.ndarray, source: xr.Dataset) -> xr.Dataset:
    variables = {
        each.name: (each.dimensions, each.arrange(frames, each.lengths("sample")), each.attributes)
        for each in outline.fields
    }
    time = outline.fields[0].dimensions[outline.fields[0].axes.index("time")]
    listed = [outline.valid_time] if outline.valid_time else []
    listed += [((name,), own) for name, own in outline.dimensions.items()]
    coordinates = {
        own.name: _typed_as_in(
            source,
            xr.Variable(dimensions, own.values, dict(own.attributes)),
            is_time=time in dimensions,
        )
        for dimensions, own in listed
        if own.attributes.get("long_name") != INDEX_NAME.format(own.name) or own.name == time
    }
    result = xr.Dataset(variables, coordinates)
    if COMPLEX in result.dims and COMPLEX not in source.dims:
        result = result.map(_joined, keep_attrs=True).drop_vars(COMPLEX, errors="ignore")
    return result


def _typed_as_in(source: xr.Dataset, values: xr.Variable, *, is_time: bool) -> xr.Variable:
    """Times become dates or durations again, if the source's are."""
    own = (each for each in source.coords.values() if not isinstance(each.values.flat[0], str))
    kinds = {each.dtype.kind for each in own} if is_time else set()
    if kinds & {"M", "O"}:
        return xr.coders.CFDatetimeCoder(use_cftime="O" in kinds or None).decode(values).load()
    return xr.coders.CFTimedeltaCoder("ns").decode(values).load() if "m" in kinds else values


def _joined(parts: xr.DataArray) -> xr.DataArray:
    if COMPLEX not in parts.dims:
        return parts
    real, imaginary = (parts.isel({COMPLEX: part}, drop=True) for part in (0, 1))
    return real + 1j * imaginary
