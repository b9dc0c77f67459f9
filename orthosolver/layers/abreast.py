"""Narrow layers of one shape, run as one wide layer whose matrices are block-diagonal.

It does more arithmetic than they would in turn, but in a few large operations, which is faster.
"""

from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional

from orthosolver.layers.ffno import FFNOLayer
from orthosolver.layers.local import neighbours
from orthosolver.layers.spectral import spectral_conv
from orthosolver.support.shapes import Field


def ffno_abreast(layers: Sequence[FFNOLayer], field: Field) -> Field:
    """For dense stencils of one spacing. `field` has each layer's channels in turn."""
    around, centre = neighbours(field, *layers[0].taps), field
    if spectral := [layer.spectral.weight for layer in layers if layer.spectral is not None]:
        centre = field + spectral_conv(field, _blocks(spectral, 2))
    first, last = ([layer.feed_forward[index] for layer in layers] for index in (0, -1))
    hidden = linear_abreast(first, torch.cat([centre, *around], dim=-1), 1 + len(around))
    return field + linear_abreast(last, functional.gelu(hidden))


def linear_abreast(layers: Sequence[Any], field: Field, parts: int = 1) -> Field:
    """Each of the `parts` of `field`'s channels has each linear layer's share in turn."""
    weight = _blocks([layer.weight for layer in layers], parts)
    return functional.linear(field, weight, torch.cat([layer.bias for layer in layers]))


def _blocks(
    matrices: Sequence[Float[Tensor, "*stack rows columns"]], parts: int
) -> Float[Tensor, "*stack all_rows all_columns"]:
    """Block-diagonal within each of the `parts` of the columns."""
    stacked = torch.stack([*matrices], dim=-3).unflatten(-1, (parts, 1, -1))
    identity = torch.eye(len(matrices), dtype=stacked.dtype, device=stacked.device)
    return torch.mul(stacked, identity[:, None, None, :, None]).flatten(-3).flatten(-3, -2)
