"""A complex array as its real and imaginary parts, or as real if the rest is only round-off."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from orthosolver.data.readers.arrays import Array, Where, at_hand
from orthosolver.support.errors import OrthoSolverError

DIMENSION = "complex"
PARTS = np.array(["real", "imag"])
ROUND_OFF = 1e-6  # of the real part's range; a float32 would not hold much less
MOST_POINTS_PROBED = 64  # along each axis


def without_complex(
    array: Array, axes: Sequence[str], *, keeps_parts: bool
) -> tuple[Array, tuple[str, ...]]:
    """A real array and its axes. The parts are a last channel axis."""
    if array.dtype.kind != "c" and not array.from_matlab:
        return array, tuple(axes)
    if (probe := array.load(_probe(array, axes))).dtype.kind != "c":
        return array, tuple(axes)
    real = probe.real.dtype
    if not keeps_parts and _is_round_off(probe, probe):

        def load_real(where: Where) -> np.ndarray:
            if not _is_round_off(values := array.load(where), probe):
                raise OrthoSolverError(
                    f"{array.place}: `{array.name}` is real in its first trajectory, and complex "
                    "elsewhere; save its real and imaginary parts as two arrays"
                )
            return np.asarray(values.real)

        return replace(array, dtype=real, load=load_real), tuple(axes)

    def load(where: Where) -> np.ndarray:
        values = array.load(where[:-1])
        return np.stack([values.real, values.imag], axis=-1)[..., where[-1]]

    parts = at_hand(array.place, DIMENSION, PARTS)
    split = replace(
        array,
        shape=(*array.shape, 2),
        dtype=real,
        load=load,
        grain=(*array.grain, 2),
        dimensions=array.dimensions and (*array.dimensions, DIMENSION),
        scale=lambda axis: parts if axis == len(array.shape) else array.scale(axis),
    )
    return split, (*axes, "channel")


def _probe(array: Array, axes: Sequence[str]) -> Where:
    """Points from all over the first trajectory, whose first frame alone may well be real."""
    return tuple(
        slice(1) if axis == "sample" else slice(None, None, (length // MOST_POINTS_PROBED) | 1)
        for axis, length in zip(axes, array.shape, strict=True)
    )


def _is_round_off(values: np.ndarray, probe: np.ndarray) -> bool:
    real = np.concatenate([each.real[np.isfinite(each)] for each in (values, probe)])
    if not real.size:
        return True
    noise = ROUND_OFF * np.ptp(real) + 100 * np.finfo(real.dtype).eps * np.abs(real).max()
    return not (np.abs(values.imag) > noise).any()
