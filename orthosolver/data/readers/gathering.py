"""Make trajectories of a file's variables, with their coordinates, mask and inputs."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from orthosolver.config.schema import SPACE
from orthosolver.data.readers import cf, fills
from orthosolver.data.readers.arrays import Arrays, attribute, place_of, shown
from orthosolver.data.readers.coordinates import attached, space_coordinate, time_coordinates
from orthosolver.data.readers.labels import labels_of
from orthosolver.data.readers.query import Query
from orthosolver.data.readers.trajectories import (
    MOST_FRAMES,
    MOST_POINTS_PER_AXIS,
    MOST_TRAJECTORIES,
    Batch,
    FileLayout,
    Selection,
    Trajectories,
    Trajectory,
)
from orthosolver.data.readers.variables import MOST_CHANNELS, Stack, Variable, like
from orthosolver.description.calendars import in_units_of
from orthosolver.description.coordinate import Coordinate
from orthosolver.description.vectors import Vectors, among, named_vectors
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import note


@dataclass(frozen=True)
class Contents:
    """What a layout finds in a file by itself."""

    layout: FileLayout
    fields: Sequence[Variable]
    parameters: Sequence[Variable] = ()
    static: Sequence[Variable] = ()
    periodic: tuple[bool, ...] | None = None
    # A stand-in with every axis, where each of the fields may be constant along some.
    frame: Variable | None = None
    vectors: Vectors | None = None  # where the layout says; () is none
    remarks: Sequence[str] = ()
    has_coordinates: bool = True  # or they are not worth looking for


def gather(arrays: Arrays, contents: Contents, query: Query) -> Trajectories:
    """The variables that `query` names, and where it names none, all that the layout found."""
    template = max(contents.fields, key=lambda field: len(set(field.axes) - {"channel"}))
    frame = contents.frame or template
    space = tuple(axis for axis in SPACE if axis in frame.axes)
    sizes = {axis: frame.sizes[axis] for axis in ("sample", "time", *space)}
    _check_limits(template, sizes, space)

    def stack(found: Sequence[Variable], names: Sequence[str] | None, *kept: str) -> Stack:
        offered = {n for each in found for n in (each.name, *each.channels, *each.aliases)}
        others = [name for name in names or () if kept and name not in offered]
        variables = [*found, *(like(template, arrays.numeric(name), kept) for name in others)]
        stacked = Stack(arrays.place, variables, names, {a: sizes[a] for a in ("time", *space)})
        for variable in stacked.variables:
            _check_sizes(variable, template, sizes, must_match=not kept and not contents.frame)
        return stacked

    given = [field for field in contents.fields if field.name in query.forcing]
    fields = stack(
        [field for field in contents.fields if field not in given], query.variables or None
    )
    parameters = stack(contents.parameters, query.parameters, "sample")
    static = stack(contents.static, query.static, "sample", *space)
    forcing = stack(given, query.forcing, "sample", "time", *space)
    marks = _mask_name(arrays, query)
    mask = stack((), [marks.removeprefix("not ")] if marks else (), "sample", *space)
    areas = stack((), [query.weights] if query.weights else _cell_sizes(arrays, template), *space)

    noted: set[tuple[int, float]] = set()

    @functools.lru_cache(maxsize=64)
    def is_frozen(index: int, channel: int, fill: float) -> bool:
        some = slice(None, None, math.ceil(sizes["time"] / fills.FRAMES_COMPARED))
        return fills.stays_while_others_move(fields.read(index, (some,))[..., channel], fill)

    def read(index: int, selection: Selection) -> Trajectory:
        values = fields.read(index, selection)
        if query.fill_value is not None:
            values[fills.marked(values, query.fill_value)] = np.nan
        if marks:
            flags = mask.once(index, selection)[..., 0]
            values[:, np.isnan(flags) | ((flags == 0) == marks.startswith("not "))] = np.nan
        if query.fill_value is None:
            for channel, fill in fills.fills_in(values, functools.partial(is_frozen, index)):
                values[fills.marked(values[..., channel], fill), channel] = np.nan
                if (channel, fill) not in noted:
                    noted.add((channel, fill))
                    note(
                        f"{arrays.place}: {fill:g} in {fields.names[channel]} is taken to mark "
                        "missing points; if it is data, state another `fill_value`"
                    )
        return values

    def read_inputs(index: int, selection: Selection) -> np.ndarray:
        return np.concatenate([each.once(index, selection) for each in (parameters, static)], -1)

    where = frame.axes.index("time") if "time" in frame.axes else None
    beside = arrays if contents.has_coordinates else Arrays.of(arrays.place, [])
    times = time_coordinates(beside, frame.array, where, sizes["sample"])
    along: dict[str, Coordinate] = {
        a: space_coordinate(beside, frame.array, frame.axes.index(a), a) for a in space
    }
    others = [v for each in (fields, static, forcing) for v in each.variables if v is not template]
    staggered = [remark for v in others for remark in _offsets(v, {"time": times[0], **along})]
    directed = [pair for each in (fields, parameters, static, forcing) for pair in each.picked]
    names = [variable.channels[number] for variable, number in directed]
    standard = [attribute(variable.array, "standard_name") for variable, _ in directed]
    sources = [attribute(variable.array, "source") for variable in fields.variables]
    _check_names(arrays.place, names)
    return Trajectories(
        layout=contents.layout,
        batches=(Batch(sizes["sample"], sizes["time"], times),),
        axes=space,
        grid=tuple(sizes[axis] for axis in space),
        coordinates=tuple(along.values()),
        periodic=contents.periodic,
        channels=fields.names,
        aliases=tuple(variable.aliases[number] for variable, number in fields.picked),
        units=tuple(attribute(variable.array, "units") for variable, _ in fields.picked),
        vectors=named_vectors(names, standard, space)
        if contents.vectors is None
        else among(contents.vectors, names),
        forms=tuple(variable.form for variable in fields.variables),
        labels=labels_of(beside, [frame, *fields.variables]),
        weights=areas.once(0)[..., 0] if areas.names else None,
        parameters=parameters.names,
        static=static.names,
        forcing=forcing.names,
        uniform=tuple(v.channels[n] for v, n in forcing.picked if not set(v.axes) & set(SPACE)),
        read=read,
        read_inputs=read_inputs,
        read_forcing=forcing.read,
        name_of=lambda index: f"{arrays.place}: trajectory {index}",
        remarks=(*contents.remarks, *staggered),
        forecast=arrays.place if cf.PREDICTED in sources else None,
        input_units=tuple(
            (variable.channels[number], units)
            for variable, number in directed[len(fields.picked) :]
            if (units := attribute(variable.array, "units"))
        ),
    )


def _mask_name(arrays: Arrays, query: Query) -> str | None:
    usual = query.usual_mask
    return query.mask or (usual if usual and usual.removeprefix("not ") in arrays else None)


def _cell_sizes(arrays: Arrays, template: Variable) -> list[str]:
    """CF's volumes, or its areas where levels are channels. Either may be in another file."""
    measures = cf.cell_measures(template.array)
    space = {n for n, axis in zip(template.array.dims, template.axes, strict=True) if axis in SPACE}
    found = arrays.among([measures[kind] for kind in ("volume", "area") if kind in measures])
    within = (each for each in found if all(n in space or each.sizes[n] == 1 for n in each.dims))
    return [str(each.name) for each in within][:1]


def _offsets(variable: Variable, along: dict[str, Coordinate]) -> list[str]:
    """Remarks on a variable that lies between the others' points. More than that is an error."""
    array, remarks = variable.array, []
    for position, axis in enumerate(variable.axes):
        if axis not in along or array.shape[position] == 1:
            continue
        common = along[axis]
        own = in_units_of(attached(array, position, axis), common)
        if own.values is None or own.values.dtype.kind not in "fiu" or own.agrees_with(common):
            continue
        message = f"{place_of(array)}: `{array.name}` has {own}, but the others have {common}"
        assert common.values is not None
        cell = np.abs(np.diff(common.values.astype(np.float64))).max()
        if np.abs(own.values.astype(np.float64) - common.values).max() > 0.51 * cell:
            raise OrthoSolverError(message)
        remarks.append(f"{message}; it is read as if it had theirs")
    return remarks


def _check_names(place: str, names: list[str]) -> None:
    if len(names) > MOST_CHANNELS:
        raise OrthoSolverError(
            f"{place}: {len(names):,} channels and inputs are past the limit of "
            f"{MOST_CHANNELS:,}; name fewer `variables`"
        )
    if repeated := [name for name in names if names.count(name) > 1]:
        raise OrthoSolverError(f"{place}: `{repeated[0]}` would be read twice")


def _check_limits(template: Variable, sizes: dict[str, int], space: Sequence[str]) -> None:
    limits = [("sample", MOST_TRAJECTORIES, "trajectories"), ("time", MOST_FRAMES, "frames")]
    limits += [(axis, MOST_POINTS_PER_AXIS, f"points along {axis}") for axis in space]
    for axis, most, what in limits:
        if sizes[axis] > most:
            raise OrthoSolverError(
                f"{place_of(template.array)}: {sizes[axis]:,} {what} are past the limit of "
                f"{most:,}; {shown(template.array)}, so check the order of the axes"
            )


def _check_sizes(
    variable: Variable, template: Variable, sizes: dict[str, int], *, must_match: bool
) -> None:
    for axis in ("sample", "time", *SPACE):
        own = variable.sizes[axis]
        if own != sizes.get(axis, 1) and (must_match or own > 1):
            raise OrthoSolverError(
                f"{place_of(variable.array)}: arrays differ in shape: {shown(variable.array)}, but "
                f"{shown(template.array)}, for {sizes.get(axis, 1):,} along {axis}"
            )
