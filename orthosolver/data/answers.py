"""A result as the kind of object that the caller gave."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Float

from orthosolver.data.io.arrays import PARTS, is_named
from orthosolver.data.io.dates import as_given, as_numbers
from orthosolver.data.io.memory import Source, as_dataset, is_array, is_labelled, restacked
from orthosolver.data.io.tables import Table, is_table
from orthosolver.data.metadata.layout import Layout
from orthosolver.data.predicted import VALID_TIME, Outline, is_stand_in

MODE = "mode"


def answer(
    source: Source, outline: Outline, values: Float[np.ndarray, "sample time *space channel"]
) -> Any:
    """A file's is a Dataset, and so is a table's if it has modes in place of time."""
    fields = outline.fields
    if is_array(source):
        return fields[0].arrange(values)
    if _is_plain_mapping(source):
        return {each.name: each.arrange(values) for each in fields}
    variables = {e.name: (e.dimensions, e.unfolded.arrange(values), e.attributes) for e in fields}
    time = _time_of(outline)
    result = with_parts_joined(
        as_dataset_like(source, outline.labels.assign(variables), time), fields
    )
    if is_table(source) and time not in (MODE, ""):
        return Table.of(source, "", [each.name for each in fields][1:]).answer(result, time)
    if not isinstance(source, xr.DataArray | xr.Dataset):
        return (
            {each.name: result[each.name] for each in fields}
            if isinstance(source, Mapping)
            else result
        )
    if isinstance(source, xr.Dataset):
        return restacked(result, source, time)
    array = restacked(result, source, time)[fields[0].name].rename(source.name)
    unnamed = zip(array.dims, source.dims, strict=True) if array.ndim == source.ndim else ()
    return array.rename({own: name for own, name in unnamed if not is_named(name) and own != MODE})


def series_like(
    source: Source, outline: Outline, latent: Float[np.ndarray, "sample time K"]
) -> Any:
    """Along the source's runs and times, and then the modes."""
    field, time = outline.fields[0], _time_of(outline)
    samples = [
        name for name, axis in zip(field.dimensions, field.axes, strict=True) if axis == "sample"
    ]
    layout = Layout(
        (*["sample"] * len(samples), "time", "channel"),
        (*field.lengths("sample"), *latent.shape[1:]),
    )
    if is_array(source) or _is_plain_mapping(source):
        return layout.restored(latent)
    labels = outline.labels.drop_dims(set(outline.labels.dims) - {*samples, time})
    labels = labels.drop_vars(labels.data_vars).assign_coords(
        {MODE: np.arange(1, latent.shape[-1] + 1)}
    )
    result = as_dataset_like(
        source, labels.assign(values=((*samples, time, MODE), layout.restored(latent))), time
    )
    if isinstance(source, xr.DataArray | xr.Dataset):
        result = restacked(result, source, time) if samples else result
    array = result["values"].transpose(..., MODE).rename(None)
    return array.to_series().unstack(MODE) if is_table(source) else array


def as_dataset_like(source: Source, result: xr.Dataset, time: str) -> xr.Dataset:
    """With indexes, and with times of the source's own type."""
    stand_ins = [n for n, each in result.coords.items() if n != time and is_stand_in(n, each.attrs)]
    result = result.drop_vars(stand_ins).compute()
    labelled = (
        [source]
        if is_labelled(source)
        else filter(is_labelled, source.values())
        if isinstance(source, Mapping)
        else None
    )
    if labelled is None:
        with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
            return xr.decode_cf(_indexed(result, result.variables), decode_timedelta=False)
    given = as_dataset(next(iter(labelled)), "")
    dated = [
        e
        for n, e in given.coords.variables.items()
        if " since " in as_numbers(e, str(n), "").attrs.get("units", "")
    ]
    variables = dict(result.variables)
    for name, each in result.variables.items():
        like = given.variables.get(
            name, next(iter(dated), None) if name in (time, VALID_TIME) else None
        )
        if like is not None and "units" in each.attrs:
            variables[name] = as_given(each.to_base_variable(), like, str(name))
    return _indexed(result, variables).set_coords(
        [name for name in given.coords if name in variables]
    )


def with_parts_joined(result: xr.Dataset, fields: Any) -> xr.Dataset:
    """Complex again, for each of the `fields` that was."""
    joined = {
        each.name: (
            parts.isel({PARTS: 0}, drop=True) + 1j * parts.isel({PARTS: 1}, drop=True)
        ).assign_attrs(parts.attrs)
        for each in fields
        if each.is_complex
        for parts in [result[each.name]]
    }
    return result.assign(joined).drop_vars(PARTS, errors="ignore") if joined else result


def _indexed(result: xr.Dataset, variables: Mapping[Any, xr.Variable]) -> xr.Dataset:
    fields, coordinates = (
        {name: variables[name] for name in own} for own in (result.data_vars, result.coords)
    )
    return xr.Dataset(fields, coordinates)


def _is_plain_mapping(source: Source) -> bool:
    return (
        isinstance(source, Mapping)
        and not is_labelled(source)
        and not any(map(is_labelled, source.values()))
    )


def _time_of(outline: Outline) -> str:
    field = outline.fields[0]
    return field.dimensions[field.axes.index("time")] if "time" in field.axes else ""
