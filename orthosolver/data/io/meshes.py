"""Find the mesh that some arrays lie on, and make trajectories on it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from orthosolver.config.parsing import InMemory
from orthosolver.data.io.arrays import Arrays, described, dimensions_of, is_numeric, load
from orthosolver.data.io.dimensions import known_roles
from orthosolver.data.io.query import Query
from orthosolver.data.io.trajectories import Trajectories
from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.layout import Form
from orthosolver.data.metadata.mesh import COORDINATES, POINT, Mesh
from orthosolver.utils.errors import OrthoSolverError, one_line

CELL = "cell"  # the dimension of values that lie on the cells
MOST_COMPONENTS = 9


def mesh_in(arrays: Arrays, query: Query) -> tuple[Mesh | None, list[str]]:
    """The mesh that the user states or that the file has, and the arrays that describe it."""
    if query.points is None and query.cells is not None:
        raise OrthoSolverError(f"{arrays.place}: `cells` needs `points`, the places of their nodes")
    stated = {"points": query.points, "cells": query.cells}
    if query.points is None:
        if arrays.mesh is not None or not _may_be_a_mesh(query):
            return arrays.mesh, []
        if not ("points" in arrays and (query.has_point_axis or "cells" in arrays)):
            return _cloud_in(arrays, query)
        stated = {key: key if key in arrays else None for key in stated}
    points, cells = (_values(key, each, arrays) for key, each in stated.items())
    return Mesh.of(points, cells, arrays.place), [e for e in stated.values() if isinstance(e, str)]


def along_mesh(arrays: Arrays, mesh: Mesh, without: list[str]) -> Arrays:
    """With the roles of each array's axes, where one of them is as long as the mesh."""

    def get(name: str) -> xr.DataArray | None:
        array = arrays.get(name)
        if array is None or "roles" in array.encoding:
            return array
        lengths = (len(mesh), len(mesh.counts))
        length = next((n for n in lengths if array.shape.count(n) == 1), None)
        return described(array, roles=_roles(array, array.shape.index(length))) if length else array

    return Arrays(arrays.place, lambda: [n for n in arrays.names() if n not in without], get, mesh)


def on_mesh(file: Trajectories, mesh: Mesh, place: object) -> Trajectories:
    """With the places of its points as labels, which is how a model remembers them."""
    if len(file.grid) > 1:
        raise OrthoSolverError(
            f"{place}: reads as the grid {file.grid}, but a mesh has one axis of points; state "
            "`axes`, such as sample,time,point,channel"
        )
    name = file.coordinates[0].name
    mesh = replace(mesh, on_cells=True) if name == CELL and len(mesh.counts) else mesh
    mesh, name = mesh.with_values(file.grid[0], place), POINT if name in COORDINATES else name

    def renamed(form: Form) -> Form:
        pairs = zip(form.dimensions, form.axes, strict=True)
        return replace(form, dimensions=tuple(name if axis == "x" else own for own, axis in pairs))

    places = {
        axis: (name, values, file.labels[axis].attrs if axis in file.labels.coords else {})
        for axis, values in zip(COORDINATES, mesh.places.T, strict=True)
        if values.any()
    }
    return replace(
        file,
        mesh=mesh,
        coordinates=(Coordinate(name),),
        periodic=(False,),
        vectors=None,
        forms=tuple(map(renamed, file.forms)),
        labels=file.labels.drop_vars(COORDINATES, errors="ignore").assign_coords(places),
    )


def _may_be_a_mesh(query: Query) -> bool:
    """Not if the user or the model takes it for a grid."""
    if query.has_point_axis:
        return True
    return bool(query.model.mesh_axes) if query.model else not query.axes


def _cloud_in(arrays: Arrays, query: Query) -> tuple[Mesh | None, list[str]]:
    """From coordinates that all lie along one dimension, as x(node) and y(node) do."""
    found = [each for each in arrays.among(COORDINATES) if each.ndim == 1 and is_numeric(each)]
    along = {dimensions_of(each) for each in found}
    is_shared = len(found) > 1 and len(along) == 1 and () not in along
    if is_shared and found[0].dims[0] not in COORDINATES:
        columns = dict.fromkeys(COORDINATES, np.zeros(len(found[0])))
        columns |= {str(each.name): load(each) for each in found}
        mesh = Mesh.of(np.stack([*columns.values()], axis=1), None, arrays.place)
        return mesh, [str(each.name) for each in found]
    if query.has_point_axis and not query.model:
        raise OrthoSolverError(f"{arrays.place}: `axes` names {POINT}, so state the `points` too")
    return None, []


def _values(key: str, given: str | InMemory | None, arrays: Arrays) -> Any:
    """From an array of the data's own file, or else from a file of that name."""
    if not isinstance(given, str):
        return given and given.values
    if given in arrays:
        return load(arrays.numeric(given))
    if not (path := Path(given).expanduser()).is_file():
        raise OrthoSolverError(
            f"{arrays.place}: `{key}` names {given}, which is neither one of its arrays nor a file"
        )
    try:
        if path.suffix.lower() == ".npy":
            return np.load(path)
        comma = "," if path.suffix.lower() == ".csv" else None
        rows = np.genfromtxt(path, delimiter=comma, encoding="utf-8-sig", ndmin=2)
    except (ValueError, EOFError) as error:
        raise OrthoSolverError(
            f"{path}: `{key}` must be a .npy file or a table of numbers ({one_line(error)})"
        ) from None
    return rows[1:] if np.isnan(rows[:1]).all() else rows  # which is then a header


def _roles(array: xr.DataArray, at: int) -> tuple[str, ...]:
    """Where names do not tell: runs and then time come first, and a short last axis has
    channels."""
    roles = known_roles(array) or [""] * array.ndim
    roles = ["" if role in (*COORDINATES, "level") else role for role in roles]
    roles[at], most = "x", MOST_COMPONENTS if at else 3
    if not roles[-1] and array.shape[-1] <= most:
        roles[-1] = "channel"
    for axis in reversed(range(array.ndim)):
        roles[axis] = roles[axis] or ("sample" if "time" in roles else "time")
    return tuple(roles)
