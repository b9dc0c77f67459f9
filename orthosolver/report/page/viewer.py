"""The page's data in the form that its scripts read: panels, and the fields that the viewer
plays."""

import base64
import zlib
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib import colormaps
from matplotlib.colors import to_hex
from numpy.typing import ArrayLike

from orthosolver.data.metadata.units import quantity
from orthosolver.evaluation.scores import LEVEL
from orthosolver.report import style
from orthosolver.report.document import TRUTH, Image, Line, Panel, Plane, number
from orthosolver.report.results import BASE, Results
from orthosolver.report.style import COLOURS, SIGNED, UNSIGNED, has_both_signs, scale

DASHES = ("solid", "dash", "dot", "dashdot", "longdashdot")  # as `style.DASHES`, in Plotly's words
STOPS = 33


def viewer_content(results: Results) -> dict[str, Any]:
    """`levels` is (case, channel, field, time, slice, up, across). Each field has a scale."""
    shown, data = results.showcase, results.drawn
    is_line = len(data.grid) == 1
    groups = [{"Truth": shown.truth, "Prediction": shown.prediction}]
    groups.append({"Error": shown.prediction.astype(float) - shown.truth})
    if shown.low is not None and shown.high is not None:
        half = (shown.high.astype(float) - shown.low) / 2
        groups[1][f"Half of the {LEVEL:.0%} error bar"] = np.where(np.isinf(half), np.nan, half)
    groups += [{title: each} for title, each in shown.parts().items()]
    # A line needs finer steps than a colour does. The highest number marks a masked point.
    kind = np.dtype("<u2" if is_line else "u1")
    top = np.iinfo(kind).max - 1
    frames = {"Truth", *[shown.whole, BASE] * shown.is_compact}  # all others are differences
    leveled = [_leveled(group, top, signed=frames.isdisjoint(group)) for group in groups]
    levels = np.concatenate([each for each, _ in leveled], axis=2).astype(kind)
    content = {
        "cases": [_case(results, each) for each in shown.cases],
        "channels": [style.channel_label(data, n) for n in range(len(results.channels))],
        "fields": [name for group in groups for name in group],
        "parts": len(shown.parts()),  # the last of the fields
        "unit": results.unit.capitalize(),
        "scales": np.concatenate([each for _, each in leveled], axis=2).tolist(),
        "shape": levels.shape,
        "top": top,
        "levels": base64.b64encode(zlib.compress(levels.tobytes())).decode(),
        "slices": [""],
    }
    if len(data.grid) == 3:
        depths = style.coordinates(data, 2, shown.points[2])
        content["slices"] = [f"{style.axis_label(data, 2)} = {each:.4g}" for each in depths]
    if is_line:
        x = packed(style.coordinates(data, 0, shown.points[0]))
        return content | {"x": x, "x_label": style.axis_label(data, 0)}
    return content | {"plane": plane_content(style.plane(data, *shown.points[:2]))}


def _case(results: Results, case: dict[str, Any]) -> dict[str, Any]:
    seed = f", seed {case['seed']}" if len(results.ours.seeds) > 1 else ""
    frames, clock = results.showcase.frames, results.data.clock
    leads = [f"{quantity(n * clock.step, clock.units)} later" for n in frames] if clock else []
    whens = [f": {when}" for when in case["dates"] or leads] or [""] * len(frames)
    return {
        "name": f"{case['name']}: number {case['number']}{seed}, error {number(case['error'])}",
        "frames": [f"Frame {n}{when}" for n, when in zip(frames, whens, strict=True)],
    }


def _leveled(
    group: dict[str, Float[np.ndarray, "case time *space channel"]], top: int, *, signed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The levels of fields that share a scale, and that scale for each case, channel and field."""
    fields = np.stack([_as_slices(each) for each in group.values()], axis=2)
    scales = np.empty((*fields.shape[:3], 3), object)
    for place in np.ndindex(fields.shape[:2]):
        own = fields[place]
        scales[place] = (_, low, high) = scale(own, signed or has_both_signs(own[0]))
        fields[place] = np.round((own - low) / (high - low) * top).clip(0, top)
    return np.nan_to_num(fields, nan=top + 1), scales


def _as_slices(
    fields: Float[np.ndarray, "case time *space channel"],
) -> Float[np.ndarray, "case channel time slice up across"]:
    fields = np.moveaxis(fields, -1, 1).astype(np.float64)
    return fields.reshape(*fields.shape, *[1] * (6 - fields.ndim)).swapaxes(3, 5)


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
