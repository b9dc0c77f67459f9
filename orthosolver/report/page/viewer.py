"""What the page's viewer plays: each field as whole numbers that span its scale."""

import base64
import zlib
from typing import Any

import numpy as np
from jaxtyping import Float

from orthosolver.analysis.coverage import LEVEL
from orthosolver.description.units import quantity
from orthosolver.report import space
from orthosolver.report.document import number
from orthosolver.report.page.packing import packed, plane_content
from orthosolver.report.results import Results
from orthosolver.report.style import has_both_signs, scale


def viewer_content(results: Results) -> dict[str, Any]:
    """`levels` is (case, channel, field, time, slice, up, across). Each field has a scale."""
    shown, data = results.showcase, results.drawn
    is_line = len(data.grid) == 1
    groups = [{"Truth": shown.truth, "Prediction": shown.prediction}]
    groups.append({"Error": shown.prediction.astype(float) - shown.truth})
    if shown.low is not None and shown.high is not None:
        half = (shown.high.astype(float) - shown.low) / 2
        groups[1][f"Half of the {LEVEL:.0%} error bar"] = np.where(np.isinf(half), np.nan, half)
    if shown.contributions is not None:
        modes = enumerate(np.moveaxis(shown.contributions, 2, 0), start=1)
        groups.append({f"Mode {k} adds": added for k, added in modes})
    # A line needs finer steps than a colour does. The highest number marks a masked point.
    kind = np.dtype("<u2" if is_line else "u1")
    top = np.iinfo(kind).max - 1
    leveled = [_leveled(group, top, signed=n > 0) for n, group in enumerate(groups)]
    levels = np.concatenate([each for each, _ in leveled], axis=2).astype(kind)
    content = {
        "cases": [_case(results, each) for each in shown.cases],
        "channels": [space.channel_label(data, n) for n in range(len(results.channels))],
        "fields": [name for group in groups for name in group],
        "scales": np.concatenate([each for _, each in leveled], axis=2).tolist(),
        "shape": levels.shape,
        "top": top,
        "levels": base64.b64encode(zlib.compress(levels.tobytes())).decode(),
        "slices": [""],
    }
    if len(data.grid) == 3:
        depths = space.coordinates(data, 2, shown.points[2])
        content["slices"] = [f"{space.axis_label(data, 2)} = {each:.4g}" for each in depths]
    if is_line:
        x = packed(space.coordinates(data, 0, shown.points[0]))
        return content | {"x": x, "x_label": space.axis_label(data, 0)}
    return content | {"plane": plane_content(space.plane(data, *shown.points[:2]))}


def _case(results: Results, case: dict[str, Any]) -> dict[str, Any]:
    seed = f", seed {case['seed']}" if len(results.ours.seeds) > 1 else ""
    frames, clock = results.showcase.frames, results.data.meaning.clock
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
