"""Find the mirrors and swaps under which the data's law stays the same.

A quadratic function of a few neighbours is fitted to the change per frame. A transformation is a
symmetry if one such function also fits the transformed frames, nearly as well. That shows nothing
where the fit is poor, so none is claimed there.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import permutations

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.config.schema import Symmetry
from orthosolver.description.dataset import Description
from orthosolver.forecast.turning import turned, vectors_of
from orthosolver.layers.grid import windows
from orthosolver.support.errors import SettingError
from orthosolver.support.shapes import Frames
from orthosolver.training.symmetry import require_swappable

MOST_INPUTS, MOST_TAPS = 27, 15
MOST_FRAMES, MOST_ROWS = 512, 2**14
FEWEST_ROWS = 4000  # ten for each term, or the fit would be chance
CLOSE_FIT = 0.1  # of the change per frame
NEARLY_AS_WELL, ROUNDING = 1.04, 1e-5

Rows = tuple[Float[Tensor, "row term"], Float[Tensor, "row channel"]]


def find_turns(pairs: Frames, data: Description) -> tuple[tuple[Symmetry, ...], tuple[str, ...]]:
    """The symmetries, and the channels that they take as a velocity. `pairs` are successive
    physical frames on a periodic grid."""
    axes, channels = range(len(data.grid)), len(data.channels)
    fitting = (n for n in range(3, MOST_TAPS + 1, 2) if n <= min(data.grid))
    taps = max((n for n in fitting if channels * n ** len(axes) <= MOST_INPUTS), default=0)
    pairs, points = pairs[:: math.ceil(len(pairs) / MOST_FRAMES)], math.prod(data.grid)
    if not taps or len(pairs) * points < FEWEST_ROWS:
        return (), ()
    ranks = torch.randperm(points, generator=torch.Generator().manual_seed(0))
    places = (ranks < MOST_ROWS // len(pairs)).view(1, 1, *data.grid, 1)
    own = _rows(pairs, places, taps, data)
    if not (alone := _miss([own])) < CLOSE_FIT:
        return (), ()

    def holds(
        velocity: Sequence[str], order: Sequence[int] | None, mirrored: Sequence[int]
    ) -> bool:
        moved = turned(pairs, vectors_of(data, velocity), order, mirrored)
        rows = _rows(moved, turned(places, [], order, mirrored), taps, data)
        return _miss([own, rows]) < NEARLY_AS_WELL * alone + ROUNDING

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
    guesses = permutations(signed, len(axes)) if data.meaning.vectors is None else ()
    turns = {velocity: tuple(found(velocity)) for velocity in [(), *guesses]}
    best = max(turns, key=lambda velocity: len(turns[velocity]))
    return turns[best], best


def _rows(pairs: Frames, places: Tensor, taps: int, data: Description) -> Rows:
    """Transformed frames give theirs at the same `places`, so that neither has harder ones. Each
    frame's mean is left out, since it may follow from the whole field."""
    scales, chosen = data.statistics, places[0, 0, ..., 0]
    mean, std, step = pairs.new_tensor([scales.mean, scales.std, scales.step])
    frames = ((pairs[:, 0] - mean) / std).split(1)
    around = torch.stack([windows(each, taps, data.periodic)[0, chosen] for each in frames])
    around = torch.nn.functional.pad(around.flatten(2), (0, 1), value=1)
    first, second = torch.triu_indices(around.shape[2], around.shape[2])
    both = around[..., first] * around[..., second], pairs.diff(dim=1)[:, 0, chosen] / step
    terms, changes = ((each - each.mean(dim=1, keepdim=True)).flatten(0, 1) for each in both)
    return terms, changes


def _miss(parts: Sequence[Rows]) -> float:
    """What the best fit to all of them leaves, in the channel where that is most."""
    terms, changes = (torch.cat(each) for each in zip(*parts, strict=True))
    gram = terms.T @ terms
    ridge = (1e-12 * gram.diagonal() + 1e-20).diag()
    left: Tensor = changes - terms @ torch.linalg.solve(gram + ridge, terms.T @ changes)
    return left.square().mean(dim=0).sqrt().max().item()
