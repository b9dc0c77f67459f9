"""Prepare what a caller gives to `fit`, as `init` and the pipeline would."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from orthosolver.config.parse import parse
from orthosolver.config.schema import Data, LocalFile, Size, Split
from orthosolver.data.given_inputs import with_inputs
from orthosolver.data.matching import reading_for
from orthosolver.data.prepare import in_time_if_need_be, prepare_source
from orthosolver.data.readers import Trajectories
from orthosolver.data.readers.memory import Source, is_labelled, open_source, place_of
from orthosolver.data.readers.trajectories import MOST_POINTS_PER_AXIS, MOST_TRAJECTORIES
from orthosolver.data.whole_use import whole_use
from orthosolver.data.wrapping import with_periodic
from orthosolver.description.dataset import Description
from orthosolver.fitting.fine_tuning import in_terms_of
from orthosolver.fitting.keywords import Keywords
from orthosolver.support.errors import SettingError

NAME = "data"
_SIZE = Size(MOST_TRAJECTORIES, MOST_POINTS_PER_AXIS)
_DATA = {"local": {}, "frames_in": 10, "frames_out": 10, "space_stride": 1}
VALIDATION = 0.1


def prepare_for_fit(
    source: Source, keywords: Keywords, folder: Path, earlier: Description | None
) -> dict[str, Any]:
    """Returns the keywords that it settled. `earlier` is the data of a model to go on from."""
    place, given = place_of(source), dict(keywords.entry)
    periodic = given.pop("periodic", None)
    entry = parse(LocalFile, {"path": place, "windows": "all", **given})
    data, names = _data(keywords), [name for own in keywords.inputs.values() for name in own]
    if earlier:
        stated = reading_for(earlier.without_inputs(names), entry)
        entry = parse(LocalFile, vars(stated) | {"cycles": [each.name for each in earlier.cycles]})
    with open_source(source, entry, earlier, given=names) as file:
        file = with_inputs(file, keywords.inputs, entry.units or {}, place) if names else file
        file = in_terms_of(earlier, file, place) if earlier else file
        if periodic is None and earlier and len(earlier.grid) == len(file.grid):
            periodic = list(earlier.periodic)
        entry = _with_periodic(entry, file, periodic)
        is_file = place != NAME
        origin = f"the local {'folder' if Path(place).is_dir() else 'file'} {Path(place).name}"

        def prepare_with(entry: LocalFile) -> Data:
            settled = _with_windows(data, entry, file, keywords)
            prepare_source(
                file,
                Path(place),
                folder,
                name=NAME,
                origin=origin if is_file else "data in memory",
                periodic=False,
                data=settled,
                size=_SIZE,
            )
            return settled

        settled = in_time_if_need_be(entry, prepare_with)
        axes = {} if is_file else _axes_to_state(source, file)
    return axes | {"frames_in": settled.frames_in, "frames_out": settled.frames_out}


def _axes_to_state(source: Source, file: Trajectories) -> dict[str, Any]:
    """Labels will say the same again, but a guess from the values need not."""
    fullest = max(file.forms, key=lambda form: len(form.axes))
    return {} if is_labelled(source) else {"axes": fullest.stated}


def _with_windows(data: Data, entry: LocalFile, file: Trajectories, keywords: Keywords) -> Data:
    kept = keywords.windows.keys() & {"frames_in", "frames_out"}
    if len(kept) == 2 or data.frames_out == "rest" or entry.windows == "first":
        is_in_time = entry.split == "time" or (entry.split is None and file.count < 3)
        entry = replace(entry, gap=entry.gap or 0) if is_in_time else entry
    else:
        entry, data, _ = whole_use(file, entry, NAME, data, _SIZE, *kept)
    return replace(data, local={NAME: entry})


def _data(keywords: Keywords) -> Data:
    shares = {"validation": VALIDATION, "test": 0} | keywords.shares
    # params.yaml asks for a test split, but here all else is better spent on training.
    split = parse(Split, shares | {"test": shares["test"] or 1e-12})
    data = parse(Data, _DATA | keywords.windows | {"split": vars(split)})
    return replace(data, split=replace(split, test=shares["test"] or 0))


def _with_periodic(entry: LocalFile, file: Trajectories, periodic: Any) -> LocalFile:
    """One flag, a flag for each axis in order or by name, or the names of those that wrap."""
    if isinstance(periodic, bool | dict):
        return replace(
            entry, periodic=parse(LocalFile, {"path": ".", "periodic": periodic}).periodic
        )
    if not isinstance(periodic, list | None):
        raise SettingError(
            "periodic", f"must be True, False or the axes that wrap, not {periodic!r}"
        )
    if periodic and all(isinstance(each, bool) for each in periodic):
        if len(periodic) != len(file.axes):
            raise SettingError("periodic", f"needs a flag for each of {', '.join(file.axes)}")
        periodic = [axis for axis, wraps in zip(file.axes, periodic, strict=True) if wraps]
    roles = {own.name: axis for own, axis in zip(file.coordinates, file.axes, strict=True)}
    wrapping = periodic and [n if n in file.axes else roles.get(n, n) for n in periodic]
    return with_periodic(entry, file, wrapping, "periodic")
