"""Augmentation by the symmetries that a dataset is declared to have."""

import numpy as np
import torch

from orthosolver.config import schema
from orthosolver.description.dataset import Description
from orthosolver.support.errors import SettingError
from orthosolver.support.shapes import Field, Frames


class Symmetries:
    def __init__(self, settings: schema.Train, data: Description) -> None:
        self._kinds, self._data = settings.symmetries, data
        self._velocity = data.channel_indices(settings.velocity, "train.velocity")
        if len(self._velocity) not in (0, len(data.grid)):
            raise SettingError(
                "train.velocity", f"must name one channel for each of {len(data.grid)} axes"
            )
        if "swap" in self._kinds and len(set(zip(data.grid, data.periodic, strict=True))) > 1:
            raise SettingError(
                "train.symmetries", f"swap needs axes that are alike, not the grid {data.grid}"
            )

    def apply(self, physical: Frames, rng: np.random.Generator) -> Frames:
        """One random transformation of the whole batch, whose samples are independent anyway."""
        if not self._kinds:
            return physical
        channels, axes = list(physical.unbind(-1)), range(len(self._data.grid))
        if "swap" in self._kinds:
            order, before = rng.permutation(axes).tolist(), channels.copy()
            for component, axis in zip(self._velocity, order, strict=False):
                channels[component] = before[self._velocity[axis]]
            channels = [channel.permute(0, 1, *(2 + a for a in order)) for channel in channels]
        mirrored = [axis for axis in axes if "mirror" in self._kinds and rng.random() < 0.5]
        for axis in mirrored if self._velocity else ():
            channels[self._velocity[axis]] = -channels[self._velocity[axis]]
        frames = torch.stack(channels, dim=-1).flip([2 + axis for axis in mirrored])
        for axis in axes:
            if "shift" in self._kinds and self._data.periodic[axis]:
                frames = frames.roll(int(rng.integers(self._data.grid[axis])), 2 + axis)
        return frames

    def apply_with_inputs(
        self, physical: Frames, inputs: Frames, rng: np.random.Generator
    ) -> tuple[Frames, Field]:
        """`inputs` has one frame. It moves with the others, as scalars do."""
        both = torch.cat([physical, inputs.expand(*physical.shape[:-1], -1)], dim=-1)
        frames, moved = self.apply(both, rng).tensor_split([physical.shape[-1]], dim=-1)
        return frames, moved[:, 0]
