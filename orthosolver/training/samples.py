"""What is measured on samples of prepared data: the scales of logarithms, and the noise."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn

from orthosolver.config import schema
from orthosolver.config.params import default_settings
from orthosolver.config.parsing import parse
from orthosolver.data.imperfect import ORDER, VALUES_FOR_NOISE, noise_shares
from orthosolver.data.metadata.statistics import measure
from orthosolver.data.prepared import (
    StoredSplit,
    checksums_of,
    read_maps,
    read_metadata,
    read_split,
)
from orthosolver.nn.geometry import Grid
from orthosolver.nn.mesh import Unstructured
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.config import ModelConfig
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.training.batches import Batch, Batches
from orthosolver.transforms.reference import with_cycles
from orthosolver.utils.errors import SettingError
from orthosolver.utils.shapes import Field, Frames

MOST_VALUES = 2**21
FEWEST_WINDOWS, FEWEST_FOR_LOCAL = 32, 8  # however large a frame is

ALL_OF_THE_NOISE = 1.1  # of its variance, which is only an estimate


class NoNetwork(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, periodic: Sequence[bool]) -> None:
        super().__init__()
        self._channels = out_channels

    def forward(self, features: Field) -> Field:
        return features.new_zeros(*features.shape[:-1], self._channels)


def scaled_only(prepared: Path, frames: int, logarithmic: tuple[str, ...]) -> FieldSurrogate:
    """A model that has no network, with the scales of one that reads these frames."""
    encoding = schema.Encoding(frames, "increment", "nonperiodic", 1, logarithmic)
    data = with_cycles(read_metadata(prepared))
    model = FieldSurrogate(ModelConfig("orthosolver", encoding, {}, data), NoNetwork)
    model.settle_on(read_maps(prepared))
    fit_scales(model, read_split(prepared, "train"))
    return model


def sample_of(model: Surrogate, prepared: Path, split: str = "train") -> Batch:
    """With no noise and no symmetry."""
    data, frames = model.config.data, model.config.encoding.frames_read + 1
    plain = {"input_noise": 0, "symmetries": (), "damping": 0, "scale_by_activity": False}
    plain |= {"batch_size": 1, "lr": 1, "noisy_share": 1, "tile": 0, "focus": 0}
    training = parse(schema.Train, default_settings().training | plain)
    stored = read_split(prepared, split)
    count = MOST_VALUES // (frames * math.prod(data.grid) * len(data.channels))
    count = min(max(FEWEST_WINDOWS, count), len(Batches(stored, model, training, 0)))
    return Batches(stored, model, replace(training, batch_size=count), 0).draw(1)


def few_of(sample: Batch) -> Batch:
    """For what is measured locally, of which a large frame has many examples."""
    some = slice(max(FEWEST_FOR_LOCAL, MOST_VALUES // sample.window[0].numel()))
    return Batch(
        sample.window[some], None if sample.conditions is None else sample.conditions[some]
    )


def fit_scales(model: Surrogate, train: StoredSplit) -> None:
    """The prepared data's statistics are of plain values, so they are measured again."""
    data, logarithmic = model.config.data, model.scaling.logarithms.knees
    if not logarithmic:
        return

    def trajectories() -> Iterator[np.ndarray]:
        for index in range(len(train)):
            values = train[index] * data.statistics.std + data.statistics.mean
            for channel in logarithmic:
                if (lowest := np.nanmin(values[..., channel])) <= 0:
                    raise SettingError(
                        f"networks.{model.config.architecture}.log_channels",
                        f"{data.channels[channel]} must stay above 0, but reaches {lowest:.3g} in "
                        f"training trajectory {index}",
                    )
                values[..., channel] = np.log(values[..., channel])
            yield values

    model.scaling.set_to(measure(trajectories(), data.frames_in))


def noise_in(prepared: Path) -> tuple[float, ...]:
    """For each channel, in physical units: the deviation of what is new at each point and frame."""
    return _noise_in(prepared, checksums_of(prepared))


@functools.lru_cache(maxsize=8)
def _noise_in(prepared: Path, contents: object) -> tuple[float, ...]:
    data, split = read_metadata(prepared), read_split(prepared, "train")
    frames = min(ORDER + 1, split.shape[1])
    most = max(1, VALUES_FOR_NOISE // (frames * math.prod(split.shape[2:])))
    windows = range(0, len(split), math.ceil(len(split) / most))
    values = np.stack([split[each, -frames:] for each in windows]).astype(float)
    return tuple((noise_shares(values, read_maps(prepared).mesh) * data.statistics.std).tolist())


def denoised(frames: Frames, noise: Sequence[float], grid: Grid) -> Frames:
    """Each channel is smoothed as far as that takes no more from it than its `noise`."""

    def smoothed(field: Field, deviation: float) -> Field:
        sides = [1] * len(grid.shape)
        while 16 * sides[0] <= max(grid.shape) and not isinstance(grid, Unstructured):
            detail = grid.fine_detail(field, wider := [2 * side for side in sides])
            if not detail.square().nanmean() < ALL_OF_THE_NOISE * deviation**2:
                break
            sides = wider
        # Twice, since one mean lets through enough to spoil a slope.
        return grid.moving_mean(grid.moving_mean(field, sides), sides)

    channels = zip(frames.flatten(0, 1).split(1, dim=-1), noise, strict=True)
    return torch.cat([smoothed(*each) for each in channels], dim=-1).view_as(frames)
