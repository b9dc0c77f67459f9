"""Inputs that a caller gives beside the data, aligned to its runs, times and points."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float, Int

from orthosolver.config.schema import SPACE
from orthosolver.data.io import Trajectories
from orthosolver.data.io.arrays import attribute, dimensions_of, load, shown
from orthosolver.data.io.coordinates import attached, time_coordinates
from orthosolver.data.io.dimensions import known_roles
from orthosolver.data.io.memory import as_array, as_dataset, is_array, is_labelled
from orthosolver.data.io.tables import Table
from orthosolver.data.io.trajectories import Selection
from orthosolver.data.io.xarrays import dataset_arrays
from orthosolver.data.metadata.axes import Axis, Coordinate
from orthosolver.data.metadata.calendars import calendar_of, date_text, in_units_of
from orthosolver.data.metadata.clock import USABLE_WITHIN
from orthosolver.data.metadata.dataset import named_vectors
from orthosolver.data.metadata.layout import Layout, input_axes, input_shapes, layout_of
from orthosolver.data.metadata.positions import positions_in
from orthosolver.data.metadata.units import factor
from orthosolver.utils.errors import OrthoSolverError

Kind: TypeAlias = Literal["parameters", "static", "forcing"]

ROLES: dict[Kind, tuple[str, ...]] = {
    "parameters": ("sample",),
    "static": ("sample", *SPACE),
    "forcing": ("sample", "time", *SPACE),
}


class GivenInput:
    """A labelled one is aligned by its labels, and an array by its shape. With `steps`, it is for a
    forecast, and a forcing without times may have just the frames to predict."""

    def __init__(
        self,
        name: str,
        values: Any,
        roles: Sequence[str],
        file: Trajectories,
        place: str,
        steps: int | None = None,
    ) -> None:
        self.name, self._file, self._steps = name, file, steps
        self._place = f"{place} has {name}"
        self._form = max(file.forms, key=lambda form: len(set(form.axes) - {"channel"}))
        self._times = Coordinate("time")
        array, arrays = self._opened(values)
        self.units = attribute(array, "units")
        self._is_plain = not dimensions_of(array)
        axes = self._by_shape(array, roles) if self._is_plain else self._by_labels(array, roles)
        if "time" in axes and arrays:
            (self._times,) = time_coordinates(arrays, array, axes.index("time"), 1)
        self.is_uniform, self._array, self._axes = not set(axes) & set(SPACE), array, axes
        self._points = {a: self._points_along(a) for a in file.axes if a in axes}
        self._points |= self._turned_as_the_grid()
        self._runs = {n: self._runs_along(n) for n, axis in enumerate(axes) if axis == "sample"}

    def read(
        self, run: int, frames: range = range(1), times: Coordinate | None = None
    ) -> Float[np.ndarray, "time *space"]:
        """For these `frames` of the data, which have these `times`."""
        rows = self._rows(frames, times) if "time" in self._axes else np.zeros(1, int)
        where = [slice(None)] * len(self._axes)
        for position, own in self._runs.items():
            where[position] = slice(own[run], own[run] + 1)
        if "time" in self._axes:
            where[self._axes.index("time")] = slice(rows.min(), rows.max() + 1)
        values = load(self._array, tuple(where)).astype(np.float64)
        lacking = tuple(axis for axis in self._file.axes if axis not in self._axes)
        values = Layout(self._axes, values.shape).after(*lacking).standard(values)[0, ..., 0]
        values = values[rows - rows.min()]
        for axis, points in self._points.items():
            values = values.take(points, 1 + self._file.axes.index(axis))
        return np.broadcast_to(values, (len(frames), *self._file.grid))

    def _opened(self, values: Any) -> tuple[xr.DataArray, Any]:
        arrays = None
        if is_labelled(values):
            is_xarray = hasattr(values, "coords")
            dataset = (
                as_dataset(values, self._place)
                if is_xarray
                else Table.of(values, self._place, is_data=False).dataset
            )
            names = (
                [self.name] if self.name in dataset.data_vars else [*map(str, dataset.data_vars)]
            )
            if len(names) != 1:
                raise OrthoSolverError(
                    f"{self._place} as {', '.join(names) or 'nothing'}; give one array"
                )
            arrays = dataset_arrays(dataset, self._place)
            array = arrays.numeric(names[0])
        else:
            array = as_array(
                values if is_array(values) else _padded(values), self.name, self._place
            )
        if array.dtype.kind not in "fiub" or not array.size:
            raise OrthoSolverError(
                f"{self._place} of type {array.dtype}; it must hold real numbers"
            )
        return array, arrays

    @property
    def _layout(self) -> Layout:
        """Of the data, with all its runs and frames."""
        file, layout = self._file, layout_of([form.unfolded for form in self._file.forms])
        if layout.size("sample") != file.count:
            layout = layout.without("sample").after("sample")
        sizes = {"time": file.most_frames} | (
            {"sample": file.count} if layout.axes.count("sample") == 1 else {}
        )
        return replace(
            layout,
            shape=tuple(sizes.get(a, n) for a, n in zip(layout.axes, layout.shape, strict=True)),
        )

    def _by_shape(self, array: xr.DataArray, roles: Sequence[str]) -> tuple[str, ...]:
        layout, shape = self._layout, array.shape
        if (axes := input_axes(shape, layout, roles, frames=self._steps)) is None:
            raise OrthoSolverError(
                f"{self._place} of shape {shape}; it takes "
                f"{input_shapes(layout, roles, frames=self._steps)}. Give several inputs under "
                "separate names"
            )
        return axes

    def _by_labels(self, array: xr.DataArray, roles: Sequence[str]) -> tuple[str, ...]:
        theirs = dict(zip(self._form.dimensions, self._form.axes, strict=True))
        named = zip(dimensions_of(array), known_roles(array), strict=True)
        axes = [theirs.get(name) or ("z" if role == "level" else role) for name, role in named]
        axes = [
            "channel"
            if length == 1 and axis not in (*set(roles) & {"sample", "time"}, *self._file.axes)
            else axis
            for axis, length in zip(axes, array.shape, strict=True)
        ]
        wanted = [role for role in ("time", *self._file.axes, "sample") if role in roles]
        free = [role for role in wanted if role not in axes]
        if axes.count("") == 1 and free and ("time" in free or len(free) <= 2):
            axes[axes.index("")] = free[0]
        long = [axis for axis, length in zip(axes, array.shape, strict=True) if length > 1]
        if not set(long) <= set(wanted) or any(axes.count(role) > 1 for role in ("time", *SPACE)):
            names = [name for name, axis in theirs.items() if axis in roles] or ["sample"]
            raise OrthoSolverError(
                f"{self._place}, and {shown(array)}; its dimensions must be among "
                f"{', '.join(names)}"
            )
        return tuple(axes)

    def _points_along(self, axis: str) -> Int[np.ndarray, " points"]:
        at = self._file.axes.index(axis)
        wanted, count = self._file.coordinates[at], self._file.grid[at]
        own, length = (
            attached(self._array, self._axes.index(axis), axis),
            self._array.shape[self._axes.index(axis)],
        )
        texts = (
            self._file.labels.coords.get(wanted.name)
            if wanted.name in self._file.labels.coords
            else None
        )
        if own.values is not None and own.values.dtype.kind == "U" and texts is not None:
            found = pd.Index(own.values).get_indexer(texts.values)
        elif (
            own.values is None
            or wanted.values is None
            or own.values.dtype.kind == "U"
            or not wanted.has_origin
        ):
            found = np.arange(count) if length == count else np.full(count, -1)
        else:
            values = own.values * (factor(own.units, wanted.units) or np.nan)
            period = 360 if Axis.of(axis, wanted).is_longitude else None
            found = _nearest(values, wanted.values, own.rounding + wanted.rounding, period)
        if (found < 0).any():
            raise OrthoSolverError(
                f"{self._place} at {length:,} points along {own}, which do not cover the data's "
                f"{count:,} along {wanted}"
            )
        return np.asarray(found)

    def _turned_as_the_grid(self) -> dict[str, Int[np.ndarray, " points"]]:
        """A curvilinear grid's direction shows only in the places of its points."""
        plane = [axis for axis in self._file.axes[:2] if axis in self._axes]
        own = positions_in(self._array, [str(self._array.dims[self._axes.index(a)]) for a in plane])
        if not own or not (wanted := self._file.positions):
            return {}
        for across, up in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
            x, y = self._points[plane[0]][::across], self._points[plane[1]][::up]
            if wanted.agrees_with(own.points[np.ix_(x, y)]):
                return dict(zip(plane, (x, y), strict=True))
        raise OrthoSolverError(
            f"{self._place} at other points than the data's: with {own}, and not {wanted}"
        )

    def _runs_along(self, position: int) -> Int[np.ndarray, " run"]:
        """For each run of the data, where it lies along this axis of the input."""
        layout, name, length = self._layout, self._array.dims[position], self._array.shape[position]
        lengths = layout.lengths("sample") or [1]
        names = [
            n
            for n, axis in zip(self._form.dimensions, self._form.axes, strict=True)
            if axis == "sample"
        ]
        if self._is_plain:
            is_whole = self._axes.count("sample") == len(lengths)
            which = [n for n, each in enumerate(lengths) if is_whole or each > 1][
                self._axes[:position].count("sample")
            ]
        else:
            which = (
                names.index(str(name))
                if name in names and len(names) == len(lengths)
                else len(lengths) - 1
            )
        runs = np.unravel_index(np.arange(self._file.count), lengths)[which]
        labels, own = self._file.labels.coords, attached(self._array, position, "sample").values
        # A history of one run may have its label as a scalar.
        key = names[which] if len(names) == len(lengths) else name
        if own is not None and key in labels and labels[key].size == lengths[which]:
            wanted, index = np.ravel(labels[key].values), pd.Index(own)
            found = index.get_indexer(wanted) if index.is_unique else np.full(len(wanted), -1)
            if (found < 0).any():
                raise OrthoSolverError(
                    f"{self._place} with no single entry for the run {wanted[found.argmin()]}"
                )
            return np.asarray(found[runs])
        if length not in (1, lengths[which]):
            raise OrthoSolverError(
                f"{self._place} for {length:,} runs, and the data has {lengths[which]:,}, with no "
                "labels to choose by"
            )
        return np.asarray(runs * (length > 1))

    def _rows(self, frames: range, times: Coordinate | None) -> Int[np.ndarray, " time"]:
        own, length = self._times, self._array.shape[self._axes.index("time")]
        if own.values is not None and times is not None and times.values is not None:
            return self._rows_at(times)
        is_ahead = self._steps is not None and (self._is_plain or length == self._steps)
        if not is_ahead and own.measured is not None and self._steps is not None:
            raise OrthoSolverError(
                f"{self._place} with labels for {length:,} times, and the history has none to "
                f"align them by; label the history, or give just the {self._steps:,} steps to "
                "predict"
            )
        rows = np.arange(len(frames)) if is_ahead else np.array(frames)
        if rows[-1] >= length:
            raise OrthoSolverError(
                f"{self._place} for {length:,} frames, and needs {rows[-1] + 1:,}"
            )
        return rows

    def _rows_at(self, times: Coordinate) -> Int[np.ndarray, " time"]:
        own = in_units_of(self._times, times)
        is_dated = [calendar_of(each) is not None for each in (own, times)]
        scale = 1 if all(is_dated) else None if any(is_dated) else factor(own.units, times.units)
        values = np.asarray(own.values) * (scale or np.nan)
        found = _nearest(values, np.asarray(times.values), own.rounding + times.rounding)
        if (found < 0).any():
            at = int(found.argmin())
            when = date_text(times, at) if is_dated[1] else f"{np.asarray(times.values)[at]:.9g}"
            span = f"{date_text(own, 0)} to {date_text(own, -1)}" if is_dated[0] else str(own)
            raise OrthoSolverError(
                f"{self._place} with no value for the time {when}; its index has {span}"
            )
        return found


def with_inputs(
    file: Trajectories,
    given: Mapping[Kind, Mapping[str, Any]],
    units: Mapping[str, str],
    place: str,
) -> Trajectories:
    """With these inputs, in place of any of their kinds that the file gives. `units` are as
    stated."""
    inputs = {
        kind: [GivenInput(str(name), each, ROLES[kind], file, kind) for name, each in own.items()]
        for kind, own in given.items()
    }
    names = {kind: tuple(each.name for each in own) for kind, own in inputs.items()}
    every = [each for own in inputs.values() for each in own]
    taken = [*file.channels, *(n for k in ROLES for n in names.get(k, getattr(file, k)))]
    if repeated := [name for name in taken if taken.count(name) > 1]:
        raise OrthoSolverError(f"{place}: `{repeated[0]}` names both an input and something else")

    def read_inputs(run: int, selection: Selection) -> np.ndarray:
        own = np.split(file.read_inputs(run, selection), [len(file.parameters)], axis=-1)
        for number, kind in enumerate(("parameters", "static")):
            if inputs.get(kind):  # type: ignore[call-overload]
                own[number] = np.stack([e.read(run)[0][selection[1:]] for e in inputs[kind]], -1)  # type: ignore[index]
        return np.concatenate(own, axis=-1)

    def read_forcing(run: int, selection: Selection) -> np.ndarray:
        if not inputs.get("forcing"):
            return file.read_forcing(run, selection)
        frames = range(file.frames_of(run))[selection[0]]
        values = [each.read(run, frames, file.times_of(run)[frames]) for each in inputs["forcing"]]
        return np.stack(values, -1)[(slice(None), *selection[1:])]

    uniform = tuple(each.name for each in inputs.get("forcing", ()) if each.is_uniform)
    free = [e.name for e in every if not any(e.name in vector for vector in file.vectors or ())]
    directed = named_vectors(free, [""] * len(free), file.axes)
    return replace(
        file,
        **names,  # type: ignore[arg-type]
        uniform=(*file.uniform, *uniform),
        vectors=(*(file.vectors or ()), *directed) if directed else file.vectors,
        input_units=(
            *file.input_units,
            *((e.name, own) for e in every if (own := units.get(e.name, e.units))),
        ),
        read_inputs=read_inputs,
        read_forcing=read_forcing,
    )


def _padded(runs: Sequence[Any]) -> np.ndarray:
    """Runs of different lengths, as one array."""
    arrays = [np.asarray(each, float) for each in runs]
    shape = np.max([each.shape for each in arrays], axis=0)
    lacking = ([(0, n - own) for n, own in zip(shape, each.shape, strict=True)] for each in arrays)
    return np.stack(
        [np.pad(e, own, constant_values=np.nan) for e, own in zip(arrays, lacking, strict=True)]
    )


def _nearest(
    values: np.ndarray, wanted: np.ndarray, rounding: float, period: float | None = None
) -> Int[np.ndarray, " wanted"]:
    """Where each of `wanted` is among `values`, or -1."""
    values, wanted = values.astype(np.float64), wanted.astype(np.float64)
    steps = np.abs(np.concatenate([np.diff(np.unique(values)), np.diff(wanted)]))
    reach = USABLE_WITHIN * (steps.min() if len(steps) else 0) + 2 * rounding
    if period:
        wanted = (wanted - values.min() + reach) % period + values.min() - reach
    order = np.argsort(values, kind="stable")
    found = order[np.searchsorted(values[order], wanted - reach).clip(max=len(values) - 1)]
    return np.where(np.abs(values[found] - wanted) <= reach, found, -1)
