"""A dataset's own coordinates and units, for the axes of its pictures."""

import numpy as np
from jaxtyping import Float

from orthosolver.description.dataset import Description
from orthosolver.report.panels import Chart, Image, Line, Panel, Plane
from orthosolver.report.style import has_both_signs, scale

FLATTEST, TALLEST = 0.3, 1.5  # a narrower strip is widened, so that it can be read


def channel_label(data: Description, channel: int) -> str:
    return _with_units(
        data.channels[channel], (data.meaning.units or [""] * (channel + 1))[channel]
    )


def axis_label(data: Description, axis: int) -> str:
    if not data.meaning.axes:
        return f"{'xyz'[axis]} (grid point)"
    own = data.meaning.axes[axis]
    return _with_units(own.name, "grid point" if own.spacing is None else own.units)


def coordinates(
    data: Description, axis: int, points: list[int] | int | None = None
) -> Float[np.ndarray, " points"]:
    """Of the listed `points`, of that many equal cells, or of the whole grid."""
    size = data.grid[axis]
    known = data.meaning.axes[axis].values(size) if data.meaning.axes else None
    values = np.arange(size, dtype=float) if known is None else known
    if not isinstance(points, int):
        return values if points is None else values[points]
    return np.asarray(
        np.interp((np.arange(points) + 0.5) * size / points - 0.5, range(size), values)
    )


def plane(data: Description, across: list[int] | int | None, up: list[int] | int | None) -> Plane:
    """The first two axes, in their true proportions where they have the same units."""
    axes, sides = data.meaning.axes[:2], np.array(data.grid[:2], float)
    if axes and all(each.spacing for each in axes):
        is_map = all(each.is_longitude or each.is_latitude for each in axes)
        if is_map or axes[0].units == axes[1].units:
            sides *= [abs(each.spacing or 0) for each in axes]
    aspect = float(np.clip(sides[1] / sides[0], FLATTEST, TALLEST))
    x, y = coordinates(data, 0, across), coordinates(data, 1, up)
    return Plane(axis_label(data, 0), axis_label(data, 1), x, y, aspect)


def field_panels(
    data: Description,
    fields: dict[str, Float[np.ndarray, "*space"]],
    label: str,
    *,
    signed: bool = False,
    shared: bool = True,
) -> list[Panel]:
    """One for each title, on one scale if it is `shared`. A volume is cut through its middle."""
    cut = {t: f[..., f.shape[2] // 2] if f.ndim == 3 else f for t, f in fields.items()}
    panels: list[Panel] = []
    for title, field in cut.items():
        values = np.stack([*cut.values()]) if shared else field
        colours, low, high = scale(values, signed or has_both_signs(values))
        if field.ndim == 2:
            panels.append(
                Image(title, plane(data, *field.shape), field, (colours, low, high), label)
            )
            continue
        line, room = Line("", coordinates(data, 0, len(field)), field), 0.05 * (high - low)
        limits = (low - room, high + room)
        panels.append(Chart(title, axis_label(data, 0), label, [line], y_range=limits))
    return panels


def _with_units(name: str, units: str) -> str:
    return f"{name} ({units})" if units else name
