"""Mirror a field or swap its axes, and turn its vectors with it."""

from collections.abc import Sequence
from itertools import product

import torch

from orthosolver.description.dataset import Description
from orthosolver.support.errors import SettingError
from orthosolver.support.shapes import Frames

# A vector's or a matrix's channels, by the axes that each points along.
Components = dict[tuple[int, ...], int]


def turned(
    physical: Frames,
    vectors: Sequence[Components],
    order: Sequence[int] | None,
    mirrored: Sequence[int],
) -> Frames:
    """With the axes put in `order`, and then some of them reversed."""
    channels = list(physical.unbind(-1))
    if order:
        before = channels.copy()
        for vector in vectors:
            for along, channel in vector.items():
                channels[channel] = before[vector[tuple(order[axis] for axis in along)]]
        channels = [channel.permute(0, 1, *(2 + a for a in order)) for channel in channels]
    for along, channel in (pair for vector in vectors for pair in vector.items()):
        if sum(axis in mirrored for axis in along) % 2:
            channels[channel] = -channels[channel]
    return torch.stack(channels, dim=-1).flip([2 + axis for axis in mirrored])


def vectors_of(data: Description, stated: Sequence[str]) -> list[Components]:
    """Those of the data's description, and the `stated` velocity. Inputs follow the channels."""
    axes, velocity = range(len(data.grid)), data.channel_indices(stated, "train.velocity")
    if len(velocity) not in (0, len(axes)):
        raise SettingError("train.velocity", f"must name one channel for each of {len(axes)} axes")
    names, found = [*data.channels, *(each.name for each in data.inputs)], []
    for vector in data.meaning.vectors or ():
        directions = product(axes, repeat=1 if len(vector) == len(axes) else 2)
        found.append({d: names.index(n) for d, n in zip(directions, vector, strict=True) if n})
    others = [each for each in found if not set(each.values()) & set(velocity)]
    declared: Components = {(axis,): channel for axis, channel in enumerate(velocity)}
    return [*others, declared] if velocity else others
