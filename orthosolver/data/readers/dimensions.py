"""What the names and attributes of an array's dimensions say that they are."""

import re
from collections.abc import Mapping

from orthosolver.config.schema import SPACE, unusable_axes
from orthosolver.data.readers.arrays import Array

_NAMES = {
    "sample": "sample trajectory run member realization batch ensemble number",
    "time": "time t valid_time time_counter",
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


def roles_of(array: Array, expected: Mapping[str, str]) -> tuple[str, ...]:
    """Empty unless every dimension's is beyond doubt. Over a plane, levels are channels."""
    roles = array.roles or tuple(
        expected.get(name) or _role(array, axis) for axis, name in enumerate(array.dimensions)
    )
    is_vertical_slice = sum(role in SPACE for role in roles) < 2 and "z" not in roles
    roles = tuple(
        ("z" if is_vertical_slice and length > 1 else "channel") if role == "level" else role
        for role, length in zip(roles, array.shape, strict=False)
    )
    return roles if all(roles) and not unusable_axes(roles) else ()


def role_by_name(name: str) -> str:
    return _ROLES.get(name.lower(), "")


def role_by_attributes(scale: Array) -> str:
    units = scale.text("units").lower()
    return (
        _BY_CF_AXIS.get(scale.text("axis").upper())
        or role_by_name(scale.text("standard_name"))
        or next((role for form, role in _BY_UNITS.items() if re.fullmatch(form, units)), "")
        or ("level" if scale.text("positive") else "")
    )


def _role(array: Array, axis: int) -> str:
    if role := role_by_name(array.dimensions[axis]):
        return role
    scale = array.scale(axis)
    if role := role_by_attributes(scale) if scale else "":
        return role
    return "channel" if array.shape[axis] == 1 else ""
