"""What the page's viewer draws: each field as bytes, which span its own range over the rollout."""

import base64
import zlib
from typing import Any

import numpy as np
from jaxtyping import Float
from matplotlib import colormaps

from orthosolver.report.document import number
from orthosolver.report.results import Results
from orthosolver.report.style import SIGNED, UNSIGNED, has_both_signs, scale

TOP = 254  # even, so that a signed field's zero is a level
MASKED = TOP + 1


def viewer_content(results: Results) -> dict[str, Any]:
    """`levels` is (case, channel, panel, time, slice, row, column). Each panel has a scale."""
    shown, errors = results.showcase, results.ours.seeds[0]["by_trajectory"]
    panels = {"Truth": shown.truth, "Prediction": shown.prediction}
    panels["Error"] = shown.prediction - shown.truth
    for k, added in enumerate(np.moveaxis(shown.contributions, 2, 0), start=1):
        panels[f"Mode {k} adds"] = added
    fields = np.stack([_as_slices(each) for each in panels.values()], axis=2)
    levels, scales = np.empty(fields.shape, np.uint8), []
    for case, channel, panel in np.ndindex(fields.shape[:3]):
        own = fields[case, channel, panel]
        if panel < 2:  # truth and prediction share a scale
            both = fields[case, channel, :2]
            colours, low, high = scale(both, has_both_signs(both[0]))
        else:
            colours, low, high = scale(own, signed=True)
        shades = np.round((own - low) / (high - low) * TOP).clip(0, TOP)
        levels[case, channel, panel] = np.nan_to_num(shades, nan=MASKED)
        scales.append({"colours": colours, "low": number(low), "high": number(high)})
    return {
        "cases": [
            f"{name}: number {index}, error {number(errors[index])}"
            for name, index in shown.trajectories.items()
        ],
        "channels": results.channels,
        "panels": list(panels),
        "frames": shown.frames,
        "slices": shown.points[2] if len(shown.points) == 3 else [0],
        "isLine": len(shown.points) == 1,
        "shape": levels.shape,
        "grid": results.drawn_grid,
        "top": TOP,
        "scales": scales,
        "palettes": {name: _palette(name) for name in (SIGNED, UNSIGNED)},
        "levels": base64.b64encode(zlib.compress(levels.tobytes())).decode(),
    }


def _as_slices(
    fields: Float[np.ndarray, "case time *space channel"],
) -> Float[np.ndarray, "case channel time slice row column"]:
    fields = np.moveaxis(fields, -1, 1).astype(np.float64)
    if fields.ndim == 6:
        return np.moveaxis(fields, -1, 3)
    return np.expand_dims(fields, (3, 4) if fields.ndim == 4 else 3)


def _palette(name: str) -> list[list[int]]:
    colours: list[list[int]] = colormaps[name](np.linspace(0, 1, TOP + 1), bytes=True).tolist()
    return colours
