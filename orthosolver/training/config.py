"""All that decides a training run, and its length."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Any

import torch

from orthosolver.config import schema
from orthosolver.models.registry import NetworkClass
from orthosolver.nn.modules import count_weights
from orthosolver.surrogate.config import ModelConfig
from orthosolver.surrogate.storage import build

WIDTHS = range(2, 1025)


@dataclass(frozen=True)
class RunConfig:
    model: ModelConfig
    training: schema.Train
    seed: int
    network_class: NetworkClass | None = None  # a user's
    device: schema.Device = "auto"
    # For a network that has losses of its own:
    objective: schema.Objective | None = None
    dropped: tuple[str, ...] = ()
    guessed: tuple[str, ...] = ()  # the keys that trials and the trained network may still change


@dataclass(frozen=True)
class Plan:
    steps: int
    steps_per_epoch: int
    batch_size: int


def first_target(settings: schema.Train, config: ModelConfig) -> int:
    """The first frame of a training run that a model learns to predict."""
    data = config.data
    is_whole = data.whole_frames or settings.targets == "all"
    return config.encoding.frames_read if is_whole else data.frames_in


def epoch_size(settings: schema.Train, config: ModelConfig) -> int:
    """The targets in the training runs. Of whole runs it counts the first frames too."""
    data = config.data
    runs, frames, *_ = data.shape("train")
    return data.whole_frames or runs * (frames - first_target(settings, config))


def make_plan(settings: schema.Train, config: ModelConfig) -> Plan:
    steps_per_epoch = math.ceil(epoch_size(settings, config) / settings.batch_size)
    steps = (settings.steps or 0) + (settings.epochs or 0) * steps_per_epoch
    return Plan(steps, steps_per_epoch, settings.batch_size)


def as_heavy_as(config: ModelConfig, **other: Any) -> ModelConfig:
    """At the width that is nearest in weights to the same model with the `other` settings."""

    def changed(**settings: Any) -> ModelConfig:
        return replace(config, settings=config.settings | settings)

    def weights(**settings: Any) -> int:
        with torch.device("meta"):
            return count_weights(build(changed(**settings)))

    wanted = weights(**other)
    above = bisect_left(WIDTHS, wanted, key=lambda width: weights(width=width))
    nearest = WIDTHS[max(0, above - 1) : above + 1]
    return changed(width=min(nearest, key=lambda width: abs(weights(width=width) - wanted)))
