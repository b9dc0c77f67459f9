"""Values such as -999, with which a file marks missing points without saying so."""

from collections.abc import Callable, Iterator

import numpy as np
from jaxtyping import Bool, Float

USUAL_FILLS = np.array(
    [
        *(-99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, -999999),
        *(999.9, 999.99, 9999, 9999.9, 99999, 999999),
        *(-32768, -32767, 32767, 65535, -2147483648, -2147483647),  # the ends of integer types
        *(1e20, -1e20, 1e30, -1e30, -1e34, 1e36, 9.96921e36),  # of climate models and NetCDF
    ]
)
ROUNDING = 2e-7  # of a float32
APART = 0.1  # of a fill's size. Data that passes through such a value has others nearer to it.
FRAMES_COMPARED = 8


def marked(values: np.ndarray, fill: float) -> Bool[np.ndarray, "..."]:
    return np.asarray(np.abs(values - fill) <= ROUNDING * abs(fill))


def fills_in(
    values: Float[np.ndarray, "*points channel"],
    is_frozen: Callable[[int, float], bool] = lambda channel, fill: False,
) -> Iterator[tuple[int, float]]:
    """Each channel and usual fill in it that is no data: it stands apart from the channel's other
    values, or `is_frozen`. A pressure may well pass through 999.9."""
    if not values.size or _peak(values) < np.abs(USUAL_FILLS).min() * (1 - ROUNDING):
        return
    for channel in range(values.shape[-1]):
        own = np.ascontiguousarray(values[..., channel])
        low, high, slack = np.fmin.reduce(own, None), np.fmax.reduce(own, None), abs(USUAL_FILLS)
        slack = ROUNDING * slack
        for fill in USUAL_FILLS[(low - slack <= USUAL_FILLS) & (high + slack >= USUAL_FILLS)]:
            if not (found := marked(own, fill)).any():
                continue
            distances = np.abs(own[~found & ~np.isnan(own)] - fill)
            if distances.size and (distances.min() > APART * abs(fill) or is_frozen(channel, fill)):
                yield channel, float(fill)


def missing_in(
    values: Float[np.ndarray, "*points channel"], stated: float | None
) -> Bool[np.ndarray, "*points channel"]:
    """Where an array that no reader has seen has the `stated` fill, or else a usual one."""
    if stated is not None:
        return marked(values, stated)
    missing = np.zeros(values.shape, bool)
    for channel, fill in fills_in(values):
        missing[..., channel] |= marked(values[..., channel], fill)
    return missing


def stays_while_others_move(frames: Float[np.ndarray, "time *space"], fill: float) -> bool:
    """Whether the same points have `fill` in all frames, in a field that changes elsewhere."""
    found = marked(frames, fill)
    if len(frames) < 3 or not found.any() or (found != found[0]).any():
        return False
    others = frames[:, ~found[0] & ~np.isnan(frames[0])]
    return bool(others.size and (others != others[0]).any(axis=0).mean() > 0.5)


def _peak(values: np.ndarray) -> float:
    return float(max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)))
