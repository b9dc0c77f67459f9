"""Sensors' records as callers keep them: an array, an xarray object, a table, or a file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr
from jaxtyping import Float, Int
from torch import Tensor

from orthosolver.api.coefficients import as_batch, on_models_labels
from orthosolver.api.sensors import axis_names, coordinate_names, places_of
from orthosolver.data.channel_matching import conversion_for
from orthosolver.data.io.dates import as_numbers
from orthosolver.data.io.memory import is_labelled, is_path, place_of
from orthosolver.data.io.probe_tables import SENSOR, TIME, places_in, readings_in
from orthosolver.data.labels import model_forms
from orthosolver.data.metadata import calendars
from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.climatology import phase_steps
from orthosolver.data.metadata.clock import USABLE_WITHIN, phases_of
from orthosolver.data.metadata.dataset import CYCLES, Metadata
from orthosolver.data.metadata.units import factor
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.inputs import as_tensor
from orthosolver.utils.errors import OrthoSolverError

MOST_SKIPPED = 10**6  # frames without a reading, in all


@dataclass(frozen=True)
class Record:
    values: Float[Tensor, "time sensor channel"]  # in the model's units
    places: Float[np.ndarray, "*time sensor axis"]
    frames: Int[np.ndarray, " time"]  # of the model's, since the first reading
    scales: Float[np.ndarray, " channel"]  # from the record's units to the model's
    answer: Callable[[Tensor], Any]  # for (time, *space, channel)
    name_of: Callable[[int, int | None], str]  # a time and any sensor, in messages
    times: Coordinate | None = None

    def cycles(self, data: Metadata) -> dict[str, Float[np.ndarray, " frame"]]:
        """The time of year and of day at each frame, if the record has dates."""
        if (
            self.times is None
            or data.clock is None
            or (phases := phases_of(self.times, data.clock)) is None
        ):
            return {}
        every = phases[0] + np.outer(np.arange(self.frames[-1] + 1), phase_steps(data.clock))
        every[self.frames] = phases
        return dict(zip(CYCLES, every.T % 1, strict=True))


def record_of(model: Surrogate, readings: Any, at: Any) -> Record:
    data, place = model.config.data, place_of(readings, "readings")
    if is_path(readings) or is_labelled(readings):
        source = Path(readings).expanduser() if is_path(readings) else readings
        record = _labelled(
            model, readings_in(source, data.channels, axis_names(data), place), at, place
        )
    else:
        values = as_tensor(readings).detach()
        values = values[..., None] if values.ndim == 2 and len(data.channels) == 1 else values
        if values.ndim != 3 or values.shape[2] != len(data.channels) or 0 in values.shape:
            raise OrthoSolverError(
                f"readings has shape {tuple(values.shape)}; this model takes (time, sensor, "
                f"{len(data.channels)}), with NaN for a channel that a sensor does not read"
            )
        if at is None:
            raise OrthoSolverError("at is needed, with the place of each sensor")
        record = Record(
            values,
            places_of(model, places_in(at, None) if is_path(at) else at),
            np.arange(len(values)),
            np.ones(len(data.channels)),
            lambda frames: as_batch(frames, data),
            lambda time, sensor: f"frame {time}" + f", sensor {sensor}" * (sensor is not None),
        )
    if record.places.shape[:-1] not in (record.values.shape[:2], record.values.shape[1:2]):
        raise OrthoSolverError(
            f"{place}: has {record.values.shape[1]:,} sensors at {len(record.values):,} times, but "
            f"at has {record.places.shape[:-1]}; give a place for each sensor, or for each at "
            "each time"
        )
    return record


def frames_between(times: Coordinate, data: Metadata, place: object) -> Int[np.ndarray, " time"]:
    """The model's steps from the first of the `times` to each. Times that only count are frames."""
    values, clock = np.asarray(times.values, np.float64), data.clock
    if clock is not None and clock.is_monthly and calendars.calendar_of(times):
        steps = calendars.months_of(times).number / clock.step
    elif clock is None or times.measured is None:
        is_counted = np.asarray(times.values).dtype.kind in "iu" and not times.units
        steps = values / (1 if is_counted or len(values) < 2 else np.diff(values).min())
    elif scale := factor(calendars.step_units(times), clock.units):
        steps = values * scale / clock.step
    else:
        raise OrthoSolverError(
            f"{place}: its times are in {times.units}, and the model's step is {clock}"
        )
    steps = steps - steps[0]
    frames: np.ndarray = np.round(steps).astype(int)
    if (
        is_off := (np.abs(steps - frames) > USABLE_WITHIN) | (np.diff(frames, prepend=-1) < 1)
    ).any():
        raise OrthoSolverError(
            f"{place}: its time number {is_off.argmax()} is {steps[is_off][0]:.3g} steps after its "
            f"first, where the model's step is {clock or 'a frame'}; round the times to those steps"
        )
    if frames[-1] > len(frames) + MOST_SKIPPED:
        raise OrthoSolverError(f"{place}: its times span {frames[-1]:,} steps; check their units")
    return frames


def _labelled(model: Surrogate, dataset: xr.Dataset, at: Any, place: str) -> Record:
    data = model.config.data
    values = np.full((dataset.sizes[TIME], dataset.sizes[SENSOR], len(data.channels)), np.nan)
    scales, places = np.ones(len(data.channels)), coordinate_names(data, dataset.variables)
    found = _by_channel(dataset.drop_vars(filter(None, places)), data, place)
    for number, array in found.items():
        wanted = data.units[number] if data.units else ""
        own = str(array.attrs.get("units", ""))
        scales[number], offset = conversion_for(data.channels[number], own, wanted, place)
        values[..., number] = array.transpose(TIME, SENSOR).values * scales[number] + offset
    if is_path(at) or isinstance(at, pd.DataFrame):
        at = places_in(at, dataset[SENSOR].values)
    if at is None and None not in places:
        columns = xr.broadcast(*(dataset[name] for name in places), dataset[SENSOR])[:-1]
        at = {str(each.name): each.transpose(..., SENSOR).values for each in columns}
    if at is None:
        wanted = ", ".join(axis_names(data))
        raise OrthoSolverError(
            f"{place}: does not say where its sensors are; add {wanted}, or give `at`"
        )
    numbers = as_numbers(dataset[TIME].variable.to_base_variable(), TIME, place)
    times = Coordinate(TIME, numbers.values, numbers.attrs)
    leading, labels = dataset[TIME].reset_coords(drop=True), dataset[SENSOR].values

    def name_of(time: int, sensor: int | None) -> str:
        when = (
            calendars.date_text(times, time)
            if calendars.calendar_of(times)
            else f"time {numbers.values[time]:g}"
        )
        return when if sensor is None else f"{when}, sensor {labels[sensor]}"

    return Record(
        torch.from_numpy(values),
        places_of(model, at),
        frames_between(times, data, place),
        scales,
        lambda frames: on_models_labels(model, frames, leading, as_table=False),
        name_of,
        times,
    )


def _by_channel(dataset: xr.Dataset, data: Metadata, place: str) -> dict[int, xr.DataArray]:
    """By the number of each channel that it has. It need not have all."""
    numbers = {name: n for each in (data.aliases, data.channels) for n, name in enumerate(each)}
    whole = {form.name: form.channels for form in model_forms(data)}
    arrays = {str(n): e for n, e in dataset.data_vars.items() if {TIME, SENSOR} <= set(e.dims)}
    found: dict[int, xr.DataArray] = {}
    for name, array in arrays.items():
        is_alone = len(arrays) == 1 and name not in numbers
        others = [each for each in array.dims if each not in (TIME, SENSOR)]
        parts = array.stack({"parts": others}).T if others else [array]
        names = data.channels if is_alone else whole.get(name, (name,))
        if others and set(labels := [*map(str, array[others[0]].values)]) <= set(numbers):
            names = tuple(labels)
        if len(names) == len(parts) and set(names) <= set(numbers):
            found |= {numbers[n]: part for n, part in zip(names, parts, strict=True)}
    if not found:
        raise OrthoSolverError(
            f"{place}: has {', '.join(arrays) or 'no readings'}; name them for the model's "
            f"channels, {', '.join(data.channels)}"
        )
    return found
