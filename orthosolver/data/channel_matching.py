"""Find a model's channels among a file's, and bring them and the inputs into its units."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from orthosolver.data.io.trajectories import Selection, Trajectories
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.metadata.units import SAME, Conversion, conversion
from orthosolver.utils.errors import OrthoSolverError, SettingError, note

# What readers and people call an array that has no name of its own.
_NO_NAMES = {"u", "arr_0", "array", "data", "field", "fields", "tensor", "values", "solution"}
_NO_NAMES |= {"__xarray_dataarray_variable__"}

Read = Callable[[int, Selection], np.ndarray]


def match_channels(data: Metadata, file: Trajectories, place: object) -> list[int]:
    """By name, or in order if either side has no names. Returns where the file has each."""
    order = [_find(name, file) for name in data.channels]
    order = [None if order.count(each) > 1 else each for each in order]
    found = [each for each in order if each is not None]
    if len(found) < len(order):
        if len(file.channels) != len(order):
            raise unlike(data, file, place)
        only_counts = file.channels == data.aliases  # the same variable, unlabelled
        if not (only_counts or _say_nothing(file.channels) or _say_nothing(data.channels)):
            own = [name for number, name in enumerate(file.channels) if number not in found]
            lacking = [name for name, at in zip(data.channels, order, strict=True) if at is None]
            raise OrthoSolverError(
                f"{place}: has the channels {', '.join(own)}, but the model takes "
                f"{', '.join(lacking)}; say which is which with `rename`, from the data's names "
                "to the model's"
            )
        found = [*range(len(order))]
    if found != sorted(found):
        note(f"{place}: put the channels in the model's order, {', '.join(data.channels)}")
    return found


def unlike(data: Metadata, file: Trajectories, place: object) -> OrthoSolverError:
    return OrthoSolverError(
        f"{place}: is {len(file.grid)}D with the channels {', '.join(file.channels)}; the model "
        f"takes {len(data.grid)}D with {', '.join(data.channels)}"
    )


def _find(name: str, file: Trajectories) -> int | None:
    """As it is, or but for case, for its group, or for what a prediction makes of its signs."""
    for form in (str, _plain, lambda each: _plain(each.rpartition("/")[2])):
        for names in (file.channels, file.aliases):
            if (own := list(map(form, names))).count(form(name)) == 1:
                return own.index(form(name))
    return None


def _plain(name: str) -> str:
    return re.sub(r"\W", "_", name).rstrip("_").lower()


def _say_nothing(channels: tuple[str, ...]) -> bool:
    """As u does by itself, and u_0 and u_1 together."""
    names = [name.rpartition("/")[2].lower() for name in channels]
    numbered = (
        [f"{stem}{joint}{number}" for number in range(len(names))]
        for stem in (*_NO_NAMES, "arr", "channel")
        for joint in ("_", "")
    )
    return (len(names) == 1 and names[0] in _NO_NAMES) or names in numbered


def conversion_for(name: str, units: str, wanted: str, place: object) -> Conversion:
    if (found := conversion(units, wanted)) is None:
        raise OrthoSolverError(
            f"{place}: has {name} in {units}, which cannot be converted to the model's {wanted}; "
            f"if they are the same, state its `units` as {wanted}"
        )
    if found != SAME:
        note(f"{place}: converted {name} from {units} to the model's {wanted}")
    return found


def in_units_of(
    data: Metadata, file: Trajectories, place: object
) -> tuple[Trajectories, list[Conversion]]:
    """`file` has the model's channels in its order. Also returns what is done to each of them."""
    wanted, own = data.units or [""] * len(data.channels), dict(file.input_units)
    channels = [
        conversion_for(*each, place) for each in zip(data.channels, file.units, wanted, strict=True)
    ]
    names = (*file.parameters, *file.static, *file.forcing)
    known = {name: data.units_of_input(name) for name in names}
    inputs = [conversion_for(name, own.get(name, ""), known[name], place) for name in names]
    constant = len(names) - len(file.forcing)
    converted = replace(
        file,
        units=tuple(new or old for new, old in zip(wanted, file.units, strict=True)),
        input_units=tuple((own | {name: each for name, each in known.items() if each}).items()),
        read=_converting(file.read, channels),
        read_inputs=_converting(file.read_inputs, inputs[:constant]),
        read_forcing=_converting(file.read_forcing, inputs[constant:]),
    )
    return converted, channels


def _converting(read: Read, conversions: Sequence[Conversion]) -> Read:
    if set(conversions) <= {SAME}:
        return read
    scales, offsets = np.transpose(conversions)
    return lambda index, selection: read(index, selection) * scales + offsets


def in_terms_of(earlier: Metadata, file: Trajectories, place: object) -> Trajectories:
    """In the units that the weights read. Fine-tuning refuses another number of channels."""
    if len(file.channels) != len(earlier.channels):
        return file
    if (order := match_channels(earlier, file, place)) != sorted(order):
        raise SettingError(
            "start_from",
            f"has the channels {', '.join(earlier.channels)}; list them in that order in "
            "`variables`",
        )
    return in_units_of(earlier, file, place)[0]
