"""Sort the keywords of `fit`, which are the keys of params.yaml without their sections, and prepare
the data as they say."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from orthosolver.config import schema
from orthosolver.config.parsing import parse, plain
from orthosolver.config.schema import Data, LocalFile, Size, Split
from orthosolver.data.channel_matching import in_terms_of
from orthosolver.data.describing import whole_use
from orthosolver.data.given_inputs import ROLES, with_inputs
from orthosolver.data.io import Trajectories
from orthosolver.data.io.memory import Source, is_labelled, open_source, place_of
from orthosolver.data.io.trajectories import MOST_POINTS_PER_AXIS, MOST_TRAJECTORIES
from orthosolver.data.matching import reading_for
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.periodicity import with_periodic
from orthosolver.data.prepare import in_time_if_need_be, prepare_source
from orthosolver.models.registry import NetworkClass, of_another_form, settings_of
from orthosolver.training.auto.resolving import has_modes
from orthosolver.utils.errors import OrthoSolverError, SettingError, suggest

ENTRY = tuple(each.name for each in fields(schema.LocalFile) if each.name != "path")
WINDOWS = ("frames_in", "frames_out", "first_frame", "time_stride", "space_stride")
SHARES = ("validation", "test")
TRAINING = tuple(key for key in schema.TRAINING if key != "processes")
LOSSES = ("objective", "drop")
_KEYWORDS = "|".join([*ENTRY, *WINDOWS, *SHARES, *TRAINING, *schema.ENCODING])
_SECTIONS = re.compile(
    r"(params\.yaml: )?\b(data\.local\.\w+|data(\.split)?|train|networks\.\w+)\."
    rf"(?=({_KEYWORDS})\b)|^networks\.\w+\."
)

NAME = "data"
_SIZE = Size(MOST_TRAJECTORIES, MOST_POINTS_PER_AXIS)


@dataclass(frozen=True)
class Keywords:
    entry: dict[str, Any]
    windows: dict[str, Any]
    shares: dict[str, Any]
    encoding: dict[str, Any]
    settings: dict[str, Any]
    training: dict[str, Any]
    losses: dict[str, Any]
    inputs: dict[
        Any, Mapping[str, Any]
    ]  # parameters, static fields and forcings that come as arrays

    @classmethod
    def of(cls, given: Mapping[str, Any], network_class: NetworkClass) -> "Keywords":
        """Where a class has a setting of the same name as one of ours, the class gets it."""
        own = tuple(settings_of(network_class))
        losses = LOSSES if has_modes(network_class) else ()
        groups = {"settings": own, "entry": ENTRY, "windows": WINDOWS, "shares": SHARES}
        groups |= {"encoding": schema.ENCODING, "training": TRAINING, "losses": losses}
        parts: dict[str, dict[str, Any]] = {name: {} for name in groups}
        parts["inputs"] = {
            k: v for k, v in given.items() if k in ROLES and k not in own and isinstance(v, Mapping)
        }
        for key, value in given.items():
            if key in parts["inputs"]:
                continue
            home = next((name for name, keys in groups.items() if key in keys), None)
            if home is None:
                known = [key for keys in groups.values() for key in keys]
                advice = of_another_form(network_class, key) or suggest(key, known, len(own))
                raise SettingError(
                    key, f"is no setting of fit or of {network_class.__name__}; {advice}"
                )
            parts[home][key] = plain(key, value)
        return cls(**parts)

    def as_profile(self, architecture: str) -> schema.Profile:
        """They are laid over a profile as the top level of params.yaml is."""
        return schema.Profile(
            encoding=self.encoding,
            networks={architecture: self.settings},
            train=self.training,
            objective=self.losses.get("objective", {}),
        )

    @property
    def dropped(self) -> tuple[str, ...]:
        return parse(tuple[schema.Ablation, ...], self.losses.get("drop", ()), "drop")


@contextmanager
def named_as_keywords() -> Iterator[None]:
    """Messages name a setting without its section of params.yaml."""
    try:
        yield
    except OrthoSolverError as error:
        error.args = (_SECTIONS.sub("", str(error)),)
        raise


def prepare_for_fit(
    source: Source, keywords: Keywords, folder: Path, earlier: Metadata | None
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
    axes = ["point" if axis == "x" and file.mesh is not None else axis for axis in fullest.stated]
    return {} if is_labelled(source) else {"axes": axes}


def _with_windows(data: Data, entry: LocalFile, file: Trajectories, keywords: Keywords) -> Data:
    kept = keywords.windows.keys() & {"frames_in", "frames_out"}
    if len(kept) == 2 or data.frames_out == "rest" or entry.windows == "first":
        is_in_time = entry.split == "time" or (entry.split is None and file.count < 3)
        entry = replace(entry, gap=entry.gap or 0) if is_in_time else entry
    else:
        entry, data, _ = whole_use(file, entry, NAME, data, _SIZE, *kept)
    return replace(data, local={NAME: entry})


def _data(keywords: Keywords) -> Data:
    shares = {"test": 0} | keywords.shares
    # params.yaml asks for a test split, but here all else is better spent on training.
    split = parse(Split, shares | {"test": shares["test"] or 1e-12})
    data = parse(Data, {"space_stride": 1} | keywords.windows | {"split": vars(split)})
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
        periodic = [
            axis for axis, is_periodic in zip(file.axes, periodic, strict=True) if is_periodic
        ]
    roles = {own.name: axis for own, axis in zip(file.coordinates, file.axes, strict=True)}
    wrapping = periodic and [n if n in file.axes else roles.get(n, n) for n in periodic]
    return with_periodic(entry, file, wrapping, "periodic")
