"""Panels in the form that plots.js reads."""

import base64
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike

from orthosolver.report.panels import TRUTH, Image, Line, Panel, Plane
from orthosolver.report.style import COLOURS, SIGNED, UNSIGNED

DASHES = ("solid", "dash", "dot", "dashdot", "longdashdot")  # as `style.DASHES`, in Plotly's words
STOPS = 33


def packed(values: ArrayLike) -> dict[str, Any]:
    """As single floats, from an offset that keeps the digits of values with a large mean."""
    array = np.asarray(values, np.float64).ravel()
    offset = float(np.median(finite)) if (finite := array[np.isfinite(array)]).size else 0.0
    # Small values on a logarithmic axis would be lost beside an offset.
    offset *= bool(finite.size and np.ptp(finite) < abs(offset))
    floats = (array - offset).astype("<f4").tobytes()
    return {"offset": offset, "floats": base64.b64encode(floats).decode()}


def panel_content(panel: Panel) -> dict[str, Any]:
    if isinstance(panel, Image):
        return vars(panel) | {"plane": plane_content(panel.plane), "values": packed(panel.values.T)}
    return vars(panel) | {"lines": [_line(line) for line in panel.lines]}


def plane_content(plane: Plane) -> dict[str, Any]:
    return vars(plane) | {"x": packed(plane.x), "y": packed(plane.y)}


def palettes() -> dict[str, list[tuple[float, str]]]:
    stops = np.linspace(0, 1, STOPS).tolist()
    return {
        name: [(at, to_hex(colormaps[name](at))) for at in stops] for name in (SIGNED, UNSIGNED)
    }


def _line(line: Line) -> dict[str, Any]:
    dash, colour = divmod(line.look, len(COLOURS))
    look = None if line.look == TRUTH else [COLOURS[colour], DASHES[dash % len(DASHES)]]
    return vars(line) | {"x": packed(line.x), "y": packed(line.y), "look": look}
