"""Make trajectories of a file's variables, with their coordinates, labels, mask and weights."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from orthosolver.config.schema import SPACE
from orthosolver.data.io import cf
from orthosolver.data.io.arrays import (
    Arrays,
    attribute,
    dimensions_of,
    load,
    place_of,
    scale_of,
    shown,
)
from orthosolver.data.io.coordinates import attached, listed_by, space_coordinate, time_coordinates
from orthosolver.data.io.dimensions import is_time
from orthosolver.data.io.query import Query
from orthosolver.data.io.trajectories import (
    MOST_FRAMES,
    MOST_POINTS_PER_AXIS,
    MOST_TRAJECTORIES,
    Batch,
    FileLayout,
    Selection,
    Trajectories,
    Trajectory,
)
from orthosolver.data.io.variables import MOST_CHANNELS, Stack, Variable, like
from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.calendars import in_units_of
from orthosolver.data.metadata.dataset import Vectors, among, named_vectors
from orthosolver.utils.errors import OrthoSolverError, note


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
        some = slice(None, None, math.ceil(sizes["time"] / cf.FRAMES_COMPARED))
        return cf.stays_while_others_move(fields.read(index, (some,))[..., channel], fill)

    def read(index: int, selection: Selection) -> Trajectory:
        values = fields.read(index, selection)
        if query.fill_value is not None:
            values[cf.marked(values, query.fill_value)] = np.nan
        if marks:
            flags = mask.once(index, selection)[..., 0]
            values[:, np.isnan(flags) | ((flags == 0) == marks.startswith("not "))] = np.nan
        if query.fill_value is None:
            for channel, fill in cf.fills_in(values, functools.partial(is_frozen, index)):
                values[cf.marked(values[..., channel], fill), channel] = np.nan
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


def labels_of(arrays: Arrays, variables: Sequence[Variable]) -> xr.Dataset:
    """Coordinates, and as variables their bounds, the grid mapping and the cell measures. Those
    along a space dimension alone are left to `Trajectories.coordinates`, unless they are text."""
    coordinates: dict[str, xr.Variable] = {}
    others: dict[str, xr.Variable] = {}
    sizes: dict[str, int] = {}
    for variable in variables:
        array, form = variable.array, variable.form
        roles = dict(zip(form.dimensions, form.axes, strict=True))
        if any(sizes.setdefault(n, own) != own for n, own in zip(roles, form.shape, strict=True)):
            continue  # as unnamed channel axes of different lengths
        scales = {n: scale_of(array, axis) for axis, n in enumerate(roles) if roles[n] != "time"}
        for axis, name in enumerate(roles):
            own = attached(array, axis, name) if scales.get(name) is not None else None
            if (
                own
                and own.values is not None
                and (roles[name] not in SPACE or own.values.dtype.kind == "U")
            ):
                coordinates.setdefault(name, xr.Variable(name, own.values, dict(own.attributes)))
        if not dimensions_of(array):
            continue
        listed = [
            each for each in listed_by(arrays, array, "coordinates") if _name(each) not in roles
        ]
        if "time" not in form.axes:  # a single frame's dates are labels of its time
            listed = [each for each in listed if each.dims or not is_time(each)]
        beside = [each for key in cf.LABELS for each in listed_by(arrays, array, key)]
        bounded = [*listed, *(each for each in scales.values() if each is not None)]
        beside += [each for parent in bounded for each in listed_by(arrays, parent, "bounds")]
        for found, kept in ((listed, coordinates), (beside, others)):
            for each in found:
                if (label := _constant(each, roles, may_add=kept is others)) is not None:
                    kept.setdefault(_name(each), label)
    others = {name: each for name, each in others.items() if name not in coordinates}
    return xr.Dataset(others, xr.Coordinates(coordinates, indexes={}))


def common_labels(one: xr.Dataset, other: xr.Dataset) -> xr.Dataset:
    """Those of `one`, without the coordinates that differ in another part of the same data."""
    differing = [
        name
        for name, own in one.coords.items()
        if name not in other.variables
        or (own.ndim < 2 and not own.variable.equals(other[name].variable))
    ]
    return one.drop_vars(differing)


def _name(array: xr.DataArray) -> str:
    return str(array.name).rpartition("/")[2]


def _constant(array: xr.DataArray, roles: dict[str, str], *, may_add: bool) -> xr.Variable | None:
    """None if it changes in time, or lies along other dimensions. Bounds `may_add` one."""
    extra = [name for name in array.dims if name not in roles]
    if len(extra) > may_add or (array.dims and not dimensions_of(array)):
        return None
    for name in array.dims:
        if roles.get(str(name)) == "time":  # WRF repeats its latitudes in every frame
            first, last = (array.isel({name: end}, drop=True) for end in (0, -1))
            has_space = any(roles.get(str(each)) in SPACE for each in first.dims)
            if not (has_space and np.array_equal(load(first), load(last))):
                return None
            array = first
    label = array.variable.copy(deep=False)
    skipped = (*cf.ENCODING, "coordinates", "source")
    label.attrs, label.encoding = {k: v for k, v in label.attrs.items() if k not in skipped}, {}
    return label
