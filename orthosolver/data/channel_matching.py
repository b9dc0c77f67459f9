"""Find a model's channels among a file's."""

import re

from orthosolver.data.readers import Trajectories
from orthosolver.description.dataset import Description
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import note

# What readers and people call an array that has no name of its own.
_NO_NAMES = {"u", "arr_0", "array", "data", "field", "fields", "tensor", "values", "solution"}
_NO_NAMES |= {"__xarray_dataarray_variable__"}


def match_channels(data: Description, file: Trajectories, place: object) -> list[int]:
    """By name, or in order if either side has no names. Returns where the file has each."""
    order = [_find(name, file) for name in data.channels]
    order = [None if order.count(each) > 1 else each for each in order]
    found = [each for each in order if each is not None]
    if len(found) < len(order):
        if len(file.channels) != len(order):
            raise unlike(data, file, place)
        only_counts = file.channels == data.meaning.aliases  # the same variable, unlabelled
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


def unlike(data: Description, file: Trajectories, place: object) -> OrthoSolverError:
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
