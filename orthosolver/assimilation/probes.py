"""Where sensors are, and what they would read of a frame."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.places import every_place
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Field

MOST_SENSORS = 4096
PAST_A_MESH = 1.5  # times the distance from the nearest point to its own farthest neighbour

# In grid indices along x, y and z, which may be fractional, or in a mesh's coordinates.
Places = Float[np.ndarray, "sensor axis"]


@dataclass(frozen=True)
class Probes:
    places: Float[Tensor, "sensor axis"]
    points: Int[Tensor, "sensor corner"]  # of the flattened grid
    shares: Float[
        Tensor, "sensor corner channel"
    ]  # which are all 0 where the model masks a channel

    @classmethod
    def at(cls, model: Surrogate, places: Places) -> "Probes":
        """A place that is NaN reads nothing."""
        is_lost = np.isnan(places).any(axis=1)
        known = np.where(is_lost[:, None], every_place(model)[0].cpu().numpy(), places)
        points, shares = (_on_grid if model.mesh is None else _on_mesh)(model, known)
        live = ~masked_in(model).cpu().numpy()[points] * shares[..., None] * ~is_lost[:, None, None]
        totals = live.sum(axis=1, keepdims=True)
        if (is_blind := (totals < 0.01).all(axis=(1, 2)) & ~is_lost).any():
            raise OrthoSolverError(
                f"at has {_shown(model, places[is_blind][0])}, which the model masks"
            )
        live = np.divide(live, totals, np.zeros_like(live), where=totals >= 0.01)
        like = model.scaling.std
        return cls(
            like.new_tensor(known), torch.tensor(points).to(like.device), like.new_tensor(live)
        )

    @property
    def sees(self) -> Bool[Tensor, "sensor channel"]:
        return self.shares.any(dim=1)

    def read(self, frames: Field) -> Float[Tensor, "batch sensor channel"]:
        return (frames.flatten(1, -2)[:, self.points].nan_to_num() * self.shares).sum(dim=2)


def masked_in(model: Surrogate) -> Bool[Tensor, "point channel"]:
    data, mask = model.config.data, model.maps.mask
    mask = np.zeros((*data.grid, len(data.channels)), bool) if mask is None else mask
    return torch.tensor(mask, device=model.device).flatten(0, -2)


def _on_grid(model: Surrogate, places: Places) -> tuple[np.ndarray, np.ndarray]:
    """Linear between the points. A wall lies up to half a cell past the last."""
    shape, wraps = np.array(model.grid.shape), np.array(model.grid.periodic)
    is_outside = (places < -0.5) | (places > shape - np.where(wraps, 1e-9, 0.5))
    if is_outside.any():
        wrong, grid = places[is_outside.any(axis=1)][0], model.config.data.batch_layout.shape[2:-1]
        raise OrthoSolverError(f"at has {_shown(model, wrong)}, outside the grid {grid}")
    corners = np.floor(places)[:, None] + [*product((0, 1), repeat=len(shape))]
    shares = (1 - np.abs(corners - places[:, None])).prod(axis=-1)
    indices = np.where(wraps, corners % shape, corners.clip(0, shape - 1)).astype(int)
    return np.ravel_multi_index(tuple(np.moveaxis(indices, -1, 0)), tuple(shape)), shares


def _on_mesh(model: Surrogate, places: Places) -> tuple[np.ndarray, np.ndarray]:
    """From a plane through the nearest points, which counts them the more the nearer they are."""
    from scipy.spatial import KDTree

    assert model.maps.mesh is not None
    assert model.mesh is not None
    points = model.maps.mesh.points
    gaps, nearest = map(np.asarray, KDTree(points).query(places))
    near = np.column_stack([nearest, model.mesh.neighbours.cpu().numpy()[nearest]])
    reach = np.linalg.norm(points[near] - points[nearest, None], axis=-1).max(axis=1).clip(1e-300)
    if (is_outside := gaps > PAST_A_MESH * reach).any():
        raise OrthoSolverError(f"at has {_shown(model, places[is_outside][0])}, outside the mesh")
    offsets = (points[near] - places[:, None]) / reach[:, None, None]
    roots = 1 / (np.square(offsets).sum(axis=-1, keepdims=True) + 1e-6)
    terms = np.dstack([np.ones(near.shape), offsets])
    return near, np.linalg.pinv(terms * roots, 1e-9)[:, 0] * roots[..., 0]


def _shown(model: Surrogate, place: Float[np.ndarray, " axis"]) -> str:
    """In the order of the training data."""
    data = model.config.data
    ordered = place if data.mesh_axes else [place[data.roles.index(a)] for a in data.layout.space]
    return f"[{', '.join(f'{each:g}' for each in ordered)}]"
