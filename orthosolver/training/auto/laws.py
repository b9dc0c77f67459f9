"""Fit the change per frame as a polynomial of a few neighbours, and find that law's symmetries."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Literal

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from orthosolver.config.schema import Symmetry
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.nn.geometry import Grid, windows
from orthosolver.transforms.symmetry import require_swappable, turned, vectors_of
from orthosolver.utils.errors import SettingError
from orthosolver.utils.shapes import Frames

MOST_INPUTS, LARGEST_KERNEL = 27, 15
MOST_FRAMES, MOST_ROWS = 512, 2**14
ROWS_PER_TERM = 10  # or the fit would be chance
CLOSE_FIT = 0.1  # of the change per frame

Rows = tuple[Float[Tensor, "row term"], Float[Tensor, "row channel"]]

NEARLY_AS_WELL, ROUNDING = 1.04, 1e-5


@dataclass(frozen=True)
class LocalLaw:
    pairs: Frames  # successive frames, in physical units
    places: Bool[Tensor, "1 1 *space 1"]  # at which it is fitted
    kernel_size: int
    data: Metadata

    @classmethod
    def of(cls, pairs: Frames, data: Metadata) -> "LocalLaw | None":
        """None if there are too many channels, or too few points away from walls and masks."""
        widest = Grid(data.grid, data.periodic).widest_kernel
        pairs, is_out = pairs[:: math.ceil(len(pairs) / MOST_FRAMES)], pairs.isnan().any((0, 1, -1))
        for axis in (axis for axis, is_periodic in enumerate(data.periodic) if not is_periodic):
            is_out.index_fill_(axis, torch.tensor([0, data.grid[axis] - 1]), True)
        for kernel_size in reversed(range(3, min(LARGEST_KERNEL, widest) + 1, 2)):
            if (inputs := len(data.channels) * kernel_size ** len(data.grid)) > MOST_INPUTS:
                continue
            is_free = (
                ~windows(is_out[None, ..., None], kernel_size, data.periodic)
                .any((-2, -1))
                .flatten()
            )
            if len(pairs) * is_free.sum() >= ROWS_PER_TERM * (inputs + 2) ** 2 / 2:
                break
        else:
            return None
        ranks = torch.randperm(int(is_free.sum()), generator=torch.Generator().manual_seed(0))
        places = is_free.masked_scatter(is_free, ranks < MOST_ROWS // len(pairs))
        return cls(pairs, places.view(1, 1, *data.grid, 1), kernel_size, data)

    def rows(self, centred_over: Literal["frames", "places"]) -> Rows:
        scales, chosen, pairs = self.data.statistics, self.places[0, 0, ..., 0], self.pairs
        mean, std, step = pairs.new_tensor([scales.mean, scales.std, scales.step])
        frames = ((pairs[:, 0] - mean) / std).split(1)
        around = torch.stack(
            [windows(f, self.kernel_size, self.data.periodic)[0, chosen] for f in frames]
        )
        linear = torch.nn.functional.pad(around.flatten(2), (0, 1), value=1)
        first, second = torch.triu_indices(linear.shape[2], linear.shape[2])
        cubic = around[:, :, around.shape[2] // 2, :, None].square() * around.flatten(2)[:, :, None]
        terms = torch.cat([linear[..., first] * linear[..., second], cubic.flatten(2)], dim=-1)
        both = terms, pairs.diff(dim=1)[:, 0, chosen] / step
        axis = ("frames", "places").index(centred_over)
        terms, changes = ((each - each.mean(axis, keepdim=True)).flatten(0, 1) for each in both)
        return terms, changes


def left_by_fit(parts: Sequence[Rows]) -> float:
    """What the best fit to all of them leaves, in the channel where that is most."""
    terms, changes = (torch.cat(each) for each in zip(*parts, strict=True))
    gram = terms.T @ terms
    ridge = (1e-12 * gram.diagonal() + 1e-20).diag()
    left: Tensor = changes - terms @ torch.linalg.solve(gram + ridge, terms.T @ changes)
    return left.square().mean(dim=0).sqrt().max().item()


def find_turns(pairs: Frames, data: Metadata) -> tuple[tuple[Symmetry, ...], tuple[str, ...]]:
    """The symmetries, and the channels that they take as a velocity. `pairs` are successive
    physical frames on a periodic grid.

    A mirror or a swap passes if one fit of a local law also suits the transformed frames, nearly as
    well. That shows nothing where the fit is poor, so none is claimed there.
    """
    if (law := LocalLaw.of(pairs, data)) is None:
        return (), ()
    # Each frame's mean is left out, since it may follow from the whole field.
    axes, own = range(len(data.grid)), law.rows(centred_over="places")
    if not (alone := left_by_fit([own])) < CLOSE_FIT:
        return (), ()

    def holds(
        velocity: Sequence[str], order: Sequence[int] | None, mirrored: Sequence[int]
    ) -> bool:
        pairs = turned(law.pairs, vectors_of(data, velocity), order, mirrored)
        # At the same places, so that neither has harder ones.
        moved = replace(law, pairs=pairs, places=turned(law.places, [], order, mirrored))
        both = [own, moved.rows(centred_over="places")]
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
