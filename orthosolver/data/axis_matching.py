"""Bring a file's space axes and time step onto a model's, or say with both values why not."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from orthosolver.data.io import Segment, Trajectories
from orthosolver.data.metadata.axes import Axis, Coordinate
from orthosolver.data.metadata.clock import SAME_WITHIN, Clock, even_clock, is_one, usual_clock
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.metadata.units import factor, quantity
from orthosolver.data.regridding import AxisMap
from orthosolver.utils.errors import OrthoSolverError, note, warn


@dataclass(frozen=True)
class Wanted:
    axis: Axis
    points: int
    stride: int  # at which the training data was read
    is_periodic: bool
    same_domain: bool  # on the user's word, whatever the coordinates say or lack


def match_axis(
    coordinate: Coordinate, points: int, wanted: Wanted, place: object, *, drops_end: bool
) -> AxisMap | None:
    """`points` does not count a repeated end. None if only the counts are known, and do not fit."""
    own, model = Axis.of(wanted.axis.role, coordinate[:points]), wanted.axis
    name = coordinate.name
    if own.spacing is None or model.spacing is None:
        if own.coordinates:
            warn(f"{place}: {name} is stretched, with a spacing of {own.steps}")
        stride = _stride_by_count(points, wanted)
        if stride not in (None, 1, wanted.stride) and not wanted.same_domain:
            raise OrthoSolverError(
                f"{place}: has {points:,} points along {name}, and the model {wanted.points:,}. "
                "With no spacing to compare, that may be a finer grid or a larger domain. For a "
                f"finer grid, state `same_domain`, or take one point in {stride}; for a larger "
                "domain, give `rollout` a plain array and same_spacing=True"
            )
        along = AxisMap(range(0, points, stride), drops_end=drops_end) if stride else None
    else:
        # Of the two ends, the one that goes is the last in the model's direction.
        first = int(drops_end and _is_reversed(own, model))
        own = Axis.of(model.role, coordinate[first : first + points])
        along = _by_coordinates(own, points, coordinate.rounding, wanted, place)
        read = range(along.read.start + first, along.read.stop + first, along.read.step)
        along = replace(along, read=read, drops_end=drops_end)
    if along and along.flips:
        note(f"{place}: reversed {name}, whose direction is opposite to the model's")
    if along and along.read.step not in (1, wanted.stride):
        note(f"{place}: took one point in {along.read.step} along {name}, for the model's grid")
    if along and drops_end:
        note(f"{place}: left out the last point along {name}, which repeats the first")
    return along


def _is_reversed(own: Axis, model: Axis) -> bool:
    """A spacing that was only stated has no direction."""
    return (own.spacing or 0) * (model.spacing or 0) < 0 and None not in (own.first, model.first)


def _stride_by_count(points: int, wanted: Wanted) -> int | None:
    if math.ceil(points / wanted.stride) == wanted.points:
        return wanted.stride
    return None if points % wanted.points else points // wanted.points


def _by_coordinates(
    own: Axis, points: int, rounding: float, wanted: Wanted, place: object
) -> AxisMap:
    model, scale = wanted.axis, factor(own.units, wanted.axis.units)
    assert own.spacing is not None
    assert model.spacing is not None
    spacing = abs(own.spacing) * (scale or math.nan)
    mismatch = OrthoSolverError(
        f"{place}: has {points:,} points along {own.name} with a spacing of {own.steps}, but the "
        f"model has {wanted.points:,} with {model.steps}; if the file's coordinates are in other "
        "units, state its `spacing`"
    )
    if not scale:
        raise mismatch
    flips = _is_reversed(own, model)
    values = scale * np.asarray(own.values(points))[:: -1 if flips else 1]
    model_values = np.asarray(model.values(wanted.points))
    ratio, slack = (
        abs(model.spacing) / spacing,
        SAME_WITHIN + 2 * rounding / abs(own.spacing * points),
    )
    stride = _stride_by_count(points, wanted) if own.coordinates else max(1, round(ratio))
    if stride and math.ceil(points / stride) == wanted.points:
        along = AxisMap(range((points - 1) % stride * flips, points, stride), flips)
        kept = values[::stride]
        if own.coordinates or model.coordinates:
            off = np.abs(kept - kept[0]) - np.abs(model_values - model_values[0])
            fits = (np.abs(off) <= 0.05 * np.abs(np.gradient(model_values)) + 2 * rounding).all()
        else:
            fits = abs(ratio / stride - 1) <= slack
        if fits:
            return replace(along, roll=_roll(own, kept[0], wanted, place))
    cells = points / ratio  # the file's extent, in the model's cells
    spans = {cells - wanted.points}
    if not wanted.is_periodic:  # its ends may be points, and not the edges of cells
        spans |= {cells - 1 / ratio - wanted.points + end for end in (1, 1 / wanted.stride)}
    if own.coordinates or model.coordinates or min(map(abs, spans)) > slack * wanted.points:
        raise mismatch
    shift = (model_values[0] - values[0]) / math.copysign(spacing, model.spacing)
    is_placed = None not in (own.first, model.first)
    is_globe = model.circles_the_globe(wanted.points)
    if is_placed and wanted.is_periodic and not is_globe:
        shift = (shift + points / 2) % points - points / 2
    elif not (is_placed and (is_globe or abs(shift) <= max(1, ratio))):
        _roll(own, values[0], wanted, place)
        shift = ((points - 1) - (wanted.points - 1) * ratio) / 2 * (not wanted.is_periodic)
    note(
        f"{place}: resampled {own.name} from {points:,} points with a spacing of {own.steps} to "
        f"the model's {wanted.points:,} with {model.steps}"
    )
    positions = shift + ratio * np.arange(wanted.points)
    return AxisMap(range(points), flips, positions=positions, is_periodic=wanted.is_periodic)


def _roll(own: Axis, first: float, wanted: Wanted, place: object) -> int:
    """The rotation that starts a ring where the model's starts, since it may have learned what is
    fixed in space."""
    model = wanted.axis
    if own.first is None or model.first is None or model.spacing is None:
        return 0
    distance = first - model.first
    cells = ((distance + 180) % 360 - 180 if model.is_longitude else distance) / model.spacing
    start = f"{place}: {own.name} starts at {quantity(first, model.units)}"
    if model.circles_the_globe(wanted.points) or (wanted.is_periodic and abs(cells) > 1):
        if round(cells) % wanted.points:
            note(f"{start}, so it was rotated to start at {model.first:.6g}, as the model's does")
        return round(cells)
    if abs(cells) > 1 and not wanted.same_domain:
        raise OrthoSolverError(
            f"{start}, but the model's at {model.first:.6g}; if it is the same domain, state "
            "`same_domain`, or give it the model's coordinates"
        )
    return 0


def frame_stride(data: Metadata, file: Trajectories, place: object) -> int:
    """The file's frames in one step of the model. Where that is no whole number, it is the stride
    of the training data, and `common_clock` then refuses the frames."""
    own, wanted = usual_clock(times := file.times_of(0)), data.clock
    ratio = own.steps_in(wanted) if own and wanted and own.step > 0 else None
    if not ratio or not round(ratio) or not is_one(ratio / round(ratio), times):
        return data.time_stride
    if round(ratio) != data.time_stride:
        note(
            f"{place}: has a time step of {own}, so one frame in {round(ratio)} gives "
            f"the model's {wanted}"
        )
    return round(ratio)


def common_clock(segments: Iterable[Segment], wanted: Clock | None = None) -> Clock | None:
    """The step between the frames of every segment. It is the model's, if `wanted` gives that."""
    whose, seen = "the model", set()
    for segment in segments:
        times, place = segment.source.times_of(segment.trajectory), segment.source.name_of
        if (key := (times, segment.frames)) in seen or times.measured is None:
            continue
        seen.add(key)
        own = even_clock(times, segment.frames, name := place(segment.trajectory))
        if wanted is None:
            wanted, whose = own, name
        elif own and not is_one(own.steps_in(wanted), times[segment.frames]):
            stride = segment.frames.step
            each = f" in steps of {stride} frames" * (stride > 1)
            raise OrthoSolverError(
                f"{name} has a time step of {own}{each}, but {whose} has {wanted}; if the file's "
                "times are in other units, state its `time_step`"
            )
    return wanted
