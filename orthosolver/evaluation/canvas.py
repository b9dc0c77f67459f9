"""The even grid on which a model's fields are drawn: its own, or a map of a curvilinear one."""

from dataclasses import dataclass, replace

import numpy as np
import torch
import xarray as xr
from jaxtyping import Bool, Int

from orthosolver.data.metadata.axes import Axis
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.metadata.positions import Positions, positions_in
from orthosolver.utils.shapes import Field

MOST_PIXELS, PIXELS_A_CELL = 512, 2  # along an axis
REACH = 0.6  # of a cell's diagonal: a pixel that is farther from every point is blank


@dataclass(frozen=True, eq=False)
class Canvas:
    data: Metadata  # with the canvas's grid and axes
    grid: tuple[int, ...]  # the model's own
    nearest: Int[np.ndarray, "2 across up"] | None = None  # the point that each pixel shows
    is_blank: Bool[np.ndarray, "across up"] | None = None

    @classmethod
    def of(cls, data: Metadata, labels: xr.Dataset) -> "Canvas":
        if not (positions := positions_in(labels, [axis.name for axis in data.axes])):
            return cls(data, data.grid)
        from scipy.spatial import KDTree  # slow to import

        lines = _lines(positions)
        pixels = positions.in_space(np.stack(np.meshgrid(*lines, indexing="ij"), -1))
        known = np.argwhere(np.isfinite(positions.values).all(axis=-1))
        distances, found = KDTree(positions.points[*known.T]).query(pixels)
        nearest = np.moveaxis(known[found], -1, 0)
        diagonals = np.linalg.norm([positions.steps(0), positions.steps(1)], axis=(0, -1))
        named = zip(data.roles, positions.names, positions.units, lines, strict=False)
        axes = [
            Axis(role, name, units, float(e[0]), float(e[1] - e[0]))
            for role, name, units, e in named
        ]
        grid = (*np.shape(distances), *data.grid[2:])
        drawn = replace(data, grid=grid, axes=(*axes, *data.axes[2:]), forms=(), labels=())
        return cls(drawn, data.grid, nearest, ~(distances <= REACH * diagonals[*nearest]))

    @property
    def is_map(self) -> bool:
        return self.nearest is not None

    def draw(self, fields: Field) -> Field:
        """They may be on patches, and so have fewer points than the grid."""
        if self.nearest is None or self.is_blank is None:
            return fields
        sizes = zip(self.nearest, fields.shape[1:], self.grid, strict=False)
        across, up = (
            torch.from_numpy(at * own // points).to(fields.device) for at, own, points in sizes
        )
        is_blank = torch.from_numpy(self.is_blank).to(fields.device)
        return fields[:, across, up].masked_fill(
            is_blank.view(*is_blank.shape, *[1] * (fields.ndim - 3)), torch.nan
        )


def _lines(positions: Positions) -> list[np.ndarray]:
    """The middles of the pixels along each axis."""
    values = [each[np.isfinite(each)] for each in np.moveaxis(positions.values, -1, 0)]
    if positions.is_on_sphere:  # a region that lies across the date line is not cut there
        turned = (values[0], values[0] % 360, (values[0] + 180) % 360 - 180)
        values[0] = min(turned, key=lambda each: round(np.ptp(each) / 20))
    count = min(MOST_PIXELS, PIXELS_A_CELL * max(positions.values.shape[:2]))
    return [np.linspace(each.min(), each.max(), count) for each in values]
