"""What the figures and the viewer share. Colour-blind readers can tell all of these apart."""

from itertools import product
from typing import Any

import numpy as np
from matplotlib.figure import Figure

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7")
DASHES = ("-", "--", ":", "-.", (0, (6, 1, 1, 1, 1, 1)))
LINES: tuple[dict[str, Any], ...] = tuple(
    {"color": c, "linestyle": dashes} for dashes, c in product(DASHES, COLOURS)
)
SIGNED, UNSIGNED = "RdBu_r", "viridis"
WIDTH = 9  # inches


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
