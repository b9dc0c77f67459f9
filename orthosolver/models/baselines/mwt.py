"""The multiwavelet operator, MWT (Gupta et al., 2021), with Legendre polynomials.

Unlike the authors', it has GELU for ReLU, and its coarsest operator mixes the whole width. In 2D it
keeps all three details, so that the transform inverts, where theirs keeps one.
"""

from collections.abc import Sequence
from functools import lru_cache, reduce
from typing import ClassVar

import numpy as np
import torch
from jaxtyping import Float
from numpy.polynomial import legendre
from torch import Tensor, nn
from torch.nn import functional

from orthosolver.config.schema import Depth, Wavenumbers, Width
from orthosolver.nn.convolution import Conv
from orthosolver.nn.fourier import SpectralConv
from orthosolver.nn.geometry import crop, pad_to_power_of_two
from orthosolver.nn.modules import mlp
from orthosolver.nn.patches import fold, unfold
from orthosolver.utils.shapes import Field

POLYNOMIALS = {1: 4, 2: 3, 3: 2}  # along each axis, by dimension
PROJECTION_WIDTH = 128


def two_scale_matrix(order: int) -> Float[np.ndarray, "part polynomial child child_polynomial"]:
    """From the Legendre coefficients on two cells to the smooth part and the detail on their union.

    The detail is the orthogonal complement. Any basis of it will do, since weights act on it.
    """
    nodes, weights = legendre.leggauss(order)

    def basis(x: np.ndarray) -> np.ndarray:
        return np.asarray(legendre.legvander(x, order - 1) * np.sqrt(np.arange(order) + 0.5))

    halves = [basis((nodes + side) / 2).T * weights @ basis(nodes) for side in (-1, 1)]
    smooth = np.hstack(halves) / np.sqrt(2)
    # Gram-Schmidt, with signs fixed so that a stored model reads the same under any LAPACK.
    q, r = np.linalg.qr(np.hstack([smooth.T, np.eye(2 * order, order)]))
    return np.asarray(q * np.sign(np.diag(r))).T.reshape(2, order, 2, order)


@lru_cache(maxsize=8)
@torch.inference_mode(False)  # the cached matrix must also serve later training
def _transform(
    dimensions: int, dtype: torch.dtype, device: torch.device
) -> Float[Tensor, "part polynomial child child_polynomial"]:
    matrix = reduce(np.kron, [two_scale_matrix(POLYNOMIALS[dimensions])] * dimensions)
    return torch.tensor(matrix, dtype=dtype, device=device)


def decompose(field: Field) -> tuple[Field, Field]:
    """The smooth part and the details on a grid of half the size. Channels are (group, polynomial),
    and in d dimensions there are 2^d - 1 details, side by side."""
    dimensions, width = field.ndim - 2, field.shape[-1]
    matrix = _transform(dimensions, field.dtype, field.device)
    children = fold(field, (2,) * dimensions).unflatten(-1, (len(matrix), -1, matrix.shape[1]))
    parts = torch.einsum("...cgj,pkcj->...pgk", children, matrix).flatten(-3)
    return parts[..., :width], parts[..., width:]


def reconstruct(smooth: Field, details: Field) -> Field:
    dimensions = smooth.ndim - 2
    matrix = _transform(dimensions, smooth.dtype, smooth.device)
    parts = torch.cat([smooth, details], dim=-1).unflatten(-1, (len(matrix), -1, matrix.shape[1]))
    return unfold(torch.einsum("...pgk,pkcj->...cgj", parts, matrix).flatten(-3), (2,) * dimensions)


class MultiwaveletLayer(nn.Module):
    """The non-standard form of a kernel: three operators that all scales share, and one more for
    the coarsest. The paper calls them A, B, C and T."""

    def __init__(self, width: int, fourier_modes: int, periodic: Sequence[bool]) -> None:
        super().__init__()
        dimensions = len(periodic)
        details = (2**dimensions - 1) * width

        def between(inputs: int, outputs: int) -> nn.Module:
            if dimensions == 1:
                return SpectralConv(inputs, fourier_modes, dimensions, outputs)
            conv = Conv(inputs, width, periodic)
            return nn.Sequential(conv, nn.GELU(), nn.Linear(width, outputs))

        self.detail_to_detail = SpectralConv(width, fourier_modes, dimensions)
        self.smooth_to_detail = between(width, details)
        self.detail_to_smooth = between(details, width)
        self.coarsest = nn.Linear(width, width)

    def forward(self, field: Field) -> Field:
        if min(field.shape[1:-1]) == 1:
            output: Field = self.coarsest(field)
            return output
        smooth, details = decompose(field)
        kept = [self.detail_to_detail(each) for each in details.split(field.shape[-1], dim=-1)]
        return reconstruct(
            self(smooth) + self.detail_to_smooth(details),
            torch.cat(kept, dim=-1) + self.smooth_to_detail(smooth),
        )


class MWT(nn.Module):
    """`width` is rounded up to whole groups of polynomials."""

    by_dimension: ClassVar = {"fourier_modes": (33, 4, 2)}

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        periodic: Sequence[bool],
        *,
        width: Width = 36,
        depth: Depth = 4,
        fourier_modes: Wavenumbers = 4,
    ) -> None:
        super().__init__()
        self._periodic = tuple(periodic)
        width += -width % POLYNOMIALS[len(periodic)] ** len(periodic)
        self.lift = nn.Linear(in_channels, width)
        self.layers = nn.ModuleList(
            MultiwaveletLayer(width, fourier_modes, periodic) for _ in range(depth)
        )
        self.project = mlp(width, PROJECTION_WIDTH, out_channels)

    def forward(self, features: Field) -> Field:
        state = self.lift(pad_to_power_of_two(features, self._periodic, fewest=2))
        for number, layer in enumerate(self.layers):
            state = layer(functional.gelu(state) if number else state)
        return crop(self.project(state), features)
