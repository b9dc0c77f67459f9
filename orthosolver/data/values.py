"""Read a piece of a trajectory, and refuse values that no model could be trained or scored on."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from orthosolver.data.pieces import Piece
from orthosolver.data.readers import Trajectory
from orthosolver.support.errors import OrthoSolverError

# The losses sum squares in float32.
LARGEST_MAGNITUDE = 1e15
SMALLEST_PEAK = 1e-20


def read_frames(piece: Piece, strides: Sequence[int], frames_in: int) -> Trajectory:
    """Frames after the first `frames_in` are targets. Messages number them as the file does."""
    source, frames = piece.source, piece.frames
    trajectory = source.read(piece.trajectory, _selection(frames, strides))
    peaks = np.abs(trajectory).reshape(len(frames), -1).max(axis=1).tolist()
    for number, (frame, peak) in enumerate(zip(frames, peaks, strict=True)):
        if peak <= LARGEST_MAGNITUDE and (peak >= SMALLEST_PEAK or number < frames_in):
            continue
        place = f"{source.name_of(piece.trajectory)}, frame {frame}"
        _check_magnitude(trajectory[number], source.channels, place)
        if peak == 0:
            raise OrthoSolverError(
                f"{place} is zero everywhere, so its relative error is undefined"
            )
        raise OrthoSolverError(
            f"{place} reaches only {peak:.3g}, below the limit of {SMALLEST_PEAK:g}; use smaller "
            "units"
        )
    return trajectory


def read_inputs(piece: Piece, strides: Sequence[int]) -> Float[np.ndarray, "*space input"]:
    source = piece.source
    inputs = source.read_inputs(piece.trajectory, _selection(piece.frames, strides))
    if names := (*source.parameters, *source.static):
        _check_magnitude(inputs, names, source.name_of(piece.trajectory))
    return inputs


def _selection(frames: range, strides: Sequence[int]) -> tuple[slice, ...]:
    in_time = slice(frames.start, frames.stop, frames.step)
    return (in_time, *(slice(None, None, stride) for stride in strides))


def _check_magnitude(
    values: Float[np.ndarray, "*space channel"], names: Sequence[str], place: str
) -> None:
    magnitudes = np.abs(values)
    peak, name = magnitudes.max(), names[magnitudes.argmax() % len(names)]
    if not math.isfinite(peak):
        raise OrthoSolverError(f"{place} has NaN or infinite values in {name}")
    if peak > LARGEST_MAGNITUDE:
        raise OrthoSolverError(
            f"{place} reaches {peak:.3g} in {name}, past the limit of {LARGEST_MAGNITUDE:g}; use "
            "larger units"
        )
