"""A complex array as its real and imaginary parts, or as real if the rest is only round-off."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from orthosolver.data.readers.arrays import (
    PARTS,
    Where,
    along,
    grain_of,
    lazy,
    load,
    place_of,
    scale_of,
)
from orthosolver.support.errors import OrthoSolverError

ROUND_OFF = 1e-6  # of the real part's range; a float32 would not hold much less
MOST_POINTS_PROBED = 64  # along each axis


def without_complex(
    array: xr.DataArray, axes: Sequence[str], *, keeps_parts: bool
) -> tuple[xr.DataArray, tuple[str, ...]]:
    """A real array and its axes. The parts are a last channel axis."""
    if array.dtype.kind != "c" and not array.encoding.get("from_matlab"):
        return array, tuple(axes)
    if (probe := load(array, _probe(array, axes))).dtype.kind != "c":
        return array, tuple(axes)
    dimensions, scales = [*map(str, array.dims)], {n: scale_of(array, n) for n in range(array.ndim)}

    def read_real(where: Where) -> np.ndarray:
        if not is_round_off(values := load(array, where), probe):
            raise OrthoSolverError(
                f"{place_of(array)}: `{array.name}` is real in its first trajectory, and complex "
                "elsewhere; save its real and imaginary parts as two arrays"
            )
        return np.asarray(values.real)

    def read_parts(where: Where) -> np.ndarray:
        values = load(array, where[:-1])
        return np.stack([values.real, values.imag], axis=-1)[..., where[-1]]

    read, shape, encoding = read_real, array.shape, array.encoding
    if keeps_parts or not is_round_off(probe, probe):
        read, shape, axes = read_parts, (*shape, 2), (*axes, "channel")
        encoding = encoding | {"grain": (*grain_of(array), 2), "is_complex": True}
        dimensions.append(PARTS)
        scales[array.ndim] = xr.DataArray(["real", "imag"])
    real = lazy(array.name, shape, probe.real.dtype, read, dimensions, array.attrs, **encoding)
    return along(real, scales), tuple(axes)


def _probe(array: xr.DataArray, axes: Sequence[str]) -> Where:
    """Points from all over the first trajectory, whose first frame alone may well be real."""
    return tuple(
        slice(1) if axis == "sample" else slice(None, None, (length // MOST_POINTS_PROBED) | 1)
        for axis, length in zip(axes, array.shape, strict=True)
    )


def is_round_off(values: np.ndarray, probe: np.ndarray) -> bool:
    real = np.concatenate([each.real[np.isfinite(each)] for each in (values, probe)])
    if not real.size:
        return True
    noise = ROUND_OFF * np.ptp(real) + 100 * np.finfo(real.dtype).eps * np.abs(real).max()
    return not (np.abs(values.imag) > noise).any()
