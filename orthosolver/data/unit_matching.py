"""Bring a file's channels and inputs into a model's units."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from orthosolver.data.readers.trajectories import Selection, Trajectories
from orthosolver.description.dataset import Description
from orthosolver.description.units import SAME, Conversion, conversion
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import note

Read = Callable[[int, Selection], np.ndarray]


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
    data: Description, file: Trajectories, place: object
) -> tuple[Trajectories, list[Conversion]]:
    """`file` has the model's channels in its order. Also returns what is done to each of them."""
    wanted, own = data.meaning.units or [""] * len(data.channels), dict(file.input_units)
    channels = [
        conversion_for(*each, place) for each in zip(data.channels, file.units, wanted, strict=True)
    ]
    names = (*file.parameters, *file.static, *file.forcing)
    known = {name: data.meaning.units_of_input(name) for name in names}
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
