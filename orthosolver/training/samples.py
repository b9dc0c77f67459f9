"""A batch of plain windows from prepared data, to measure it and to fit floors on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from torch import nn

from orthosolver.config import schema
from orthosolver.config.defaults import RECIPE
from orthosolver.config.parse import parse
from orthosolver.data.prepared import read_description, read_maps, read_split
from orthosolver.forecast.blueprint import Blueprint
from orthosolver.forecast.floor import with_cycles
from orthosolver.forecast.stepper import Stepper
from orthosolver.support.shapes import Field, Frames
from orthosolver.training.batches import Batches
from orthosolver.training.scales import fit_scales

MOST_VALUES = 2**21
FEWEST_WINDOWS = 32  # however large a frame is


class NoNetwork(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, periodic: Sequence[bool]) -> None:
        super().__init__()
        self._channels = out_channels

    def forward(self, features: Field) -> Field:
        return features.new_zeros(*features.shape[:-1], self._channels)


@dataclass(frozen=True)
class Sample:
    window: Frames  # normalized: the frames read, and then the next
    conditions: Field | None


def scaled_only(prepared: Path, frames: int, logarithmic: tuple[str, ...]) -> Stepper:
    """A model that has no network, with the scales of one that reads these frames."""
    framing = schema.Framing(frames, "increment", "nonperiodic", 1, logarithmic)
    data = with_cycles(read_description(prepared))
    model = Stepper(Blueprint("orthosolver", framing, {}, data), NoNetwork)
    model.maps = read_maps(prepared)
    fit_scales(model, read_split(prepared, "train"))
    return model


def sample_of(model: Stepper, prepared: Path, split: str = "train") -> Sample:
    """With no noise and no symmetry."""
    data, frames = model.blueprint.data, model.blueprint.framing.frames_read + 1
    plain = {"input_noise": 0, "symmetries": (), "damping": 0, "scale_by_activity": False}
    recipe = parse(schema.Train, RECIPE | plain | {"batch_size": 1})
    stored = read_split(prepared, split)
    count = MOST_VALUES // (frames * math.prod(data.grid) * len(data.channels))
    count = min(max(FEWEST_WINDOWS, count), len(Batches(stored, model, recipe, 0)))
    window, _, conditions = Batches(stored, model, replace(recipe, batch_size=count), 0).draw(1)
    return Sample(window, conditions)
