"""The neighbours of each point of a mesh, near and far, and the derivatives that they give."""

from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Float, Int

from orthosolver.data.metadata.mesh import Mesh

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MOST_HOPS = 4
FEWEST_COARSE = 8  # points, below which no level is coarsened further
FLAT = 1e-3  # of a neighbourhood's length: its thickness where the mesh is a surface
# Where cells are far finer than most, or lie all to one side as at a wall, a true derivative would
# magnify the network's errors until they blow up. So it is scaled down there.
MOST_MAGNIFIED, MOST_NORM = 2.0, 1.25  # times the usual
RIDGE = 1e-3


def neighbours_at(mesh: Mesh, level: int, count: int) -> Int[np.ndarray, "point neighbour"]:
    """Each point itself, and then `count` others. Each `level` is about twice as coarse as the one
    before, and keeps the points that no other of its own touches."""
    from scipy import sparse

    adjacency, kept, parents = mesh.adjacency, np.arange(len(mesh)), np.arange(len(mesh))
    for _ in range(level):
        chosen, groups = _aggregated(adjacency)
        if len(chosen) < FEWEST_COARSE:
            break
        merging = sparse.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
        adjacency, kept, parents = merging.T @ adjacency @ merging, kept[chosen], groups[parents]
    near = kept[_nearest_by_hops(adjacency, mesh.points[kept], count + 1)][parents]
    own = np.arange(len(mesh))[:, None]
    # A point that the level kept is its own first neighbour, and any other takes the last's place.
    return np.hstack([own, np.where(near[:, :1] == own, near[:, 1:], near[:, :-1])])


def derivatives(
    offsets: Float[np.ndarray, "point neighbour axis"],
) -> Float[np.ndarray, "point term neighbour"]:
    """The weights that give the gradient and the Laplacian, in units of the usual spacing, and what
    the fit leaves at the point itself, which is the first neighbour.

    The fit is a quadratic by least squares, in each neighbourhood's own principal axes, so that
    stretched cells do no harm.
    """
    dimensions, (lengths, turn) = offsets.shape[-1], principal_axes(offsets)
    inverse = np.divide(1, lengths, np.zeros_like(lengths), where=lengths > FLAT * lengths[:, -1:])
    places = offsets @ turn * inverse[:, None]
    first, second = np.triu_indices(dimensions)
    terms = np.dstack([np.ones(places.shape[:2]), places, places[..., first] * places[..., second]])
    weighted = terms.mT / (np.square(places).sum(axis=-1)[:, None] + 1)
    ridge = np.diag([0, *[RIDGE] * (terms.shape[-1] - 1)])
    value, slopes, bends = np.split(
        np.linalg.solve(weighted @ terms + ridge, weighted), [1, 1 + dimensions], axis=1
    )
    scales = (np.median(lengths[:, -1]) * inverse).clip(max=MOST_MAGNIFIED)[:, None]
    gradient, laplacian = turn * scales @ slopes, scales**2 @ bends[:, first == second]
    weights = np.hstack([gradient, laplacian, np.eye(1, offsets.shape[1]) - value])
    norms = np.linalg.norm(weights, axis=-1, keepdims=True).clip(1e-12)
    return np.asarray(weights * (MOST_NORM * np.median(norms, axis=0) / norms).clip(max=1))


def principal_axes(
    offsets: Float[np.ndarray, "point neighbour axis"],
) -> tuple[Float[np.ndarray, "point axis"], Float[np.ndarray, "point axis axis"]]:
    """The RMS offset along each, the longest last, and their directions as columns."""
    squares, turn = np.linalg.eigh(offsets.mT @ offsets / offsets.shape[1])
    return np.sqrt(squares.clip(0)), turn


def _nearest_by_hops(
    adjacency: "csr_array", points: Float[np.ndarray, "point axis"], count: int
) -> Int[np.ndarray, "point neighbour"]:
    """The fewest hops away, and of those the nearest. A point with too few repeats itself."""
    from scipy import sparse

    step = (adjacency + sparse.eye_array(len(points)) > 0).astype(np.float32).tocsr()
    reached = closeness = step
    for _ in range(1, MOST_HOPS):
        if np.diff(reached.indptr).min() >= count:
            break
        reached = (reached @ step > 0).astype(np.float32)
        closeness = closeness + reached
    pairs = closeness.tocoo()
    rows, columns = pairs.coords
    distances = np.linalg.norm(points[rows] - points[columns], axis=1)
    order = np.lexsort((rows != columns, distances.astype(np.float32), -pairs.data, rows))
    rows, columns = rows[order], columns[order]
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    table = np.repeat(np.arange(len(points))[:, None], count, axis=1)
    table[rows[ranks < count], ranks[ranks < count]] = columns[ranks < count]
    return table


def _aggregated(
    adjacency: "csr_array",
) -> tuple[Int[np.ndarray, " chosen"], Int[np.ndarray, " point"]]:
    """Points that touch no other among them, and for each point the number of one that it
    touches."""
    groups, chosen = np.full(adjacency.shape[0], -1), list[int]()
    for point, touching in enumerate(np.split(adjacency.indices, adjacency.indptr[1:-1])):
        if groups[point] < 0:
            groups[touching[groups[touching] < 0]] = groups[point] = len(chosen)
            chosen.append(point)
    return np.array(chosen), groups
