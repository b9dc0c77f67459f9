"""Guesses at the size of each predicted value's error, which calibration turns into intervals."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias, get_args

import torch
from torch import Tensor

from orthosolver.forecast.stepper import Stepper
from orthosolver.layers.detail import fine_detail, moving_mean
from orthosolver.layers.sharing import sharing
from orthosolver.support.shapes import Field, Frames

# The same everywhere; the fine detail of the changes so far; or how far other forecasts lie.
Kind: TypeAlias = Literal["constant", "roughness", "disagreement"]
KINDS: tuple[Kind, ...] = get_args(Kind)

SHARE_OF_THE_MEAN = 0.1  # that every point gets, since errors travel
SMALLEST = 1e-7  # the rounding of a normalized value


def kinds_for(model: Stepper) -> tuple[Kind, ...]:
    has_others = hasattr(model, "members_after") or any(model.blueprint.data.periodic)
    return KINDS if has_others else KINDS[:-1]


def with_spreads(
    model: Stepper, recent: Frames, inputs: Sequence[Tensor], kinds: Collection[Kind]
) -> Iterator[tuple[Field, dict[Kind, Field]]]:
    """Each physical frame, and its spreads in normalized units."""
    periodic, before = model.blueprint.data.periodic, recent[:, -1]
    sides, rough = [2 * side + 1 for side in model.patch], torch.zeros_like(before)

    def spread(squares: Field) -> Field:
        squares = squares.masked_fill(recent[:, -1].isnan(), 0)
        mean = squares.mean(tuple(range(1, squares.ndim - 1)), keepdim=True)
        total = moving_mean(squares, sides, periodic) + SHARE_OF_THE_MEAN * mean + SMALLEST**2
        return total.sqrt().nan_to_num(torch.inf, torch.inf)

    for physical, others in _with_others(model, recent, inputs, "disagreement" in kinds):
        frame, spreads = model.normalize(physical), dict[Kind, Field]()
        if "constant" in kinds:
            spreads["constant"] = torch.ones_like(frame)
        if "roughness" in kinds:
            change, before = (frame - before).nan_to_num(), frame
            rough = rough + fine_detail(change, [1] * len(sides), periodic).square()
            spreads["roughness"] = spread(rough)
        if "disagreement" in kinds:
            gaps = torch.stack([model.normalize(each) - frame for each in others])
            spreads["disagreement"] = spread(gaps.square().mean(dim=0))
        yield physical, spreads


def _with_others(
    model: Stepper, recent: Frames, inputs: Sequence[Tensor], wanted: bool
) -> Iterator[tuple[Field, Sequence[Field]]]:
    """An ensemble's are its members. For one model, a forecast from a shifted state should be the
    shifted forecast; but its patches then fall elsewhere, so it errs as much, and differently."""
    if members_after := getattr(model, "members_after", None):
        return ((each.mean(dim=0), each) for each in members_after(recent, inputs))
    frames, data = model.frames_after(recent, inputs), model.blueprint.data
    if not wanted:
        return ((frame, ()) for frame in frames)
    shifts = [
        side // 2 | 1 if on else 0 for side, on in zip(model.patch, data.periodic, strict=True)
    ]
    space = range(-len(shifts), 0)
    fields = [
        values if each.is_parameter else values.roll(shifts, [*space])
        for each, values in zip(data.inputs, inputs, strict=True)
    ]
    axes, back = [axis - 1 for axis in space], [-shift for shift in shifts]
    # From one view, since the mean over several may be the same from either state.
    twin = sharing(model, blueprint=replace(model.blueprint, symmetries=()))
    twins = twin.frames_after(recent.roll(shifts, axes), fields)
    return ((frame, [other.roll(back, axes)]) for frame, other in zip(frames, twins, strict=True))
