"""Fit the change per frame, in closed form, as a polynomial of a few neighbours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from orthosolver.description.dataset import Description
from orthosolver.layers.grid import windows
from orthosolver.support.shapes import Frames

MOST_INPUTS, MOST_TAPS = 27, 15
MOST_FRAMES, MOST_ROWS = 512, 2**14
ROWS_PER_TERM = 10  # or the fit would be chance
CLOSE_FIT = 0.1  # of the change per frame

Rows = tuple[Float[Tensor, "row term"], Float[Tensor, "row channel"]]


@dataclass(frozen=True)
class LocalLaw:
    pairs: Frames  # successive frames, in physical units
    places: Bool[Tensor, "1 1 *space 1"]  # at which it is fitted
    taps: int
    data: Description

    @classmethod
    def of(cls, pairs: Frames, data: Description) -> "LocalLaw | None":
        """None if there are too many channels, or too few points away from walls and masks."""
        sides = (n if wraps else n // 2 for n, wraps in zip(data.grid, data.periodic, strict=True))
        pairs, is_out = pairs[:: math.ceil(len(pairs) / MOST_FRAMES)], pairs.isnan().any((0, 1, -1))
        for axis in (axis for axis, wraps in enumerate(data.periodic) if not wraps):
            is_out.index_fill_(axis, torch.tensor([0, data.grid[axis] - 1]), True)
        for taps in reversed(range(3, min(MOST_TAPS, *sides) + 1, 2)):
            if (inputs := len(data.channels) * taps ** len(data.grid)) > MOST_INPUTS:
                continue
            is_free = ~windows(is_out[None, ..., None], taps, data.periodic).any((-2, -1)).flatten()
            if len(pairs) * is_free.sum() >= ROWS_PER_TERM * (inputs + 2) ** 2 / 2:
                break
        else:
            return None
        ranks = torch.randperm(int(is_free.sum()), generator=torch.Generator().manual_seed(0))
        places = is_free.masked_scatter(is_free, ranks < MOST_ROWS // len(pairs))
        return cls(pairs, places.view(1, 1, *data.grid, 1), taps, data)

    def rows(self, centred_over: Literal["frames", "places"]) -> Rows:
        scales, chosen, pairs = self.data.statistics, self.places[0, 0, ..., 0], self.pairs
        mean, std, step = pairs.new_tensor([scales.mean, scales.std, scales.step])
        frames = ((pairs[:, 0] - mean) / std).split(1)
        around = torch.stack([windows(f, self.taps, self.data.periodic)[0, chosen] for f in frames])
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
