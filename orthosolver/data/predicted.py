"""The variables and labels of a prediction: in our own layout, or in the source's."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Float

from orthosolver.data.io import cf
from orthosolver.data.matching import Matched
from orthosolver.data.metadata.axes import INDEX_NAME, Coordinate
from orthosolver.data.metadata.calendars import in_units_of
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.metadata.layout import Form
from orthosolver.data.regridding import labels_at

VALID_TIME = "valid_time"


@dataclass(frozen=True)
class Output(Form):
    """One variable."""

    columns: tuple[int | None, ...] = ()  # the model's channels that it has; None if not predicted

    def arrange(self, values: Float[np.ndarray, "sample time *space channel"]) -> np.ndarray:
        """Along this variable's own axes."""
        picked = np.stack(
            [values[..., c or 0] + (np.nan if c is None else 0) for c in self.columns], -1
        )
        if not self.space:  # a parameter is alike at every point
            picked = picked.reshape(len(picked), 1, -1)[..., :1]
        return self.restored(picked)


@dataclass(frozen=True)
class Outline:
    labels: xr.Dataset  # each dimension of a variable has values, if only its indices in the source
    fields: tuple[Output, ...]
    inputs: tuple[Output, ...]


def outline_of(
    data: Metadata, matched: Matched, times: Sequence[Coordinate], *, as_source: bool
) -> Outline:
    """`times` has those of each run's frames."""
    source, count, times = matched.source, len(times), _shared(times)
    along = {"sample": indices("sample", range(count)), "time": _dimension_of(times)}
    for axis, own, points, each in zip(
        source.axes, source.coordinates, source.grid, matched.axis_maps, strict=True
    ):
        along[axis] = each.written(indices(own.name, range(points)) if own.values is None else own)
    places = {
        own.name: each.written_points(n)
        for own, n, each in zip(source.coordinates, source.grid, matched.axis_maps, strict=True)
    }
    labels, names = labels_at(source.labels, places), _Names()
    if as_source:
        outputs = (_as_source(form, matched, along, labels, names) for form in source.forms)
        fields, inputs = tuple(filter(None, outputs)), tuple[Output, ...]()
    else:
        labels = _along_roles(
            labels, source.forms[0], {own.name: axis for axis, own in along.items()}, count
        )
        along = {axis: names.dimension(_renamed(own, axis)) for axis, own in along.items()}
        fields, inputs = _as_ours(data, matched, along, names)
    coordinates = {name: _variable(own, [name]) for name, own in names.dimensions.items()}
    texts = {
        name: each.variable
        for name, each in labels.coords.items()
        if name in coordinates and each.dtype.kind == "U"
    }
    labels = labels.drop_dims(
        set(labels.dims) & {n for f in source.forms for n in f.dimensions} - set(coordinates)
    )
    labels = labels.drop_vars([name for name in labels.variables if name in names])
    labels = labels.assign_coords(xr.Coordinates(coordinates | texts, indexes={}))
    labels = _with_time_labels(labels, times, fields[0], names)
    return Outline(
        labels,
        tuple(replace(f, attributes=referring_to(labels, f.attributes)) for f in fields),
        inputs,
    )


def with_ends(outline: Outline, channels: int, level: float) -> Outline:
    """With variables for an interval's low and high ends, whose columns follow the channels."""
    names = _Names(
        [
            *map(str, outline.labels.variables),
            *(each.name for each in (*outline.fields, *outline.inputs)),
        ]
    )
    ends = [
        replace(
            each,
            name=names.free(f"{each.name}_{end}"),
            columns=tuple(None if c is None else c + number * channels for c in each.columns),
            attributes={
                k: v for k, v in each.attributes.items() if k in ("units", "source", "grid_mapping")
            }
            | {"long_name": f"{end} end of the {100 * level:g}% interval of {each.name}"},
        )
        for each in outline.fields
        for number, end in enumerate(("low", "high"), start=1)
    ]
    return replace(outline, fields=(*outline.fields, *ends))


def indices(name: str, values: range) -> Coordinate:
    return Coordinate(name, np.array(values, np.int64), {"long_name": INDEX_NAME.format(name)})


def is_stand_in(name: object, attributes: Mapping[Any, Any]) -> bool:
    return attributes.get("long_name") == INDEX_NAME.format(name)


def _shared(times: Sequence[Coordinate]) -> list[Coordinate]:
    """In the same units: once if all runs have the same, and else for each."""
    first = times[0]
    common = {each: in_units_of(each, first) for each in set(times)}
    if all(np.array_equal(np.asarray(e.values), np.asarray(first.values)) for e in common.values()):
        return [first]
    return [common[each] for each in times]


def _dimension_of(times: Sequence[Coordinate]) -> Coordinate:
    """The values along time: the source's own, which need not be the dates, if all runs share
    them."""
    first = times[0]
    own = [each.label(first.name) or each for each in times]
    if all(np.array_equal(np.asarray(each.values), np.asarray(own[0].values)) for each in own):
        return own[0]
    return Coordinate(
        first.name, np.arange(1, len(np.asarray(first.values)) + 1), {"long_name": "steps ahead"}
    )


def _with_time_labels(
    labels: xr.Dataset, times: Sequence[Coordinate], field: Output, names: "_Names"
) -> xr.Dataset:
    time = field.dimensions[field.axes.index("time")]
    if len(times) > 1:
        places = [
            n for axis in ("sample", "time") for n, own in enumerate(field.axes) if own == axis
        ]
        values = np.stack([np.asarray(each.values) for each in times]).reshape(
            [field.shape[n] for n in places]
        )
        attributes = {k: v for k, v in times[0].attributes.items() if k != "bounds"} | {
            "standard_name": "time"
        }
        valid = xr.Variable([field.dimensions[n] for n in places], values, attributes)
        return labels.assign_coords({names.free(VALID_TIME): valid})
    for own in times[0].labels:
        if own.name not in names and own.name != times[0].name:
            variable = _variable(own, [time, own.across] if own.across else [time])
            labels = (
                labels.assign({own.name: variable})
                if own.across
                else labels.assign_coords({own.name: variable})
            )
    return labels


def _variable(own: Coordinate, dimensions: Sequence[str]) -> xr.Variable:
    return xr.Variable(dimensions, own.values, dict(own.attributes))


def referring_to(labels: xr.Dataset, attributes: Mapping[str, str]) -> dict[str, str]:
    """Without references to what is not among `labels`."""
    lacking = [
        key for key in cf.LABELS if not set(cf.named_in(attributes, key)) <= set(labels.variables)
    ]
    return {key: value for key, value in attributes.items() if key not in lacking}


def _along_roles(
    labels: xr.Dataset, form: Form, roles: Mapping[str, str], count: int
) -> xr.Dataset:
    """With each dimension named for its role. Channels are variables here, so theirs go."""
    samples = [
        name for name, axis in zip(form.dimensions, form.axes, strict=True) if axis == "sample"
    ]
    roles = dict(roles) | (
        dict.fromkeys(samples, "sample")
        if len(samples) == 1 and form.size("sample") == count
        else {}
    )
    # The sample's own values would replace its numbers.
    labels = labels.drop_vars(
        [name for name in roles if name in labels.variables and roles[name] == "sample"]
    )
    labels = labels.drop_dims(set(form.dimensions) - set(roles), errors="ignore")
    variables = {
        roles.get(str(name), name) if each.dims == (name,) else name: xr.Variable(
            [roles.get(str(own), own) for own in each.dims], each.data, each.attrs
        )
        for name, each in labels.variables.items()
        if each.dims == (name,) or name not in roles.values()
    }
    coordinates = {name: each for name, each in variables.items() if name not in labels.data_vars}
    return xr.Dataset(
        {name: each for name, each in variables.items() if name not in coordinates}, coordinates
    )


def _renamed(own: Coordinate, name: str) -> Coordinate:
    """Its long name keeps what the source called it."""
    if is_stand_in(own.name, own.attributes):
        return Coordinate(name, own.values, {"long_name": INDEX_NAME.format(name)})
    return replace(own, name=name, attributes={"long_name": own.name, **own.attributes})


class _Names:
    """Dimensions and variables share one set of names in a file."""

    def __init__(self, taken: Sequence[str] = ()) -> None:
        self.dimensions: dict[str, Coordinate] = {}
        self._taken = set(taken)

    def __contains__(self, name: object) -> bool:
        return name in self._taken

    def free(self, name: str) -> str:
        while name in self._taken:  # as for a field that is itself named x
            name += "_"
        self._taken.add(name)
        return name

    def dimension(self, own: Coordinate, but_not: Sequence[Coordinate] = ()) -> Coordinate:
        known = self.dimensions.get(own.name)
        if (
            known
            and known not in but_not
            and np.array_equal(np.asarray(known.values), np.asarray(own.values))
        ):
            return known
        name = self.free(own.name)
        self.dimensions[name] = replace(own, name=name)
        return self.dimensions[name]


def _output(
    like: Form, name: str, dimensions: Sequence[Coordinate], columns: Sequence[int | None]
) -> Output:
    shape = tuple(len(np.asarray(each.values)) for each in dimensions)
    names, attributes = (
        tuple(each.name for each in dimensions),
        like.attributes | {"source": cf.PREDICTED},
    )
    form = replace(like, name=name, shape=shape, dimensions=names, attributes=attributes)
    return Output(**vars(form), columns=tuple(columns))


def _as_ours(
    data: Metadata, matched: Matched, along: dict[str, Coordinate], names: _Names
) -> tuple[tuple[Output, ...], tuple[Output, ...]]:
    """A variable (sample, time, *space) for each channel, and one for each constant input."""
    source = matched.source
    located = {key: value for key, value in source.forms[0].attributes.items() if key in cf.LABELS}

    def output(name: str, axes: Sequence[str], column: int, units: str) -> Output:
        attributes = ({"units": units} if units else {}) | (located if "time" in axes else {})
        like = Form(tuple(axes), (), attributes=attributes)
        return _output(like, names.free(name), [along[a] for a in axes], [column])

    units = [source.units[number] for number in matched.order]
    units = [own or known for own, known in zip(units, data.units or units, strict=True)]
    fields = [
        output(re.sub(r"\W", "_", name), list(along), column, units[column])
        for column, name in enumerate(data.channels)
    ]
    inputs = [
        output(
            each.name,
            ["sample", *source.axes * (not each.is_parameter)],
            column,
            data.units_of_input(each.name),
        )
        for column, each in enumerate(data.constant_inputs)
    ]
    return tuple(fields), tuple(inputs)


def _as_source(
    form: Form, matched: Matched, along: dict[str, Coordinate], labels: xr.Dataset, names: _Names
) -> Output | None:
    """None for a variable that the model does not predict."""
    source = matched.source
    predicted = {source.channels[number]: column for column, number in enumerate(matched.order)}
    columns = [predicted.get(channel) for channel in form.channels]
    if set(columns) == {None}:
        return None
    form = form.after(*(axis for axis in along if axis not in ("sample", *form.axes)))
    is_whole = form.size("sample") == len(np.asarray(along["sample"].values))
    form = form if is_whole else form.without("sample").after("sample")  # it is of several files
    dimensions: list[Coordinate] = []
    for axis, name, length in zip(form.axes, form.dimensions, form.shape, strict=True):
        if axis not in ("sample", "channel") or (axis == "sample" and not is_whole):
            coordinate = along[axis]
        elif name in labels.coords and labels[name].shape == (length,):
            coordinate = Coordinate(name, labels[name].values, labels[name].attrs)
        else:
            coordinate = indices(name, range(length))
        dimensions.append(names.dimension(coordinate, but_not=dimensions))
    return _output(form, names.free(form.name.rpartition("/")[2]), dimensions, columns)
