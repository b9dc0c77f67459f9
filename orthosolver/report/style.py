"""What the figures and the viewer share: colours that colour-blind readers can tell apart, and axes
with a dataset's own coordinates and units."""

from itertools import product
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

from orthosolver.data.metadata.dataset import Metadata
from orthosolver.report.document import Chart, Image, Line, Panel, Plane

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")
DASHES = ("-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)))
LINES: tuple[dict[str, Any], ...] = tuple(
    {"color": c, "linestyle": dashes} for dashes, c in product(DASHES, COLOURS)
)
SIGNED, UNSIGNED = "RdBu_r", "viridis"
BLANK = "#a6a6a6"  # where there is no data; white is a value
WIDTH = 9  # inches

FLATTEST, TALLEST = 0.3, 1.5  # a narrower strip is widened, so that it can be read


def new_figure(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def has_both_signs(values: np.ndarray) -> bool:
    return bool((values < 0).any() and (values > 0).any())


def scale(values: np.ndarray, signed: bool) -> tuple[str, float, float]:
    """A colour map and its limits. A signed field gets white at zero."""
    live = values[~np.isnan(values)]
    low, high = (float(live.min()), float(live.max())) if live.size else (0.0, 0.0)
    if signed or low == high:
        limit = max(-low, high) or 1.0
        return SIGNED, -limit, limit
    return UNSIGNED, low, high


def literal(text: str) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def channel_label(data: Metadata, channel: int) -> str:
    return _with_units(data.channels[channel], (data.units or [""] * (channel + 1))[channel])


def axis_label(data: Metadata, axis: int) -> str:
    if not data.axes:
        return f"{'xyz'[axis]} (grid point)"
    own = data.axes[axis]
    return _with_units(own.name, "grid point" if own.spacing is None else own.units)


def coordinates(
    data: Metadata, axis: int, points: list[int] | int | None = None
) -> Float[np.ndarray, " points"]:
    """Of the listed `points`, of that many equal cells, or of the whole grid."""
    size = data.grid[axis]
    known = data.axes[axis].values(size) if data.axes else None
    values = np.arange(size, dtype=float) if known is None else known
    if not isinstance(points, int):
        return values if points is None else values[points]
    return np.asarray(
        np.interp((np.arange(points) + 0.5) * size / points - 0.5, range(size), values)
    )


def plane(data: Metadata, across: list[int] | int | None, up: list[int] | int | None) -> Plane:
    """The first two axes, in their true proportions where they have the same units."""
    axes, sides = data.axes[:2], np.array(data.grid[:2], float)
    if axes and all(each.spacing for each in axes):
        is_map = all(each.is_longitude or each.is_latitude for each in axes)
        if is_map or axes[0].units == axes[1].units:
            sides *= [abs(each.spacing or 0) for each in axes]
    aspect = float(np.clip(sides[1] / sides[0], FLATTEST, TALLEST))
    x, y = coordinates(data, 0, across), coordinates(data, 1, up)
    return Plane(axis_label(data, 0), axis_label(data, 1), x, y, aspect)


def field_panels(
    data: Metadata,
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
