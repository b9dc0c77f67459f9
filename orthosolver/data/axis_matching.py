"""Bring one space axis of a file onto a model's, or say with both values why it cannot be."""

import math
from dataclasses import dataclass, replace

import numpy as np

from orthosolver.data.regridding import Along
from orthosolver.description.axes import Axis
from orthosolver.description.clock import SAME_WITHIN
from orthosolver.description.coordinate import Coordinate
from orthosolver.description.units import factor, quantity
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import note, warn


@dataclass(frozen=True)
class Wanted:
    axis: Axis
    points: int
    stride: int  # at which the training data was read
    wraps: bool
    same_domain: bool  # on the user's word, whatever the coordinates say or lack


def match_axis(
    coordinate: Coordinate, points: int, wanted: Wanted, place: object, *, drops_end: bool
) -> Along | None:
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
        along = Along(range(0, points, stride), drops_end=drops_end) if stride else None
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
) -> Along:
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
        along = Along(range((points - 1) % stride * flips, points, stride), flips)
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
    if not wanted.wraps:  # its ends may be points, and not the edges of cells
        spans |= {cells - 1 / ratio - wanted.points + end for end in (1, 1 / wanted.stride)}
    if own.coordinates or model.coordinates or min(map(abs, spans)) > slack * wanted.points:
        raise mismatch
    shift = (model_values[0] - values[0]) / math.copysign(spacing, model.spacing)
    is_placed = None not in (own.first, model.first)
    is_globe = model.circles_the_globe(wanted.points)
    if is_placed and wanted.wraps and not is_globe:
        shift = (shift + points / 2) % points - points / 2
    elif not (is_placed and (is_globe or abs(shift) <= max(1, ratio))):
        _roll(own, values[0], wanted, place)
        shift = ((points - 1) - (wanted.points - 1) * ratio) / 2 * (not wanted.wraps)
    note(
        f"{place}: resampled {own.name} from {points:,} points with a spacing of {own.steps} to "
        f"the model's {wanted.points:,} with {model.steps}"
    )
    positions = shift + ratio * np.arange(wanted.points)
    return Along(range(points), flips, positions=positions, wraps=wanted.wraps)


def _roll(own: Axis, first: float, wanted: Wanted, place: object) -> int:
    """The rotation that starts a ring where the model's starts, since it may have learned what is
    fixed in space."""
    model = wanted.axis
    if own.first is None or model.first is None or model.spacing is None:
        return 0
    distance = first - model.first
    cells = ((distance + 180) % 360 - 180 if model.is_longitude else distance) / model.spacing
    start = f"{place}: {own.name} starts at {quantity(first, model.units)}"
    if model.circles_the_globe(wanted.points) or (wanted.wraps and abs(cells) > 1):
        if round(cells) % wanted.points:
            note(f"{start}, so it was rotated to start at {model.first:.6g}, as the model's does")
        return round(cells)
    if abs(cells) > 1 and not wanted.same_domain:
        raise OrthoSolverError(
            f"{start}, but the model's at {model.first:.6g}; if it is the same domain, state "
            "`same_domain`, or give it the model's coordinates"
        )
    return 0
