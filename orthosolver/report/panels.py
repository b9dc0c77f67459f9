"""What a picture is made of. Matplotlib draws these into files, and Plotly into the page."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from jaxtyping import Float
from numpy.typing import ArrayLike

TRUTH = -1  # the look of a line that the others are compared with


@dataclass(frozen=True)
class Line:
    name: str  # empty to leave it out of the legend
    x: ArrayLike
    y: ArrayLike
    look: int = 0  # counted in `style.LINES`
    is_dots: bool = False


@dataclass(frozen=True)
class Chart:
    """A later line is drawn over an earlier one."""

    title: str
    x_label: str
    y_label: str
    lines: Sequence[Line]
    log_x: bool = False
    log_y: bool = False
    y_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Plane:
    """The axes of an image."""

    x_label: str
    y_label: str
    x: Float[np.ndarray, " across"]
    y: Float[np.ndarray, " up"]
    aspect: float  # its height over its width


@dataclass(frozen=True)
class Image:
    title: str
    plane: Plane
    values: Float[np.ndarray, "across up"]
    scale: tuple[str, float, float]  # a colour map and its limits
    label: str = ""


Panel: TypeAlias = Chart | Image


def log_chart(
    title: str,
    x_label: str,
    y_label: str,
    lines: Sequence[Line],
    decades: float,
    log_x: bool = False,
) -> Chart:
    """Of at most that many `decades`, since a few values near 0 would stretch the axis."""
    values = np.concatenate([np.asarray(line.y, float) for line in lines])
    values = values[np.isfinite(values) & (values > 0)]
    high = 1.5 * float(values.max()) if values.size else 1.0
    low = max(float(values.min(initial=high)) / 1.5, high / 10**decades)
    return Chart(title, x_label, y_label, lines, log_x, log_y=True, y_range=(low, high))
