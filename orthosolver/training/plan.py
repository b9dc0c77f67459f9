"""The length of a run."""

import math
from dataclasses import dataclass

from orthosolver.config import schema
from orthosolver.description.dataset import Description


@dataclass(frozen=True)
class Plan:
    steps: int
    steps_per_epoch: int
    batch_size: int


def make_plan(settings: schema.Train, data: Description) -> Plan:
    """An epoch has each predicted frame of each training trajectory as a target once."""
    steps_per_epoch = math.ceil(data.training_targets / settings.batch_size)
    steps = (settings.steps or 0) + (settings.epochs or 0) * steps_per_epoch
    return Plan(steps, steps_per_epoch, settings.batch_size)
