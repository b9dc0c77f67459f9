"""What the names, attributes and coordinates of an array's dimensions say that they are."""

import re
from itertools import product

import numpy as np
import xarray as xr

from orthosolver.config.schema import SPACE, unusable_axes
from orthosolver.data.io import cf
from orthosolver.data.io.arrays import attribute, dimensions_of, load, scale_of
from orthosolver.data.metadata.axes import Axis, Coordinate
from orthosolver.data.metadata.clock import usual_clock
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.metadata.positions import positions_in
from orthosolver.data.metadata.units import factor

_NAMES = {
    "sample": "sample trajectory run member realization batch ensemble number",
    "time": "time t valid_time time_counter date datetime timestamp",
    "x": "x lon longitude rlon grid_longitude projection_x_coordinate west_east",
    "y": "y lat latitude rlat grid_latitude projection_y_coordinate south_north",
    "z": "z",
    "channel": "channel component variable complex",
    "level": "level lev plev pressure_level air_pressure pressure depth height altitude layer "
    "bottom_top model_level_number",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_BY_CF_AXIS = {"T": "time", "X": "x", "Y": "y", "Z": "level"}
_BY_UNITS = {r"\w+ since .*": "time", r"degrees?_?e(ast)?": "x", r"degrees?_?n(orth)?": "y"}
MOST_UNKNOWN = 5  # dimensions that are tried against a model's


def roles_of(array: xr.DataArray, model: Metadata | None = None) -> tuple[str, ...]:
    """Empty unless every dimension's is beyond doubt. Over a plane, levels are channels."""
    roles = list(array.encoding.get("roles") or known_roles(array, model))
    is_vertical_slice = sum(role in SPACE for role in roles) < 2 and "z" not in roles
    for axis, (role, length) in enumerate(zip(roles, array.shape, strict=False)):
        if role == "level" or (not role and length == 1):
            roles[axis] = "z" if role and is_vertical_slice and length > 1 else "channel"
    if model and not all(roles):
        roles = _as_in_model(array, roles, model)
    return tuple(roles) if all(roles) and not unusable_axes(roles) else ()


def known_roles(array: xr.DataArray, model: Metadata | None = None) -> list[str]:
    """With "" for a dimension that nothing explains."""
    names = dimensions_of(array)
    trained = _trained_roles(model) if model else {}
    # A model that took latitude for x does so whatever latitude is called.
    moved = {role_by_name(name): role for name, role in trained.items() if role in SPACE}
    moved = moved if set(moved) == set(moved.values()) else {}
    roles = [_role(array, axis) for axis in range(len(names))]
    roles = _with_lead_times(array, _with_curvilinear(array, roles))
    return [
        trained.get(name) or moved.get(role, role) for name, role in zip(names, roles, strict=True)
    ]


def role_by_name(name: object) -> str:
    return _ROLES.get(str(name).lower(), "")


def role_by_attributes(scale: xr.DataArray) -> str:
    units = attribute(scale, "units").lower()
    return (
        _BY_CF_AXIS.get(attribute(scale, "axis").upper())
        or role_by_name(attribute(scale, "standard_name"))
        or next((role for form, role in _BY_UNITS.items() if re.fullmatch(form, units)), "")
        or ("level" if attribute(scale, "positive") else "")
    )


def is_duration(scale: xr.DataArray) -> bool:
    units = attribute(scale, "units")
    return factor(units, "s") is not None and factor(units, "m") is None


def is_time(scale: xr.DataArray) -> bool:
    return (
        " since " in attribute(scale, "units")
        or is_duration(scale)
        or (role_by_name(scale.name) == "time")
    )


def _role(array: xr.DataArray, axis: int) -> str:
    scale = scale_of(array, axis)
    return role_by_name(array.dims[axis]) or ("" if scale is None else role_by_attributes(scale))


def _trained_roles(model: Metadata) -> dict[str, str]:
    named = {axis.name: axis.role for axis in model.axes}
    for form in model.forms:
        named |= dict(zip(form.dimensions, form.axes, strict=True))
    # A dimension that was named for its role says nothing, and z may have been a level.
    return {name: role for name, role in named.items() if name != role}


def _with_lead_times(array: xr.DataArray, roles: list[str]) -> list[str]:
    """A dimension of durations is time. Beside it, the dates at which forecasts start are runs."""
    for axis, role in enumerate(roles):
        scale = None if role else scale_of(array, axis)
        if scale is not None and is_duration(scale) and (scale.size > 1 or "time" not in roles):
            return [
                "time" if n == axis else "sample" if r == "time" else r for n, r in enumerate(roles)
            ]
    return roles


def _with_curvilinear(array: xr.DataArray, roles: list[str]) -> list[str]:
    """Of the two dimensions that the longitudes lie along, x is the one that runs more eastward."""
    for plane in (each.dims for each in array.coords.values() if each.ndim == 2):
        axes = [array.dims.index(name) for name in plane]
        if not any(roles[axis] for axis in axes) and (
            found := positions_in(array, [*map(str, plane)])
        ):
            steps = [np.diff(found.values, axis=axis) for axis in (0, 1)]
            slopes = [np.nanmedian(np.arctan2(*np.abs(each).T[::-1])) for each in steps]
            for axis, role in zip(axes, "xy" if slopes[0] <= slopes[1] else "yx", strict=True):
                roles[axis] = role
    return roles


def _as_in_model(array: xr.DataArray, roles: list[str], model: Metadata) -> list[str]:
    """The one way, if there is just one, in which the unknown dimensions best fit the model's."""
    unknown = [axis for axis, role in enumerate(roles) if not role]
    if len(unknown) > MOST_UNKNOWN:
        return roles
    free = [role for role in ("time", *model.roles) if role not in roles]
    fits = [
        {r: _fit(array, axis, r, model) for r in (*free, "sample", "channel")} for axis in unknown
    ]
    scores = {
        choice: sum(own[role] for own, role in zip(fits, choice, strict=True))
        for choice in product(*([role for role in own if own[role]] for own in fits))
        if all(choice.count(role) == 1 for role in free)
    }
    best = [choice for choice, score in scores.items() if score == max(scores.values())]
    chosen = dict(zip(unknown, best[0], strict=True)) if len(best) == 1 else {}
    return [chosen.get(axis, role) for axis, role in enumerate(roles)]


def _fit(array: xr.DataArray, axis: int, role: str, model: Metadata) -> int:
    """0 if the dimension cannot have this role, 1 if it may, and 2 if its values say so."""
    length, scale = array.shape[axis], scale_of(array, axis)
    is_measured = scale is not None and scale.dtype.kind in "fiu"
    own = (
        Coordinate("", load(scale), cf.meaning_of(scale))
        if scale is not None and is_measured
        else Coordinate("")
    )
    if role == "sample":
        return 1
    if role == "channel":
        return 2 * any(length in form.lengths("channel") for form in model.forms)
    if role == "time":
        clock, wanted = usual_clock(own), model.clock
        ratio = clock.steps_in(wanted) if clock and wanted and clock.step else None
        return 1 + bool(ratio and abs(ratio - model.time_stride) < 0.01)
    at = model.roles.index(role)
    known, found = (model.axes or [Axis(role, role)] * 3)[at], Axis.of(role, own)
    if None in (known.spacing, known.first, found.spacing):
        return int(
            length - known.repeats_end in (model.grid[at], model.grid[at] * model.strides[at])
        )
    ends = [
        np.sort(np.asarray(a.values(n))[[0, -1]])
        for a, n in ((known, model.grid[at]), (found, length))
    ]
    misses = np.abs(ends[0] - ends[1]) / abs(known.spacing or 1)
    return int(misses.max() < 1.01) + int(misses.max() < 0.01)
