"""Find a model's channels among a file's."""

import re

from orthosolver.data.readers import Trajectories
from orthosolver.description.dataset import Description
from orthosolver.description.units import factor
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import note, warn


def match_channels(data: Description, file: Trajectories, place: object) -> list[int]:
    """By name, and those that are left by position. Returns where the file has each."""
    order = [_find(name, file) for name in data.channels]
    order = [None if order.count(each) > 1 else each for each in order]
    rest = [number for number in range(len(file.channels)) if number not in order]
    if None in order and len(rest) != order.count(None):
        raise unlike(data, file, place)
    by_position = iter(rest)
    found = [next(by_position) if each is None else each for each in order]
    taken = [
        f"{file.channels[number]} as {name}"
        for name, number, named in zip(data.channels, found, order, strict=True)
        if named is None
    ]
    # Numbers say nothing that could disagree, and nor does the one name of a lone channel.
    is_unnamed = _are_numbers(file.channels) or _are_numbers(data.channels)
    if taken and not is_unnamed and (len(found) > 1 or _are_two_quantities(data, file)):
        warn(
            f"{place}: the names differ from the model's, so by position it read {', '.join(taken)}"
        )
    elif found != sorted(found):
        note(f"{place}: put the channels in the model's order, {', '.join(data.channels)}")
    for name, units, number in zip(data.channels, data.meaning.units, found, strict=False):
        if factor(file.units[number], units) != 1:
            warn(f"{place}: has {name} in {file.units[number]}, but the model has it in {units}")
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


def _are_numbers(channels: tuple[str, ...]) -> bool:
    stem = channels[0].removesuffix("0")
    return channels == tuple(f"{stem}{number}" for number in range(len(channels)))


def _are_two_quantities(data: Description, file: Trajectories) -> bool:
    """u is what a field is called when its file gives it no name."""
    return "u" not in (*data.channels, *file.channels)
