"""Go on from a trained model, on other data."""

from dataclasses import replace
from typing import Any

from orthosolver.config.parse import plain
from orthosolver.data.channel_matching import match_channels
from orthosolver.data.readers import Trajectories
from orthosolver.data.unit_matching import in_units_of
from orthosolver.description.dataset import Description
from orthosolver.fitting.keywords import Keywords
from orthosolver.forecast.blueprint import Blueprint
from orthosolver.layers.patches import patch_shape
from orthosolver.support.errors import SettingError

LEARNING_RATE = 0.002


def require_same_network(keywords: Keywords, earlier: Blueprint) -> None:
    fixed = vars(earlier.framing) | earlier.settings
    for key, value in (keywords.framing | keywords.settings).items():
        if value != plain(key, fixed.get(key)):
            raise SettingError(key, f"is {fixed.get(key)} in start_from, and cannot change")


def in_terms_of(earlier: Description, file: Trajectories, place: object) -> Trajectories:
    """In the units that the weights read. `continued` refuses another number of channels."""
    if len(file.channels) != len(earlier.channels):
        return file
    if (order := match_channels(earlier, file, place)) != sorted(order):
        raise SettingError(
            "start_from",
            f"has the channels {', '.join(earlier.channels)}; list them in that order in "
            "`variables`",
        )
    return in_units_of(earlier, file, place)[0]


def continued(earlier: Blueprint, data: Description) -> Blueprint:
    """The weights go on reading each input as they did. Grid and time step may differ."""
    was, now = earlier.data, _shape(earlier, data)
    for what, before in _shape(earlier, was).items():
        if before != now[what]:
            raise SettingError(
                "start_from", f"has {before} for {what}, and the data has {now[what]}"
            )
    if earlier.framing.frames_read > data.frames_in:
        raise SettingError(
            "start_from", f"reads {earlier.framing.frames_read} frames; raise frames_in"
        )
    logarithmic = was.channel_indices(earlier.framing.log_channels, "start_from")
    for number in logarithmic:
        if data.meaning.low[number] <= 0:
            raise SettingError("start_from", f"needs {data.channels[number]} to stay above 0")
    inputs = tuple(
        replace(old, low=new.low, high=new.high)
        for old, new in zip(was.inputs, data.inputs, strict=True)
    )
    for old, new in zip(was.inputs, data.inputs, strict=True):
        if (not old.std and new.std) or (old.logarithmic and new.low <= 0):
            raise SettingError("start_from", f"cannot read these values of {old.name}; train anew")
    framing = replace(earlier.framing, log_channels=tuple(data.channels[n] for n in logarithmic))
    blueprint = replace(earlier, framing=framing, data=replace(data, inputs=inputs))
    return blueprint if data.grid == was.grid else blueprint.with_patches_kept()


def _shape(model: Blueprint, data: Description) -> dict[str, Any]:
    """All of the data that the shapes of the weights depend on."""
    has_map = model.floor is not None and model.floor.on_anomalies
    is_padded = model.padded or data.grid != model.data.grid
    return {
        "the periodic axes": data.periodic,
        "the number of channels": len(data.channels),
        "the inputs": [each.name for each in data.inputs],
        "a mask": bool(data.mask),
        "the patches": patch_shape(data.grid, model.framing.patch, padded=is_padded),
        "the grid": data.grid if has_map or "rank" in model.settings else None,
        "the seasons": data.meaning.seasons if has_map else None,
    }
