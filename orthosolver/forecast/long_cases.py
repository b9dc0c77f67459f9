"""Cases that are longer than a window, from the windows of a split that follow each other."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Int

from orthosolver.data.prepared import StoredSplit
from orthosolver.description.dataset import Description
from orthosolver.forecast.scoring import Cases, rollout_batch_size, stored_cases
from orthosolver.forecast.stepper import Stepper

WANTED_FRAMES, FEWEST_RUNS, MOST_WINDOWS = 50, 8, 512


@dataclass(frozen=True)
class LongCases:
    split: StoredSplit
    starts: Int[np.ndarray, " run"]
    windows: int  # in a row from each start

    @classmethod
    def of(cls, split: StoredSplit, data: Description, most_runs: int) -> "LongCases":
        total = min(len(split), MOST_WINDOWS)
        following = np.ones(total, int)
        for i in reversed(range(total - 1)):
            if np.array_equal(split[i, -1], split[i + 1, data.frames_in - 1], equal_nan=True):
                following[i] += following[i + 1]
        enough = np.sort(following)[-min(FEWEST_RUNS, math.ceil(total / 2))]
        windows = min(int(enough), math.ceil(WANTED_FRAMES / data.frames_out))
        starts = np.flatnonzero(following >= windows)
        return cls(split, starts[:: math.ceil(len(starts) / most_runs)], windows)

    def cases(self, model: Stepper) -> Iterator[Cases]:
        data = model.blueprint.data
        size = rollout_batch_size(model, self.windows * data.frames_out)
        constant = {each.name for each in data.constant_inputs}
        for first in range(0, len(self.starts), size):
            starts = self.starts[first : first + size]
            parts = [stored_cases(model, self.split, starts + n) for n in range(self.windows)]
            inputs = {
                name: own if name in constant else torch.cat([p.inputs[name] for p in parts], dim=1)
                for name, own in parts[0].inputs.items()
            }
            yield Cases(parts[0].history, torch.cat([each.truth for each in parts], dim=1), inputs)
