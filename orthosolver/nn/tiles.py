"""Run a local network on a large field tile by tile, with the same result and far less memory."""

import math
from collections.abc import Callable, Sequence

import torch

from orthosolver.utils.shapes import Field

# At a time. On a CPU, more would fall out of the cache, and a frame's would not fit in memory.
MOST_PATCHES = {"cpu": 2**16, "cuda": 2**21}


def in_tiles(
    network: Callable[[Field], Field], field: Field, reach: int | None, periodic: Sequence[bool]
) -> Field:
    """The longest axis is halved until the parts are small enough. Each gets a halo of the
    network's `reach`, which is None if it reads the whole field."""
    grid, most = [*field.shape[1:-1]], MOST_PATCHES.get(field.device.type, math.inf)
    if reach is None or math.prod(grid) <= most or max(grid) <= 8 * max(1, reach):
        return network(field)
    axis = 1 + grid.index(points := max(grid))
    if len(field) > 1:
        return torch.cat([in_tiles(network, each, reach, periodic) for each in field.split(1)])
    parts = []
    for start, end in ((0, points // 2), (points // 2, points)):
        low, high = start - reach, end + reach
        if not periodic[axis - 1]:  # at a wall, the network repeats the last point itself
            low, high = max(low, 0), min(high, points)
        index = torch.arange(low, high, device=field.device) % points
        # What a part wraps onto spoils only its halo, so it need not get another there.
        walled = [each and n != axis for n, each in enumerate(periodic, start=1)]
        output = in_tiles(network, field.index_select(axis, index), reach, walled)
        parts.append(output.narrow(axis, start - low, end - start))
    return torch.cat(parts, dim=axis)
