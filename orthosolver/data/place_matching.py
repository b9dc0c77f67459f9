"""Hold the places of a file's points against a model's, where no one axis tells them: on a mesh, on
a curvilinear or rotated grid, in a map projection, and where points have only names."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from orthosolver.data.io import Trajectories
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.metadata.mesh import COORDINATES
from orthosolver.data.metadata.positions import Positions, grid_mapping_in, positions_in
from orthosolver.data.regridding import AxisMap
from orthosolver.utils.errors import OrthoSolverError, note

_ADVICE = "if it is the same grid, state `same_domain`"
_NOT_PROJECTION = ("long_name", "comment", "crs_wkt", "spatial_ref", "proj4")


def match_places(
    data: Metadata,
    labels: xr.Dataset,
    file: Trajectories,
    axis_maps: Sequence[AxisMap],
    place: object,
    *,
    same_domain: bool,
) -> tuple[AxisMap, ...]:
    """`axis_maps`, turned or rotated further if that takes the file's points to those in
    `labels`."""
    names = [axis.name for axis in data.axes]
    axis_maps = [
        _by_names(along, file.labels, own.name, labels, name, place, same_domain)
        for along, own, name in zip(axis_maps, file.coordinates, names, strict=False)
    ] or axis_maps
    own, wanted = file.positions, positions_in(labels, names)
    if not (own and wanted):
        _require_same_projection(file.labels, labels, place, same_domain)
    elif found := _onto(own, wanted, axis_maps, data.periodic):
        for before, after, coordinate in zip(axis_maps, found, file.coordinates, strict=True):
            if (before.flips, before.roll) != (after.flips, after.roll):
                done = "reversed" if before.flips != after.flips else "rotated"
                note(
                    f"{place}: {done} {coordinate.name}, so that its {own.names[0]} and "
                    f"{own.names[1]} are the model's"
                )
        return found
    elif not same_domain:
        raise OrthoSolverError(
            f"{place}: its points, with {own}, are not the model's, with {wanted}; {_ADVICE}"
        )
    return tuple(axis_maps)


def match_mesh(
    data: Metadata, labels: xr.Dataset, file: Trajectories, place: object, *, same_domain: bool
) -> tuple[AxisMap, ...]:
    """Its points may be in any order. Values that come without any are taken to be the model's."""
    if not data.mesh_axes:
        raise OrthoSolverError(f"{place}: is on a mesh, and the model on the grid {data.grid}")
    if file.grid != data.grid:
        raise OrthoSolverError(
            f"{place}: has {file.grid[0]:,} points, and the model holds for its own mesh of "
            f"{data.grid[0]:,} alone; interpolate onto that"
        )
    whole = AxisMap(range(data.grid[0]))
    if file.mesh is None or same_domain:
        return (whole,)
    wanted = [labels[axis].values if axis in labels.coords else 0 for axis in COORDINATES]
    if (order := file.mesh.order_for(np.stack(np.broadcast_arrays(*wanted), axis=1))) is None:
        raise OrthoSolverError(f"{place}: its points are not those of the model's mesh; {_ADVICE}")
    return (replace(whole, order=order if (np.diff(order) != 1).any() else None),)


def _onto(
    own: Positions, wanted: Positions, axis_maps: Sequence[AxisMap], periodic: Sequence[bool]
) -> tuple[AxisMap, ...] | None:
    points, middle = own.points, tuple(n // 2 for n in wanted.values.shape[:2])
    for flips in product((False, True), repeat=2):
        tried = [
            a.turned(n) if flip else a
            for a, flip, n in zip(axis_maps, flips, points.shape, strict=False)
        ]
        seen = points[np.ix_(*(each.read for each in tried))]
        seen = tried[1].forward(tried[0].forward(seen, 0), 1)
        distances = np.nan_to_num(np.linalg.norm(seen - wanted.points[middle], axis=-1), nan=np.inf)
        nearest = np.unravel_index(distances.argmin(), distances.shape)
        rolls = [
            int(m - at) * (is_periodic and a.positions is None)
            for m, at, is_periodic, a in zip(middle, nearest, periodic, tried, strict=False)
        ]
        if wanted.agrees_with(np.roll(seen, rolls, (0, 1))):
            return (
                *(replace(a, roll=a.roll + roll) for a, roll in zip(tried, rolls, strict=True)),
                *axis_maps[2:],
            )
    return None


def _by_names(
    along: AxisMap,
    own: xr.Dataset,
    name: str,
    labels: xr.Dataset,
    its_name: str,
    place: object,
    same_domain: bool,
) -> AxisMap:
    """As the columns of a wide table."""
    if (
        name not in own.coords
        or its_name not in labels.coords
        or labels[its_name].dtype.kind != "U"
    ):
        return along
    given, wanted = pd.Index(own[name].values[along.read]), labels[its_name].values
    order = (
        given.get_indexer(wanted)
        if given.is_unique
        else np.where(given == wanted, range(len(given)), -1)
    )
    if (order < 0).any() and not same_domain:
        raise OrthoSolverError(
            f"{place}: lacks the model's point `{wanted[order.argmin()]}` along {name}; {_ADVICE}"
        )
    return along if (order < 0).any() else replace(along, order=order)


def _require_same_projection(
    own: xr.Dataset, labels: xr.Dataset, place: object, same_domain: bool
) -> None:
    given, wanted = grid_mapping_in(own), grid_mapping_in(labels)
    for key in () if same_domain else sorted(given.keys() & wanted.keys() - set(_NOT_PROJECTION)):
        one, other = np.ravel(given[key]), np.ravel(wanted[key])  # type: ignore[call-overload]
        are_numbers = one.shape == other.shape and {one.dtype.kind, other.dtype.kind} <= set("fiu")
        if not (np.allclose(one, other, 1e-4) if are_numbers else np.array_equal(one, other)):
            raise OrthoSolverError(
                f"{place}: its grid mapping has {given[key]} for {key}, and the model's "
                f"{wanted[key]}; {_ADVICE}"
            )
