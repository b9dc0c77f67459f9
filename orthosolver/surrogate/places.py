"""Where a model's points are, and how far apart."""

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.surrogate.base import Surrogate


def every_place(model: Surrogate) -> Float[Tensor, "point axis"]:
    """Of the model's own points."""
    if (mesh := model.maps.mesh) is not None:
        return torch.tensor(mesh.points, device=model.device)
    lines = [torch.arange(n, device=model.device).double() for n in model.grid.shape]
    return torch.stack(torch.meshgrid(lines, indexing="ij"), dim=-1).flatten(0, -2)


def distances(
    model: Surrogate, one: Float[Tensor, "one axis"], other: Float[Tensor, "other axis"]
) -> Float[Tensor, "one other"]:
    """A periodic axis is a ring, and the distance is the chord, so that a taper stays a
    correlation."""

    def embedded(places: Tensor) -> Tensor:
        columns = [*places.double().unbind(1)]
        for axis in np.flatnonzero(model.grid.periodic):
            radius = model.grid.shape[axis] / (2 * torch.pi)
            angles = columns[axis] / radius
            columns[axis] = radius * angles.cos()
            columns.append(radius * angles.sin())
        return torch.stack(columns, dim=1)

    return torch.cdist(embedded(one), embedded(other))
