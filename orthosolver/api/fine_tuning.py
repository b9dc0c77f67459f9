"""Go on from a trained model, on other data."""

from dataclasses import replace
from typing import Any

from orthosolver.api.keywords import Keywords
from orthosolver.config.parsing import plain
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.nn.patches import patch_shape
from orthosolver.surrogate.config import ModelConfig
from orthosolver.utils.errors import SettingError


def require_same_network(keywords: Keywords, earlier: ModelConfig) -> None:
    fixed = vars(earlier.encoding) | earlier.settings
    for key, value in (keywords.encoding | keywords.settings).items():
        if value != plain(key, fixed.get(key)):
            raise SettingError(key, f"is {fixed.get(key)} in start_from, and cannot change")


def continued(earlier: ModelConfig, data: Metadata) -> ModelConfig:
    """The weights go on reading each input as they did. Grid and time step may differ."""
    was, now = earlier.data, _shape(earlier, data)
    for what, before in _shape(earlier, was).items():
        if before != now[what]:
            raise SettingError(
                "start_from", f"has {before} for {what}, and the data has {now[what]}"
            )
    if earlier.encoding.frames_read > data.frames_in:
        raise SettingError(
            "start_from", f"reads {earlier.encoding.frames_read} frames; raise frames_in"
        )
    logarithmic = was.channel_indices(earlier.encoding.log_channels, "start_from")
    for number in logarithmic:
        if data.low[number] <= 0:
            raise SettingError("start_from", f"needs {data.channels[number]} to stay above 0")
    inputs = tuple(
        replace(old, low=new.low, high=new.high)
        for old, new in zip(was.inputs, data.inputs, strict=True)
    )
    for old, new in zip(was.inputs, data.inputs, strict=True):
        if (not old.std and new.std) or (old.logarithmic and new.low <= 0):
            raise SettingError("start_from", f"cannot read these values of {old.name}; train anew")
    encoding = replace(earlier.encoding, log_channels=tuple(data.channels[n] for n in logarithmic))
    config = replace(earlier, encoding=encoding, data=replace(data, inputs=inputs))
    return config if data.grid == was.grid else config.with_patches_kept()


def _shape(model: ModelConfig, data: Metadata) -> dict[str, Any]:
    """All of the data that the shapes of the weights depend on."""
    has_map = model.reference is not None and model.reference.on_anomalies
    is_padded = model.padded or data.grid != model.data.grid
    return {
        "the periodic axes": data.periodic,
        "the number of channels": len(data.channels),
        "the inputs": [each.name for each in data.inputs],
        "a mask": bool(data.mask),
        "the patches": patch_shape(data.grid, model.encoding.patch, padded=is_padded),
        "the axes of a mesh": data.mesh_axes,
        "the grid": data.grid if has_map or "rank" in model.settings else None,
        "the seasons": data.seasons if has_map else None,
    }
