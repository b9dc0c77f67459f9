"""Read a segment of a trajectory, and refuse values that no model could be trained or scored on."""

import math
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from orthosolver.data.io import Segment, Trajectories, Trajectory
from orthosolver.data.metadata import calendars
from orthosolver.data.metadata.axes import as_slice
from orthosolver.data.metadata.clock import Clock, phases_of
from orthosolver.utils.errors import OrthoSolverError

# The losses sum squares in float32.
LARGEST_MAGNITUDE = 1e15
SMALLEST_PEAK = 1e-20


class GapsError(OrthoSolverError):
    """A value is missing in some frames, and not in all."""


def read_frames(segment: Segment, frames_in: int, *, with_gaps: bool = False) -> Trajectory:
    """Frames after the first `frames_in` are targets. Messages number them as the file does.

    NaN is a mask, so it must be at the same points in every frame, unless read `with_gaps`.
    """
    source, frames = segment.source, segment.frames
    trajectory = source.read(segment.trajectory, (as_slice(frames),))
    peaks = np.abs(trajectory).reshape(len(frames), -1).max(axis=1)
    known = trajectory
    if np.isnan(peaks).any():
        if not with_gaps:
            require_fixed_mask(segment, np.isnan(trajectory))
        known = np.where(np.isnan(trajectory), 0, trajectory)
        peaks = np.abs(known).reshape(len(frames), -1).max(axis=1)
    for number, (frame, peak) in enumerate(zip(frames, peaks.tolist(), strict=True)):
        is_target = number >= frames_in and not with_gaps
        if peak <= LARGEST_MAGNITUDE and (peak >= SMALLEST_PEAK or not is_target):
            continue
        place = f"{source.name_of(segment.trajectory)}, frame {frame}"
        _check_magnitude(known[number], source.channels, place)
        if peak == 0:
            raise OrthoSolverError(
                f"{place} is zero everywhere, so its relative error is undefined"
            )
        raise OrthoSolverError(
            f"{place} reaches only {peak:.3g}, below the limit of {SMALLEST_PEAK:g}; use smaller "
            "units"
        )
    return trajectory


def require_fixed_mask(segment: Segment, missing: Bool[np.ndarray, "time *space channel"]) -> None:
    source, name = segment.source, segment.source.name_of(segment.trajectory)
    always = missing.all(axis=0)
    if (passing := missing & ~always).any():
        number, *point, channel = map(int, np.unravel_index(passing.argmax(), passing.shape))
        other = segment.frames[int(np.moveaxis(missing, 0, -1)[(*point, channel)].argmin())]
        raise GapsError(
            f"{name}, frame {segment.frames[number]} has NaN or infinite values in "
            f"{source.channels[channel]}: {point_text(source, point)} is missing there, but not in "
            f"frame {other}. A run that blows up cannot be used, and only a model that trained "
            "on gaps takes them. A fill value, such as -999, counts as NaN"
        )
    if (empty := always.reshape(-1, always.shape[-1]).all(axis=0)).any():
        raise GapsError(
            f"{name}, frame {segment.frames[0]} has NaN or infinite values in "
            f"{source.channels[empty.argmax()]}, at every point"
        )


def read_inputs(
    segment: Segment, masked: Bool[np.ndarray, "*space"]
) -> Float[np.ndarray, "*space input"]:
    source = segment.source
    inputs = source.read_inputs(segment.trajectory, (slice(1),))
    return _checked(inputs, (*source.parameters, *source.static), masked, segment)


def read_forcing(
    segment: Segment, masked: Bool[np.ndarray, "*space"]
) -> Float[np.ndarray, "time *space forcing"]:
    source = segment.source
    if not source.forcing:
        return np.empty((len(segment.frames), *source.grid, 0))
    forcing = source.read_forcing(segment.trajectory, (as_slice(segment.frames),))
    return _checked(forcing, source.forcing, masked, segment)


def read_phases(segment: Segment, clock: Clock | None) -> Float[np.ndarray, "time 2"] | None:
    return phases_of(segment.source.times_of(segment.trajectory)[segment.frames], clock)


def dates_of(segment: Segment) -> list[str]:
    """Of each frame, as text. It is empty if the file has no dates."""
    times = segment.source.times_of(segment.trajectory)[segment.frames]
    return calendars.date_texts(times) if calendars.calendar_of(times) else []


def point_text(source: Trajectories, point: Sequence[int]) -> str:
    """By coordinates where the file has them, and else by indices."""
    parts = [
        f"{own.name} index {at}" if own.values is None else f"{own.name} = {own.values[at]:.6g}"
        for own, at in zip(source.coordinates, point, strict=True)
    ]
    return f"the point at {', '.join(parts)}"


def _checked(
    values: np.ndarray, names: Sequence[str], masked: Bool[np.ndarray, "*space"], segment: Segment
) -> np.ndarray:
    """An input may be missing where the fields are."""
    if names:
        known = np.where(np.isnan(values) & masked[..., None], 0, values)
        _check_magnitude(known, names, segment.source.name_of(segment.trajectory))
    return values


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
            "larger units, or if that value marks missing points, state it as the `fill_value`"
        )
