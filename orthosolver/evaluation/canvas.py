"""The even grid on which a model's fields are drawn: its own, or a picture of a curvilinear grid or
of a mesh."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from jaxtyping import Bool, Float, Int

from orthosolver.data.metadata.axes import Axis
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.metadata.mesh import COORDINATES, Mesh
from orthosolver.data.metadata.neighbours import neighbours_at
from orthosolver.data.metadata.positions import Positions, positions_in
from orthosolver.surrogate.base import Surrogate
from orthosolver.utils.shapes import Field

MOST_PIXELS, PIXELS_A_CELL = 512, 2  # along an axis
PIXELS_OF_A_MESH = (512, 2**16, 2**16)  # in 1D, 2D and 3D
CELLS_TRIED = 32  # for a pixel, the nearest first
REACH = 0.6  # of a cell's diagonal: a pixel that is farther from every point is blank


@dataclass(frozen=True, eq=False)
class Canvas:
    data: Metadata  # with the canvas's grid and axes
    grid: tuple[int, ...]  # the model's own
    # The point that each pixel shows. It spans the first axes of the grid, or all of a mesh.
    nearest: Int[np.ndarray, "axis *pixels"] | None = None
    is_blank: Bool[np.ndarray, "*pixels"] | None = None

    @classmethod
    def of(cls, model: Surrogate) -> "Canvas":
        data = model.config.data
        if model.maps.mesh is not None:
            return cls._of_mesh(data, model.maps.mesh)
        if not (positions := positions_in(model.labels, [axis.name for axis in data.axes])):
            return cls(data, data.grid)
        from scipy.spatial import KDTree  # slow to import

        lines = _lines(positions)
        pixels = positions.in_space(np.stack(np.meshgrid(*lines, indexing="ij"), -1))
        known = np.argwhere(np.isfinite(positions.values).all(axis=-1))
        distances, found = KDTree(positions.points[*known.T]).query(pixels)
        nearest = np.moveaxis(known[found], -1, 0)
        diagonals = np.linalg.norm([positions.steps(0), positions.steps(1)], axis=(0, -1))
        axes = [*map(_axis, data.roles, positions.names, positions.units, lines)]
        grid = (*np.shape(distances), *data.grid[2:])
        drawn = replace(data, grid=grid, axes=(*axes, *data.axes[2:]), forms=(), labels=())
        return cls(drawn, data.grid, nearest, ~(distances <= REACH * diagonals[*nearest]))

    @classmethod
    def _of_mesh(cls, data: Metadata, mesh: Mesh) -> "Canvas":
        from scipy.spatial import KDTree

        points, count = mesh.points, len(mesh.axes)
        low, extents = points.min(axis=0), np.ptp(points, axis=0)
        side = (extents.prod() / PIXELS_OF_A_MESH[count - 1]) ** (1 / count)
        grid = tuple((extents / side).round().clip(2, 2 * MOST_PIXELS).astype(int).tolist())
        lines = [
            a + b * (np.arange(n) + 0.5) / n for a, b, n in zip(low, extents, grid, strict=True)
        ]
        pixels = np.stack(np.meshgrid(*lines, indexing="ij"), -1)
        nearest = np.asarray(KDTree(points).query(pixels)[1])
        axes = tuple(map(_axis, COORDINATES, data.mesh_axes, [""] * count, lines))
        plain: dict[str, Any] = {"strides": (1,) * count, "periodic": (False,) * count}
        drawn = replace(data, grid=grid, axes=axes, forms=(), labels=(), mesh_axes=(), **plain)
        if count == 2 and len(mesh.counts) and mesh.counts.min() > 2:
            return cls(drawn, data.grid, nearest[None], ~_is_in_a_cell(mesh, pixels))
        return cls(drawn, data.grid, nearest[None], _is_outside(mesh, pixels, nearest))

    @property
    def is_map(self) -> bool:
        return self.nearest is not None

    def draw(self, fields: Field) -> Field:
        """They may be on patches, and so have fewer points than the grid. Numbers that hold for a
        whole frame stay as they are."""
        if self.nearest is None or self.is_blank is None or fields.ndim < len(self.grid) + 2:
            return fields
        sizes = zip(self.nearest, fields.shape[1:], self.grid, strict=False)
        where = [
            torch.from_numpy(at * own // points).to(fields.device) for at, own, points in sizes
        ]
        is_blank = torch.from_numpy(self.is_blank).to(fields.device)
        later = [1] * (fields.ndim - 1 - len(where))
        index: Any = (slice(None), *where)
        return fields[index].masked_fill(is_blank.view(*is_blank.shape, *later), torch.nan)


def _axis(role: str, name: str, units: str, line: np.ndarray) -> Axis:
    return Axis(role, name, units, float(line[0]), float(line[1] - line[0]))


def _is_in_a_cell(
    mesh: Mesh, pixels: Float[np.ndarray, "across up 2"]
) -> Bool[np.ndarray, "across up"]:
    """Seen from inside a convex cell, its corners leave no gap of over half a turn."""
    from scipy.spatial import KDTree

    firsts, counts = mesh.counts.cumsum() - mesh.counts, mesh.counts[:, None]
    corners = mesh.nodes[:, mesh.axes][
        mesh.corners[firsts[:, None] + np.arange(counts.max()) % counts]
    ]
    tree, flat = KDTree(corners.mean(axis=1)), pixels.reshape(-1, 2)
    is_inside = np.zeros(len(flat), bool)
    for cells in np.reshape(tree.query(flat, min(CELLS_TRIED, len(firsts)))[1], (len(flat), -1)).T:
        offsets = corners[cells[left := ~is_inside]] - flat[left, None]
        angles = np.sort(np.arctan2(offsets[..., 1], offsets[..., 0]))
        is_inside[left] = (
            np.diff(angles, append=angles[:, :1] + 2 * np.pi).max(axis=1) < np.pi + 1e-6
        )
    return is_inside.reshape(pixels.shape[:2])


def _is_outside(
    mesh: Mesh, pixels: Float[np.ndarray, "*pixels axis"], nearest: Int[np.ndarray, "*pixels"]
) -> Bool[np.ndarray, "*pixels"]:
    """Whether each lies farther out from its nearest point than all of that point's neighbours do,
    as it does past a wall or in a hole."""
    near = neighbours_at(mesh, 0, 6 * len(mesh.axes))
    offsets, out = (
        (mesh.points[near] - mesh.points[:, None])[nearest],
        pixels - mesh.points[nearest],
    )
    distances = np.linalg.norm(out, axis=-1)
    reaches = np.einsum("...na,...a->...n", offsets, out).max(axis=-1) / distances.clip(1e-300)
    slack = mesh.on_cells * REACH * np.linalg.norm(offsets[..., 1, :], axis=-1)
    return np.asarray(distances > reaches + slack)


def _lines(positions: Positions) -> list[np.ndarray]:
    """The middles of the pixels along each axis."""
    values = [each[np.isfinite(each)] for each in np.moveaxis(positions.values, -1, 0)]
    if positions.is_on_sphere:  # a region that lies across the date line is not cut there
        turned = (values[0], values[0] % 360, (values[0] + 180) % 360 - 180)
        values[0] = min(turned, key=lambda each: round(np.ptp(each) / 20))
    count = min(MOST_PIXELS, PIXELS_A_CELL * max(positions.values.shape[:2]))
    return [np.linspace(each.min(), each.max(), count) for each in values]
