"""Augmentation by the symmetries that a dataset is declared to have."""

import math
from collections.abc import Sequence

import numpy as np
import torch

from orthosolver.config import schema
from orthosolver.description.dataset import Description
from orthosolver.forecast.turning import Components, turned, vectors_of
from orthosolver.support.errors import SettingError
from orthosolver.support.notices import warn
from orthosolver.support.shapes import Field, Frames


class Symmetries:
    def __init__(self, settings: schema.Train, data: Description) -> None:
        self._kinds, self._data = settings.symmetries, data
        self._vectors = vectors_of(data, settings.velocity)
        if "swap" in self._kinds:
            require_swappable(data, self._vectors)

    def apply(self, physical: Frames, rng: np.random.Generator) -> Frames:
        """One random transformation of the whole batch, whose samples are independent anyway."""
        if not self._kinds:
            return physical
        axes = range(len(self._data.grid))
        order = rng.permutation(axes).tolist() if "swap" in self._kinds else None
        mirrored = [axis for axis in axes if "mirror" in self._kinds and rng.random() < 0.5]
        frames = turned(physical, self._vectors, order, mirrored)
        for axis in axes:
            if "shift" in self._kinds and self._data.periodic[axis]:
                frames = frames.roll(int(rng.integers(self._data.grid[axis])), 2 + axis)
        return frames

    def apply_with_inputs(
        self, physical: Frames, inputs: Frames, rng: np.random.Generator
    ) -> tuple[Frames, Field]:
        """`inputs` has one frame. It moves with the others."""
        both = torch.cat([physical, inputs.expand(*physical.shape[:-1], -1)], dim=-1)
        frames, moved = self.apply(both, rng).tensor_split([physical.shape[-1]], dim=-1)
        return frames, moved[:, 0]


def warn_of_unknown_vectors(settings: schema.Train, data: Description) -> None:
    turns = sorted({"mirror", "swap"} & set(settings.symmetries))
    if turns and data.meaning.vectors is None and not settings.velocity:
        warn(
            f"train.symmetries: {turns[0]} takes {', '.join(data.channels)} as scalars, since "
            "nothing says which are a vector's components, such as a velocity's. State `vectors` "
            "in the dataset's entry, or `vectors: []` if there is none"
        )


def require_swappable(data: Description, vectors: Sequence[Components]) -> None:
    if len(set(zip(data.grid, data.periodic, strict=True))) > 1:
        raise SettingError(
            "train.symmetries", f"swap needs axes that are alike, not the grid {data.grid}"
        )
    known = [axis for axis in data.meaning.axes if axis.spacing]
    if any(not math.isclose(a.spacing or 0, known[0].spacing or 0, rel_tol=0.01) for a in known):
        spacings = " and ".join(f"{axis.spacing:.6g} along {axis.name}" for axis in known)
        raise SettingError("train.symmetries", f"swap needs one spacing, not {spacings}")
    if any(len(each) != len(data.grid) ** len(next(iter(each))) for each in vectors):
        raise SettingError("train.symmetries", "swap needs every component of each vector")
