"""A mesh as a model holds it. A field on it is (batch, point, channel), as on a line, but its
neighbours are the mesh's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from orthosolver.data.metadata.mesh import Mesh
from orthosolver.data.metadata.neighbours import derivatives, neighbours_at, principal_axes
from orthosolver.nn.geometry import Grid, Taps
from orthosolver.utils.shapes import Field, Frames, Uniform

TOUCHING, FITTED = (2, 6, 12), (4, 12, 24)  # neighbours in 1D, 2D and 3D
LEARNED = 8


class MeshGeometry(nn.Module):
    """It is stored with the weights, since another machine might break ties between neighbours
    differently."""

    # The coordinates from 0 to 1; which way any wall lies; and the logarithm of the spacing.
    features: Float[Tensor, "point feature"]
    shares: Float[Tensor, "point 1"]  # of the domain
    neighbours: Int[Tensor, "point neighbour"]
    offsets: Float[Tensor, "point neighbour axis"]  # to those, in units of the usual spacing

    def __init__(self, points: int, dimensions: int) -> None:
        super().__init__()
        self.learned: nn.Parameter | None = None
        self.dimensions, self.levels, near = dimensions, nn.ModuleDict(), TOUCHING[dimensions - 1]
        self.register_buffer("features", torch.zeros(points, 2 * dimensions + 1))
        self.register_buffer("shares", torch.zeros(points, 1))
        self.register_buffer("neighbours", torch.zeros(points, near, dtype=torch.long))
        self.register_buffer("offsets", torch.zeros(points, near, dimensions))

    def add_learned(self) -> None:
        """A few numbers for each point that training sets, since a stencil is a little different
        at each. They are flat, so that no optimizer takes them for a matrix."""
        self.learned = nn.Parameter(torch.zeros(len(self.shares) * LEARNED))

    def taps(self, dilation: int) -> Taps:
        """The derivatives over about that many spacings. Ask for them before `fit`."""
        if (level := str(round(math.log2(dilation)))) not in self.levels:
            self.levels[level] = _Derivatives(len(self.shares), self.dimensions)
        found = cast(_Derivatives, self.levels[level])
        return Taps(found.weights.shape[1], partial(_read, found))

    def around(self, field: Field) -> Float[Tensor, "batch point neighbour channel"]:
        return field.index_select(1, self.neighbours.flatten()).unflatten(1, self.neighbours.shape)  # type: ignore[no-any-return]

    def fit(self, mesh: Mesh, sizes: Float[np.ndarray, " point"]) -> None:
        points, near = mesh.points, neighbours_at(mesh, 0, self.neighbours.shape[1])[:, 1:]
        offsets = points[near] - points[:, None]
        lengths = principal_axes(offsets)[0][:, -1:].clip(1e-6 * mesh.spacing)
        low, extent, usual = points.min(axis=0), np.ptp(points, axis=0), np.median(lengths)
        features = [
            (points - low) / extent,
            offsets.mean(axis=1) / lengths,
            np.log(lengths / usual),
        ]
        found = (np.hstack(features), sizes[:, None] / sizes.sum(), near, offsets / usual)
        for buffer, values in zip(self.buffers(recurse=False), found, strict=True):
            buffer.copy_(torch.from_numpy(values))
        for level, own in self.levels.items():
            assert isinstance(own, _Derivatives)
            own.fit(points, neighbours_at(mesh, int(level), own.neighbours.shape[1] - 1))


def feature_count(dimensions: int) -> int:
    """That a network reads of each point."""
    return 2 * dimensions + 1 + LEARNED


class _Derivatives(nn.Module):
    neighbours: Int[Tensor, "point neighbour"]
    weights: Float[Tensor, "point term neighbour"]

    def __init__(self, points: int, dimensions: int) -> None:
        super().__init__()
        count, terms = 1 + FITTED[dimensions - 1], dimensions + 2
        self.register_buffer("neighbours", torch.zeros(points, count, dtype=torch.long))
        self.register_buffer("weights", torch.zeros(points, terms, count))

    def fit(
        self, points: Float[np.ndarray, "point axis"], near: Int[np.ndarray, "point neighbour"]
    ) -> None:
        self.neighbours.copy_(torch.from_numpy(near))
        self.weights.copy_(torch.from_numpy(derivatives(points[near] - points[:, None])))


def _read(stencil: _Derivatives, field: Field) -> list[Field]:
    """With the batch beside the channels, so that each point takes one product of matrices."""
    rows = field.transpose(0, 1).flatten(1).index_select(0, stencil.neighbours.flatten())
    terms = torch.bmm(stencil.weights, rows.unflatten(0, stencil.neighbours.shape))
    return [terms.unflatten(2, (-1, field.shape[-1])).permute(2, 0, 1, 3).flatten(2)]


@dataclass(frozen=True)
class Unstructured(Grid):
    """What transforms are given in place of a grid."""

    mesh: MeshGeometry

    def under(self, frames: Frames) -> "Unstructured":
        return self

    def mean(self, field: Field) -> Uniform:
        return (field * self.mesh.shares.view(-1, *[1] * (field.ndim - 2))).sum(1, keepdim=True)

    def coordinates(self, axes: Sequence[int], like: Field) -> list[Field]:
        """With all else that tells one point from another."""
        assert self.mesh.learned is not None
        known = (self.mesh.features, self.mesh.learned.view(-1, LEARNED))
        return [each.expand(*like.shape[:-1], -1) for each in known]

    def moving_mean(self, field: Field, sides: Sequence[int]) -> Field:
        """Over the neighbours, for any side above 1."""
        return (field + self.mesh.around(field).mean(dim=2)) / 2 if max(sides) > 1 else field

    @property
    def widest_kernel(self) -> int:
        return 1
