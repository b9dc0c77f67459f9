"""Sensors' places and noise as callers give them: to choose the places, and to rebuild a frame."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
import xarray as xr
from jaxtyping import Float, Int
from torch import Tensor

from orthosolver.api.coefficients import readings_of
from orthosolver.assimilation import placement, reconstruction
from orthosolver.assimilation.probes import MOST_SENSORS, Probes
from orthosolver.data.io.dimensions import role_by_name
from orthosolver.data.metadata.axes import Axis
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.inputs import as_tensor
from orthosolver.utils.errors import OrthoSolverError

USUAL_NOISE = 0.05  # of a channel's deviation, where none is stated for placing sensors


def sensors(model: Surrogate, count: int, noise: Any, avoid: Any) -> Int[np.ndarray, "sensor axis"]:
    data, channels = model.config.data, len(model.config.data.channels)
    space, grid = data.layout.space, data.batch_layout.shape[2:-1]
    if isinstance(avoid, xr.DataArray) and set(avoid.dims) == {axis.name for axis in data.axes}:
        avoid = avoid.reindex_like(model.labels, method="nearest")
        avoid = avoid.transpose(*(data.axes[data.roles.index(axis)].name for axis in space))
    barred = np.zeros(grid, bool) if avoid is None else np.asarray(avoid)
    if barred.shape != grid or barred.dtype != bool:
        raise OrthoSolverError(
            f"avoid has shape {barred.shape} and type {barred.dtype}; give {grid} flags, which are "
            "true where no sensor can go"
        )
    allowed = torch.tensor(~barred.transpose([*map(space.index, data.roles)]).ravel())
    own = torch.full((channels,), USUAL_NOISE)
    if noise is not None:
        usual = model.scaling.mean.new_tensor(data.statistics.mean)
        own = normalized_noise(model, noise_of(noise, data, (channels,)).to(usual), usual)
    chosen = placement.placed(model, count, own.to(model.scaling.std), allowed.to(model.device))
    indices = dict(zip(data.roles, np.unravel_index(chosen, data.grid), strict=True))
    return np.stack([indices[axis] for axis in space], axis=1)


def reconstruct(model: Surrogate, values: Any, at: Any, noise: Any) -> Any:
    places = places_of(model, at)
    if places.ndim != 2:
        raise OrthoSolverError(
            "at must have one place for each sensor; `assimilate` lets them move"
        )
    probes, channels = Probes.at(model, places), len(model.config.data.channels)
    physical, answer = readings_of(model, values, len(places))
    shape = (len(places), channels)
    physical = physical[..., None] if channels == 1 and physical.shape[-2:] != shape else physical
    if physical.shape[-2:] != shape or 0 in physical.shape:
        raise OrthoSolverError(
            f"values has shape {tuple(physical.shape)}; it must end in {shape}, for the sensors "
            "and the channels"
        )
    physical = physical.to(model.scaling.mean)
    readings = model.normalize(physical)
    if not (readings.isfinite() | physical.isnan()).all():
        raise OrthoSolverError(
            "values has an infinite reading, or one at or below 0 in a logarithmic channel; give "
            "NaN for a reading that is missing"
        )
    usual = physical.new_tensor(model.config.data.statistics.mean)
    own = normalized_noise(model, noise_of(noise, model.config.data, shape).to(usual), usual)
    if readings.isnan().all():
        raise OrthoSolverError("values has no reading that is not NaN")
    frames = reconstruction.frames_from(model, readings.reshape(-1, *shape), probes, own)
    return answer(frames.view(*readings.shape[:-2], *frames.shape[1:]))


def noise_of(noise: Any, data: Metadata, shape: tuple[int, ...]) -> Float[Tensor, "... channel"]:
    """From a number, one for each channel in order or by name, or any array that fits `shape`."""
    if isinstance(noise, Mapping):
        by_number = dict(zip(data.channel_indices([*noise], "noise"), noise.values(), strict=True))
        noise = [by_number.get(number, np.nan) for number in range(len(data.channels))]
    try:
        values = as_tensor(noise).double()
        is_by_sensor = shape[-1] == values.ndim == 1 and values.shape == shape[-2:-1]
        values = (values[:, None] if is_by_sensor else values).expand(shape)
    except (RuntimeError, ValueError, TypeError):
        raise OrthoSolverError(f"noise must be a number, or an array that fits {shape}") from None
    if (values < 0).any() or values.isinf().any() or values.isnan().all():
        raise OrthoSolverError(f"noise must be a deviation of at least 0, not {noise}")
    return values


def normalized_noise(model: Surrogate, noise: Tensor, physical: Tensor) -> Tensor:
    """At these values, on which it depends in a channel that is read as a logarithm."""
    is_logarithm = torch.zeros_like(model.scaling.std, dtype=torch.bool)
    is_logarithm[[*model.scaling.logarithms.knees]] = True
    scaled = noise / physical.abs().maximum(noise).where(is_logarithm, 1)
    return (scaled.to(model.scaling.std) / model.scaling.std).nan_to_num(torch.inf)


def places_of(model: Surrogate, at: Any) -> Float[np.ndarray, "*time sensor axis"]:
    """As `Probes` takes them: from grid indices in the training data's order, from the numbers of a
    mesh's points, or from coordinates, which on a grid go by their names."""
    data, mesh = model.config.data, model.maps.mesh
    if isinstance(at, Mapping | pd.DataFrame | xr.Dataset):
        places = _from_coordinates(data, at)
    else:
        given = np.asarray(at.cpu() if isinstance(at, Tensor) else at)
        places = given[:, None] if given.ndim == len(data.grid) == 1 else given
        widths = (len(data.grid),) if mesh is None else (1, len(mesh.axes), 3)
        if (
            places.dtype.kind not in "fiu"
            or places.ndim not in (2, 3)
            or places.shape[-1] not in widths
        ):
            rows = (
                f"{len(data.grid)} grid indices"
                if mesh is None
                else "a point's number, or coordinates,"
            )
            raise OrthoSolverError(
                f"at has shape {given.shape} and type {given.dtype}; give a row of {rows} for each "
                "sensor, as `sensors` returns them"
            )
        if mesh is None:
            places = places[..., [*map(data.layout.space.index, data.roles)]]
        elif places.shape[-1] == 1 and (places.dtype.kind != "f" or len(mesh.axes) > 1):
            if ((places < 0) | (places >= len(mesh)) | (places % 1 != 0)).any():
                raise OrthoSolverError(
                    f"at must number the mesh's points from 0 to {len(mesh) - 1}"
                )
            places = mesh.points[places[..., 0].astype(int)]
        elif places.shape[-1] == 3:
            places = places[..., mesh.axes]
    if not 1 <= places.shape[-2] <= MOST_SENSORS or np.isinf(places).any():
        raise OrthoSolverError(f"at must list from 1 to {MOST_SENSORS:,} sensors, at finite places")
    return places.astype(np.float64)


def axis_names(data: Metadata) -> Sequence[str]:
    return data.mesh_axes or [axis.name for axis in data.axes] or data.roles


def coordinate_names(data: Metadata, offered: Any) -> list[str | None]:
    """Which of the `offered` names stands for each axis, as `lat` does for `latitude`."""
    wanted = axis_names(data)
    names = [str(name) for name in offered]
    return [
        own
        if own in names
        else next((n for n in names if role_by_name(n) == (role_by_name(own) or own)), None)
        for own in wanted
    ]


def _from_coordinates(data: Metadata, at: Any) -> Float[np.ndarray, "*time sensor axis"]:
    names = coordinate_names(data, at.variables if isinstance(at, xr.Dataset) else at)
    if None in names:
        wanted = axis_names(data)
        raise OrthoSolverError(f"at must have the coordinates {', '.join(wanted)} of each sensor")
    try:
        columns = np.broadcast_arrays(*(np.atleast_1d(np.asarray(at[n], float)) for n in names))
    except ValueError as error:
        raise OrthoSolverError(
            f"at must have equally many numbers for each axis ({error})"
        ) from None
    if data.mesh_axes:
        return np.stack(columns, axis=-1)
    axes = data.axes or [Axis(role, role) for role in data.roles]
    return np.stack([*map(_indices, columns, axes, data.grid, data.periodic)], axis=-1)


def _indices(values: np.ndarray, axis: Axis, points: int, wraps: bool) -> np.ndarray:
    """An axis that had no coordinates counts its points."""
    if (known := axis.values(points)) is None or axis.spacing is None:
        return values
    first, last = known[[0, -1]]
    if axis.is_longitude:
        start = min(first, last) - abs(axis.spacing) / 2
        values = (values - start) % 360 + start
    sign, ends = np.sign(axis.spacing), [first - (known[1] - first), last + (last - known[-2])]
    line = sign * np.concatenate([ends[:1], known, ends[1:]])
    found = np.interp(sign * values, line, np.arange(-1, points + 1))
    if (
        is_outside := (found < -0.5)
        | (found > points - (not wraps) / 2)
        | (sign * values > line[-1])
    ).any():
        raise OrthoSolverError(
            f"at has {axis.name} = {values[is_outside][0]:g}, outside the model's {first:g} to "
            f"{last:g}"
        )
    return np.asarray(found % points if wraps else found)
