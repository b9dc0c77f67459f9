"""What the user states about a file, and what a trained model expects of it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from orthosolver.config.schema import Reading, with_points_as_x
from orthosolver.data.io.trajectories import Trajectories
from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.calendars import calendar_of
from orthosolver.data.metadata.dataset import Metadata, Vectors
from orthosolver.utils.errors import OrthoSolverError, suggest


@dataclass(frozen=True, kw_only=True)
class Query(Reading):
    """What the `model` knows is used only where the user states nothing and the file has it."""

    model: Metadata | None = None
    given: tuple[str, ...] = ()  # the inputs that come beside the source
    is_in_memory: bool = False  # then the usual order of axes may be assumed
    is_one_run: bool = False  # as an item of a list is
    has_point_axis: bool = False  # which `axes` has as x

    @classmethod
    def of(cls, reading: Reading | None, model: Metadata | None = None) -> "Query":
        stated = {each.name: getattr(reading or Reading(), each.name) for each in fields(Reading)}
        axes = stated.pop("axes")
        return cls(
            **stated, axes=with_points_as_x(axes), has_point_axis="point" in axes, model=model
        )

    @property
    def wanted(self) -> tuple[str, ...]:
        """The names of the fields, by the user's word or the model's."""
        if self.variables or not self.model:
            return self.variables
        return self.model.variables or self.model.channels

    @property
    def usual_mask(self) -> str | None:
        return self.model.mask_name if self.model else None

    @property
    def not_fields(self) -> tuple[str, ...]:
        """The arrays that are named for another use."""
        masks = (each.removeprefix("not ") for each in (self.mask, self.usual_mask) if each)
        inputs = (*(self.parameters or ()), *(self.static or ()), *self.forcing)
        return (*inputs, *self.given, *masks, *filter(None, [self.weights]))


def as_stated(file: Trajectories, reading: Query, place: object) -> Trajectories:
    file = _renamed(file, reading.rename or {}, place)
    units, spacing = reading.units or {}, reading.spacing or {}
    spacings = spacing if isinstance(spacing, dict) else dict.fromkeys(file.axes, spacing)
    names = [each.name for each in file.coordinates]
    variables = {channel: form.name for form in file.forms for channel in form.channels}
    inputs = (*file.parameters, *file.static, *file.forcing)
    known = (
        "time",
        *file.axes,
        *names,
        *file.channels,
        *variables.values(),
        *inputs,
        *reading.given,
    )
    input_units = dict(file.input_units) | {name: units[name] for name in inputs if name in units}
    _require_known(list(units), known, "units", place)
    _require_known(list(spacings), file.axes, "spacing", place)
    steps = {str(axis): step for axis, step in spacings.items()}
    coordinates = tuple(
        _stepped(_with(own, units=units.get(axis, units.get(own.name))), steps.get(axis), points)
        for axis, own, points in zip(file.axes, file.coordinates, file.grid, strict=True)
    )

    def stated_times(times: Coordinate, frames: int) -> Coordinate:
        times = _with(times, units=units.get("time"), calendar=reading.calendar)
        times = _stepped(times, reading.time_step, frames, may_descend=False)
        if "time" in units or reading.calendar:
            times = replace(times, labels=())
        if reading.calendar and not calendar_of(times):
            raise OrthoSolverError(
                f"{place}: a `calendar` needs times with a date; state their `units`, such as "
                "time: days since 2000-01-01, and if the file has no times, the `time_step`"
            )
        return times

    return replace(
        file,
        batches=tuple(
            replace(batch, times=tuple(stated_times(each, batch.frames) for each in batch.times))
            for batch in file.batches
        ),
        coordinates=coordinates,
        labels=file.labels.drop_dims(names, errors="ignore") if spacings else file.labels,
        units=tuple(
            units.get(channel, units.get(variables[channel], own))
            for channel, own in zip(file.channels, file.units, strict=True)
        ),
        input_units=tuple(input_units.items()),
        vectors=file.vectors
        if reading.vectors is None
        else _vectors(file, reading.vectors, reading.given, place),
    )


def _renamed(file: Trajectories, rename: dict[str, str], place: object) -> Trajectories:
    def new(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(rename.get(name, name) for name in names)

    lacking = [old for old, name in rename.items() if name not in file.channels]
    _require_known(lacking, file.channels, "rename", place)
    if len(set(new(file.channels))) < len(file.channels):
        raise OrthoSolverError(f"{place}: `rename` gives two channels one name")
    return replace(
        file,
        channels=new(file.channels),
        vectors=file.vectors and tuple(map(new, file.vectors)),
        forms=tuple(replace(form, channels=new(form.channels)) for form in file.forms),
    )


def _with(coordinate: Coordinate, **attributes: str | None) -> Coordinate:
    given = {key: value for key, value in attributes.items() if value is not None}
    return replace(coordinate, attributes={**coordinate.attributes, **given})


def _stepped(
    coordinate: Coordinate, step: float | None, length: int, *, may_descend: bool = True
) -> Coordinate:
    """From the file's first value, and in the file's direction."""
    if step is None:
        return coordinate
    own = coordinate.measured
    step = -step if may_descend and own is not None and own[-1] < own[0] else step
    values = (0.0 if own is None else own[0]) + float(step) * np.arange(length)
    return Coordinate(coordinate.name, values, coordinate.attributes, has_origin=own is not None)


def _vectors(file: Trajectories, vectors: Vectors, given: Sequence[str], place: object) -> Vectors:
    by_alias = dict(zip(file.aliases, file.channels, strict=True))
    vectors = tuple(tuple(by_alias.get(name, name) for name in vector) for vector in vectors)
    named = [name for vector in vectors for name in vector if name]
    _require_known(
        named,
        (*file.channels, *file.parameters, *file.static, *file.forcing, *given),
        "vectors",
        place,
    )
    if len(set(named)) < len(named):
        raise OrthoSolverError(f"{place}: `vectors` names a channel twice")
    for vector in vectors:
        if len(vector) not in (len(file.axes), len(file.axes) ** 2):
            raise OrthoSolverError(
                f"{place}: `vectors` has [{', '.join(vector)}], but a vector takes a channel for "
                f'each of the axes {", ".join(file.axes)}; write "" for one that the data lacks'
            )
    return vectors


def _require_known(names: Sequence[str], known: Sequence[str], key: str, place: object) -> None:
    for name in names:
        if name not in known:
            raise OrthoSolverError(
                f"{place}: `{key}` names {name}, which the data lacks; {suggest(name, known, 12)}"
            )
