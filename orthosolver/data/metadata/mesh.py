"""A fixed, unstructured mesh or a bare point cloud: where its values lie, and how much each
counts."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from jaxtyping import Float, Int

from orthosolver.utils.errors import OrthoSolverError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

POINT = "point"  # the name of a mesh's one axis
COORDINATES = ("x", "y", "z")
FLAT_WITHIN = 1e-6  # of the largest extent
SAME_WITHIN = 0.01  # of the usual spacing, so that rounding to a float32 or to text is no change

_FAN = ((0, 1, 2), (0, 2, 3))
_TETRA = ((0, 1, 2, 3),)
_AROUND_A_DIAGONAL = tuple(
    (0, 6, a, b) for a, b in ((1, 2), (2, 3), (3, 7), (7, 4), (4, 5), (5, 1))
)
# By a cell's count of nodes, and whether it is solid: VTK's number for it, and its simplices.
_SHAPES = {
    (2, False): (3, ((0, 1),)),
    (3, False): (5, _FAN[:1]),
    (4, False): (9, _FAN),
    (6, False): (22, _FAN[:1]),
    (8, False): (23, _FAN),
    (9, False): (28, _FAN),
    (4, True): (10, _TETRA),
    (6, True): (13, ((0, 1, 2, 3), (1, 2, 3, 4), (2, 3, 4, 5))),
    (8, True): (12, _AROUND_A_DIAGONAL),
    (10, True): (24, _TETRA),
}


_NONE = partial(np.zeros, 0, np.int64)


@dataclass(frozen=True, eq=False)
class Mesh:
    """Its *points* are where the values lie: its nodes, or the centres of its cells."""

    nodes: Float[np.ndarray, "node 3"]
    corners: Int[np.ndarray, " corner"] = field(
        default_factory=_NONE
    )  # the nodes of each cell, end to end
    counts: Int[np.ndarray, " cell"] = field(default_factory=_NONE)  # of each cell's nodes
    kinds: Int[np.ndarray, " cell"] = field(
        default_factory=_NONE
    )  # VTK's number for each cell's shape
    volumes: Float[np.ndarray, " cell"] = field(default_factory=_NONE)  # or areas, or lengths
    on_cells: bool = False
    source: Any = None  # pyvista's grid, if it read this mesh; it has the faces of any polyhedra

    @classmethod
    def of(cls, points: Any, cells: Any, place: object) -> "Mesh":
        """From arrays as users keep them, which may be transposed, or count from 1."""
        nodes = _nodes(points, place)
        if cells is None:
            return cls(nodes)
        corners = _corners(cells, len(nodes), place)
        if shape := _SHAPES.get((corners.shape[1], _are_solid(nodes, corners))):
            volumes = np.sum([_measure(nodes[corners[:, each]]) for each in shape[1]], axis=0)
            counts, kinds = (np.full(len(corners), n) for n in (corners.shape[1], shape[0]))
            return cls(nodes, corners.ravel(), counts, kinds, volumes)
        raise OrthoSolverError(
            f"{place}: `cells` has shape {corners.shape}; give a row for each triangle, "
            "quadrilateral, tetrahedron, wedge or hexahedron, with its nodes in VTK's order"
        )

    def with_values(self, count: int, place: object) -> "Mesh":
        """With values at its nodes or on its cells, whichever there are `count` of."""
        if count == len(self):
            return self
        if count not in (len(self.nodes), len(self.counts)):
            cells = f" and {len(self.counts):,} cells" * bool(len(self.counts))
            raise OrthoSolverError(
                f"{place}: has values at {count:,} points, but its mesh has "
                f"{len(self.nodes):,} points{cells}"
            )
        return replace(self, on_cells=not self.on_cells)

    def __len__(self) -> int:
        return len(self.counts if self.on_cells else self.nodes)

    def __str__(self) -> str:
        if not len(self.counts):
            return f"a cloud of {len(self):,} points in {len(self.axes)}D"
        return (
            f"{len(self.nodes):,} nodes and {len(self.counts):,} cells in {len(self.axes)}D, with "
            f"values {'on the cells' if self.on_cells else 'at the nodes'}"
        )

    @cached_property
    def places(self) -> Float[np.ndarray, "point 3"]:
        if not self.on_cells:
            return self.nodes
        return np.asarray(self._incidence @ self.nodes / self.counts[:, None])

    @cached_property
    def axes(self) -> list[int]:
        """Those along which the points differ. Solvers store a plane with three coordinates too."""
        extents = np.ptp(self.places, axis=0)
        return np.flatnonzero(extents > FLAT_WITHIN * extents.max()).tolist() or [0]

    @property
    def points(self) -> Float[np.ndarray, "point axis"]:
        return self.places[:, self.axes]

    @cached_property
    def sizes(self) -> Float[np.ndarray, " point"]:
        """Each point's share of the domain. A cell shares its own out among its nodes, and in a
        cloud it goes by the distance to a point's neighbours."""
        if self.on_cells:
            return self.volumes
        if len(self.counts):
            return np.asarray(self._incidence.T @ (self.volumes / self.counts))
        distances, _ = self._nearest
        return np.asarray(distances[:, 1:].mean(axis=1) ** len(self.axes))

    @cached_property
    def adjacency(self) -> "csr_array":
        """Which points touch, and so never two on either side of a wall. Solvers repeat a node in
        each block or element that has it, and those copies count as one."""
        from scipy import sparse

        _, nearest = self._nearest
        rows = np.repeat(np.arange(len(self)), nearest.shape[1])
        near = sparse.csr_array((np.ones(nearest.size), (rows, nearest.ravel())), (len(self),) * 2)
        if len(self.counts):
            _, same = np.unique(self.nodes.astype(np.float32), axis=0, return_inverse=True)
            merged = sparse.csr_array((np.ones(len(same)), (np.arange(len(same)), same.ravel())))
            has = self._incidence @ merged
            touching = has @ has.T if self.on_cells else merged @ (has.T @ has) @ merged.T
            is_loose = touching.sum(axis=1) == 0
            near = touching + sparse.diags_array(is_loose.astype(float)) @ near
        return sparse.csr_array((near + near.T > 0).astype(np.float32))

    @cached_property
    def spacing(self) -> float:
        """The usual distance from a point to the next."""
        distances, _ = self._nearest
        return float(np.median(distances[distances > 0])) if distances.any() else 1.0

    @cached_property
    def path(self) -> Int[np.ndarray, " point"]:
        """An order of the points in which most are near the one before."""
        from scipy.spatial import KDTree

        return np.asarray(KDTree(self.points, leafsize=1).indices)

    def order_for(self, places: Float[np.ndarray, "point 3"]) -> Int[np.ndarray, " point"] | None:
        """Where it has each of these `places`. None unless they are its points, in some order."""
        from scipy.spatial import KDTree

        if places.shape != self.places.shape:
            return None
        order = np.arange(len(places))
        if np.array_equal(places, self.places):
            return order
        slack = SAME_WITHIN * self.spacing + 2e-7 * np.abs(places).max()
        if np.abs(places - self.places).max() > slack:
            distances, order = map(np.asarray, KDTree(self.places).query(places))
            if np.max(distances) > slack or len(np.unique(order)) < len(places):
                return None
        return np.asarray(order)

    def arrays(self) -> dict[str, np.ndarray]:
        """To store. `Mesh.among` is the inverse."""
        names = (each.name for each in fields(self) if each.name != "source")
        return {name: np.asarray(getattr(self, name)) for name in names}

    @classmethod
    def among(cls, arrays: Mapping[str, Any]) -> "Mesh":
        return replace(cls(**arrays), on_cells=bool(arrays["on_cells"]))

    @cached_property
    def _incidence(self) -> "csr_array":
        """(cell, node)."""
        from scipy import sparse

        starts, shape = np.append(0, self.counts.cumsum()), (len(self.counts), len(self.nodes))
        return sparse.csr_array((np.ones(len(self.corners)), self.corners, starts), shape)

    @cached_property
    def _nearest(self) -> tuple[Float[np.ndarray, "point near"], Int[np.ndarray, "point near"]]:
        """Each point and about as many others as would touch it in a triangulation."""
        from scipy.spatial import KDTree

        count = min(len(self), 1 + len(self.axes) * (len(self.axes) + 1))
        distances, found = KDTree(self.points).query(self.points, [*range(1, count + 1)])
        return np.asarray(distances), np.asarray(found)


def _nodes(points: Any, place: object) -> Float[np.ndarray, "node 3"]:
    points = np.asarray(points)
    rows = points[:, None] if points.ndim == 1 else points
    rows = rows.T if rows.ndim == 2 and len(rows) <= 3 < rows.shape[1] else rows
    if rows.ndim != 2 or rows.dtype.kind not in "fiu" or not 0 < rows.shape[1] <= 3 < len(rows):
        raise OrthoSolverError(
            f"{place}: `points` has shape {points.shape} and type {points.dtype}; give a row of "
            "two or three coordinates for each of four or more points"
        )
    if not np.isfinite(rows).all():
        raise OrthoSolverError(f"{place}: `points` has NaN or infinite coordinates")
    return np.pad(rows.astype(np.float64), ((0, 0), (0, 3 - rows.shape[1])))


def _corners(cells: Any, nodes: int, place: object) -> Int[np.ndarray, "cell corner"]:
    cells = np.asarray(cells)
    if cells.ndim != 2 or not cells.size or cells.dtype.kind not in "fiu" or (cells % 1 != 0).any():
        raise OrthoSolverError(
            f"{place}: `cells` has shape {cells.shape} and type {cells.dtype}; give a row of whole "
            "numbers for each cell, which are its rows of `points`"
        )
    corners = cells.astype(np.int64)
    corners = corners.T if len(corners) <= 10 < corners.shape[1] else corners
    corners -= corners.min() >= 1 and corners.max() == nodes  # as MATLAB and Gmsh count
    if corners.min() < 0 or corners.max() >= nodes:
        wrong = corners.min() if corners.min() < 0 else corners.max()
        raise OrthoSolverError(f"{place}: `cells` names point {wrong}, and there are {nodes:,}")
    return np.asarray(corners)


def _are_solid(nodes: Float[np.ndarray, "node 3"], corners: Int[np.ndarray, "cell corner"]) -> bool:
    """Four nodes may as well be a quadrilateral on a curved surface, where no face is shared."""
    if corners.shape[1] < 4 or len(Mesh(nodes).axes) < 3:
        return False
    if corners.shape[1] > 4 or len(corners) == 1:
        return True
    faces = np.sort(corners[:, [*combinations(range(4), 3)]].reshape(-1, 3), axis=1)
    return len(np.unique(faces, axis=0)) < len(faces)


def _measure(simplices: Float[np.ndarray, "cell corner 3"]) -> Float[np.ndarray, " cell"]:
    edges = simplices[:, 1:] - simplices[:, :1]
    squares = np.linalg.det(edges @ edges.transpose(0, 2, 1))
    return np.asarray(np.sqrt(squares.clip(0)) / math.factorial(edges.shape[1]))
