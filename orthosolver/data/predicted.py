"""The variables and dimensions of a prediction: in our own layout, or in the source's."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from orthosolver.data.matching import Matched
from orthosolver.data.readers.cf import PREDICTED
from orthosolver.data.readers.trajectories import Form
from orthosolver.description.coordinate import INDEX_NAME, Coordinate
from orthosolver.description.dataset import Description

VALID_TIME = "valid_time"


@dataclass(frozen=True)
class Output:
    """One variable."""

    name: str
    axes: tuple[str, ...]
    dimensions: tuple[str, ...]
    shape: tuple[int, ...]
    columns: tuple[int | None, ...]  # the model's channels that it has; None for one not predicted
    attributes: Mapping[str, str]

    def lengths(self, axis: str) -> list[int]:
        return [n for own, n in zip(self.axes, self.shape, strict=True) if own == axis]

    def arrange(
        self, values: Float[np.ndarray, "sample time *space channel"], samples: Sequence[int]
    ) -> np.ndarray:
        """Along this variable's own axes. `samples` has a length for each of its sample axes."""
        picked = np.stack(
            [values[..., c or 0] + (np.nan if c is None else 0) for c in self.columns], -1
        )
        space = sorted(set(self.axes) - {"sample", "time", "channel"})
        if not space:  # a parameter is alike at every point
            picked = picked.reshape(len(picked), -1)[:, 0]
        frames = [values.shape[1]] * ("time" in self.axes)
        shape = [*samples, *frames, *values.shape[2:-1][: len(space)], *self.lengths("channel")]
        ranks = ["sample", "time", *space, "channel"]
        order = sorted(range(len(self.axes)), key=lambda position: ranks.index(self.axes[position]))
        return picked.reshape(shape).transpose(np.argsort(order))


@dataclass(frozen=True)
class Outline:
    dimensions: dict[str, Coordinate]  # each has values, if only the indices in the source
    fields: tuple[Output, ...]
    inputs: tuple[Output, ...]
    # Where the runs end at different times: the dimensions that it lies along, and its values.
    valid_time: tuple[tuple[str, ...], Coordinate] | None


def outline_of(
    data: Description, matched: Matched, times: Sequence[Coordinate], *, as_source: bool
) -> Outline:
    """`times` has those of the predicted frames: once for all runs, or for each."""
    source = matched.source
    along = {"sample": indices("sample", range(source.count)), "time": times[0]}
    if len(times) > 1:
        steps = np.arange(1, len(np.asarray(times[0].values)) + 1)
        along["time"] = Coordinate(times[0].name, steps, {"long_name": "steps ahead"})
    for axis, own, points, each in zip(
        source.axes, source.coordinates, source.grid, matched.alongs, strict=True
    ):
        along[axis] = each.written(indices(own.name, range(points)) if own.values is None else own)
    names = _Names()
    if as_source:
        outputs = (_as_source(form, matched, along, names) for form in source.forms)
        fields, inputs = tuple(filter(None, outputs)), tuple[Output, ...]()
    else:
        along = {axis: names.dimension(_renamed(own, axis)) for axis, own in along.items()}
        fields, inputs = _as_ours(data, matched, along, names)
    valid_time = None
    if len(times) > 1:
        first = fields[0]
        places = [
            i for axis in ("sample", "time") for i, own in enumerate(first.axes) if own == axis
        ]
        values = np.stack([np.asarray(each.values) for each in times])
        attributes = {**times[0].attributes, "standard_name": "time"}
        valid = Coordinate(
            names.free(VALID_TIME), values.reshape([first.shape[i] for i in places]), attributes
        )
        valid_time = (tuple(first.dimensions[i] for i in places), valid)
    return Outline(names.dimensions, fields, inputs, valid_time)


def with_ends(outline: Outline, channels: int, level: float) -> Outline:
    """With variables for an interval's low and high ends, whose columns follow the channels."""
    named = (*outline.fields, *outline.inputs, *(outline.valid_time or ())[1:])
    names = _Names([*outline.dimensions, *(each.name for each in named)])
    ends = [
        replace(
            each,
            name=names.free(f"{each.name}_{end}"),
            columns=tuple(None if c is None else c + number * channels for c in each.columns),
            attributes={k: v for k, v in each.attributes.items() if k in ("units", "source")}
            | {"long_name": f"{end} end of the {100 * level:g}% interval of {each.name}"},
        )
        for each in outline.fields
        for number, end in enumerate(("low", "high"), start=1)
    ]
    return replace(outline, fields=(*outline.fields, *ends))


def indices(name: str, values: range) -> Coordinate:
    return Coordinate(name, np.array(values, np.int64), {"long_name": INDEX_NAME.format(name)})


def _renamed(own: Coordinate, name: str) -> Coordinate:
    """Its long name keeps what the source called it."""
    if own.attributes.get("long_name") == INDEX_NAME.format(own.name):
        return Coordinate(name, own.values, {"long_name": INDEX_NAME.format(name)})
    return replace(own, name=name, attributes={"long_name": own.name, **own.attributes})


class _Names:
    """Dimensions and variables share one set of names in a file."""

    def __init__(self, taken: Sequence[str] = ()) -> None:
        self.dimensions: dict[str, Coordinate] = {}
        self._taken = set(taken)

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
    name: str,
    axes: Sequence[str],
    dimensions: Sequence[Coordinate],
    columns: Sequence[int | None],
    attributes: Mapping[str, str],
) -> Output:
    shape = tuple(len(np.asarray(each.values)) for each in dimensions)
    return Output(
        name,
        tuple(axes),
        tuple(each.name for each in dimensions),
        shape,
        tuple(columns),
        {**attributes, "source": PREDICTED},
    )


def _as_ours(
    data: Description, matched: Matched, along: dict[str, Coordinate], names: _Names
) -> tuple[tuple[Output, ...], tuple[Output, ...]]:
    """A variable (sample, time, *space) for each channel, and one for each constant input."""

    def output(name: str, axes: Sequence[str], column: int, units: str = "") -> Output:
        attributes = {"units": units} if units else {}
        return _output(names.free(name), axes, [along[a] for a in axes], [column], attributes)

    units = [matched.source.units[number] for number in matched.order]
    units = [own or known for own, known in zip(units, data.meaning.units or units, strict=True)]
    fields = [
        output(re.sub(r"\W", "_", name), list(along), column, units[column])
        for column, name in enumerate(data.channels)
    ]
    inputs = [
        output(
            each.name,
            ["sample", *matched.source.axes * (not each.is_parameter)],
            column,
            data.meaning.units_of_input(each.name),
        )
        for column, each in enumerate(data.constant_inputs)
    ]
    return tuple(fields), tuple(inputs)


def _as_source(
    form: Form, matched: Matched, along: dict[str, Coordinate], names: _Names
) -> Output | None:
    """None for a variable that the model does not predict."""
    source = matched.source
    predicted = {source.channels[number]: column for column, number in enumerate(matched.order)}
    columns = [predicted.get(channel) for channel in form.channels]
    if set(columns) == {None}:
        return None
    own = list(zip(form.axes, form.dimensions, form.shape, strict=True))
    if math.prod(n for axis, _, n in own if axis == "sample") != source.count:  # of several files
        own = [
            ("sample", along["sample"], source.count),
            *(each for each in own if each[0] != "sample"),
        ]
    lacking = [(axis, along[axis], 0) for axis in along if axis not in ("sample", *form.axes)]
    own = (
        [each for each in lacking if each[0] == "time"]
        + own
        + [each for each in lacking if each[0] != "time"]
    )
    dimensions: list[Coordinate] = []
    for axis, coordinate, length in own:
        if axis not in ("sample", "channel"):
            coordinate = along[axis]
        elif coordinate.values is None:
            coordinate = indices(coordinate.name, range(length))
        dimensions.append(names.dimension(coordinate, but_not=dimensions))
    name = names.free(form.name.rpartition("/")[2])
    return _output(name, [axis for axis, _, _ in own], dimensions, columns, form.attributes)
