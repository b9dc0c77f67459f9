"""Fit the change per frame as a polynomial of a few neighbours, and find that law's symmetries."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.config.schema import Symmetry
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.nn.geometry import Grid
from orthosolver.nn.pod import ridge_solve
from orthosolver.transforms.symmetry import require_swappable, turned, vectors_of
from orthosolver.utils.errors import SettingError
from orthosolver.utils.shapes import Frames

MOST_INPUTS, LARGEST_KERNEL = 27, 15
MOST_FRAMES, MOST_ROWS = 512, 2**14
ROWS_PER_TERM = 10  # or the fit would be chance
CLOSE_FIT = 0.1  # of the change per frame

NEARLY_AS_WELL, ROUNDING = 1.04, 1e-5


class Rows(NamedTuple):
    terms: Float[Tensor, "row term"]
    changes: Float[Tensor, "row channel"]
    gram: Float[Tensor, "term term"]


@dataclass(frozen=True)
class LocalLaw:
    blocks: Float[Tensor, "pair place 2 *kernel channel"]  # of successive frames, in physical units
    data: Metadata

    @classmethod
    def of(cls, pairs: Frames, data: Metadata) -> "LocalLaw | None":
        """None if there are too many channels, or too few points away from walls and masks."""
        if data.mesh_axes:
            return None
        grid = Grid(data.grid, data.periodic)
        pairs, is_out = pairs[:: math.ceil(len(pairs) / MOST_FRAMES)], pairs.isnan().any((0, 1, -1))
        for axis in (axis for axis, is_periodic in enumerate(data.periodic) if not is_periodic):
            is_out.index_fill_(axis, torch.tensor([0, data.grid[axis] - 1]), True)
        for kernel_size in reversed(range(3, min(LARGEST_KERNEL, grid.widest_kernel) + 1, 2)):
            if (inputs := len(data.channels) * kernel_size ** len(data.grid)) > MOST_INPUTS:
                continue
            near = grid.moving_mean(is_out[None, ..., None].float(), [kernel_size] * len(data.grid))
            is_free = near[0, ..., 0] == 0
            if len(pairs) * is_free.sum() >= ROWS_PER_TERM * (inputs + 2) ** 2 / 2:
                break
        else:
            return None
        free = is_free.nonzero()
        ranks = torch.randperm(len(free), generator=torch.Generator().manual_seed(0))
        places, reach = free[ranks < MOST_ROWS // len(pairs)], kernel_size // 2
        offsets = torch.meshgrid([torch.arange(-reach, reach + 1)] * len(data.grid), indexing="ij")
        index = (places[:, *[None] * len(offsets)] + torch.stack(offsets, -1)) % torch.tensor(
            data.grid
        )
        return cls(
            pairs.movedim((0, 1), (-3, -2))[index.unbind(-1)].movedim((-3, -2), (0, 2)), data
        )

    def turned(
        self, velocity: Sequence[str], order: Sequence[int] | None, mirrored: Sequence[int]
    ) -> "LocalLaw":
        """At the same places, so that neither has harder ones."""
        moved = turned(self.blocks.flatten(0, 1), vectors_of(self.data, velocity), order, mirrored)
        return replace(self, blocks=moved.view_as(self.blocks))

    @cached_property
    def over_frames(self) -> Rows:
        """Less each place's mean over the frames."""
        return self._centred(0)

    @cached_property
    def over_places(self) -> Rows:
        """Less each frame's mean over the places."""
        return self._centred(1)

    def _centred(self, axis: int) -> Rows:
        scales, (before, after) = self.data.statistics, self.blocks.flatten(3, -2).unbind(2)
        mean, std, step = before.new_tensor([scales.mean, scales.std, scales.step])
        around, centre = (before - mean) / std, before.shape[2] // 2
        linear = torch.nn.functional.pad(around.flatten(2), (0, 1), value=1)
        products = [linear[..., n, None] * linear[..., n:] for n in range(linear.shape[2])]
        cubic = around[:, :, centre, :, None].square() * around.flatten(2)[:, :, None]
        terms = torch.cat([*products, cubic.flatten(2)], dim=-1)
        both = terms, (after - before)[:, :, centre] / step
        terms, changes = ((each - each.mean(axis, keepdim=True)).flatten(0, 1) for each in both)
        return Rows(terms, changes, terms.T @ terms)


def left_by_fit(parts: Sequence[Rows]) -> float:
    """What the best fit to all of them leaves, in the channel where that is most."""
    gram = torch.stack([each.gram for each in parts]).sum(dim=0)
    moments = torch.stack([each.terms.T @ each.changes for each in parts]).sum(dim=0)
    weights = ridge_solve(gram, moments, 1e-12)
    left = torch.cat([each.changes - each.terms @ weights for each in parts])
    return left.square().mean(dim=0).sqrt().max().item()


def find_turns(law: LocalLaw) -> tuple[tuple[Symmetry, ...], tuple[str, ...]]:
    """The symmetries, and the channels that they take as a velocity. The grid is periodic.

    A mirror or a swap passes if one fit of a local law also suits the transformed frames, nearly as
    well. That shows nothing where the fit is poor, so none is claimed there.
    """
    data = law.data
    # Each frame's mean is left out, since it may follow from the whole field.
    axes, own = range(len(data.grid)), law.over_places
    if not (alone := left_by_fit([own])) < CLOSE_FIT:
        return (), ()

    def holds(
        velocity: Sequence[str], order: Sequence[int] | None, mirrored: Sequence[int]
    ) -> bool:
        both = [own, law.turned(velocity, order, mirrored).over_places]
        return left_by_fit(both) < NEARLY_AS_WELL * alone + ROUNDING

    def found(velocity: tuple[str, ...]) -> Iterator[Symmetry]:
        if all(holds(velocity, None, [axis]) for axis in axes):
            yield "mirror"
        with suppress(SettingError):
            require_swappable(data, vectors_of(data, velocity))
            if (orders := [*permutations(axes)][1:]) and all(
                holds(velocity, o, []) for o in orders
            ):
                yield "swap"

    # A channel that keeps one sign is no velocity, though some function could fit its negative too.
    scales = zip(data.channels, data.statistics.mean, data.statistics.std, strict=True)
    signed = [name for name, mean, std in scales if abs(mean) < std / 2]
    guesses = permutations(signed, len(axes)) if data.vectors is None else ()
    turns = {velocity: tuple(found(velocity)) for velocity in [(), *guesses]}
    best = max(turns, key=lambda velocity: len(turns[velocity]))
    return turns[best], best
