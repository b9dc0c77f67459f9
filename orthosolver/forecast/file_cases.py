"""Give a trained model the frames and inputs of a file that was matched to it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
import torch
from torch import Tensor

from orthosolver.config.parse import Between, parse
from orthosolver.config.schema import Reading
from orthosolver.data import values
from orthosolver.data.matching import open_for, pieces_to_score
from orthosolver.data.readers import Piece
from orthosolver.data.readers.forecasts import require_truth
from orthosolver.data.readers.memory import Source, place_of
from orthosolver.data.readers.trajectories import MOST_FRAMES, MOST_TRAJECTORIES
from orthosolver.data.trained_on import among_trained
from orthosolver.description.dataset import Description
from orthosolver.forecast.arguments import name_inputs
from orthosolver.forecast.guard import Guard
from orthosolver.forecast.scoring import Cases, rollout_batch_size
from orthosolver.forecast.stepper import Stepper
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.memory import require_memory
from orthosolver.support.shapes import Frames

if TYPE_CHECKING:
    from orthosolver.forecast.forecaster import Forecaster

BYTES_PER_VALUE = 48  # while it is scored: the truth, the prediction and their differences


@contextmanager
def windows_to_score(
    model: "Forecaster", source: Source, reading: Reading, steps: int | None
) -> Iterator[list[Piece]]:
    """Of every trajectory, on the model's grid. `steps` is by default as many as in training."""
    data, place = model.blueprint.data, Path(place_of(source))
    if steps is not None:
        data = replace(
            data, frames_out=parse(Annotated[int, Between(1, MOST_FRAMES)], steps, "steps")
        )
    size = BYTES_PER_VALUE * math.prod(data.shape("train")[1:])
    require_memory(size, f"{place}: a rollout of {data.frames_out:,} frames", "ask for fewer steps")
    with open_for(data, model.labels, source, reading) as matched:
        require_truth(matched.source)
        yield pieces_to_score(matched, data, place, MOST_TRAJECTORIES)


def trained_on(model: "Forecaster", windows: Sequence[Piece]) -> list[bool] | None:
    """Of each, for the model or any of its members. None if it does not remember."""
    members = [each for each in model.modules() if isinstance(each, Stepper)]
    found = [
        among_trained(
            windows, each.maps.trained, each.blueprint.data, model.blueprint.data.frames_in
        )
        for each in members[1:] or members
        if each.maps.trained is not None
    ]
    return [*map(any, zip(*found, strict=True))] if found else None


def cases_from(model: "Forecaster", pieces: Sequence[Piece], place: object) -> Iterator[Cases]:
    data = model.blueprint.data
    steps = len(pieces[0].frames) - data.frames_in
    size = rollout_batch_size(model, steps)
    guard = Guard(data, model.maps.mask, place)
    for first in range(0, len(pieces), size):
        batch = pieces[first : first + size]
        frames = guard.frames(read_frames(model, batch, data.frames_in))
        later = [replace(piece, frames=piece.frames[data.frames_in :]) for piece in batch]
        phases = [values.read_phases(piece, data.meaning.clock) for piece in later]
        inputs = read_inputs(data, later, phases, frames)
        guard.inputs(inputs, frames, steps)
        yield Cases(frames[:, : data.frames_in], frames[:, data.frames_in :], inputs)


def read_frames(model: "Forecaster", pieces: Sequence[Piece], frames_in: int) -> Frames:
    read = np.stack([values.read_frames(piece, frames_in) for piece in pieces])
    return torch.from_numpy(read).to(model.mean)


def read_inputs(
    data: Description, later: Sequence[Piece], phases: Sequence[np.ndarray | None], given: Frames
) -> dict[str, Tensor]:
    """By name, for the frames `later`, which have these `phases` and follow those `given`."""
    masks = list(zip(later, given[:, -1].isnan().any(dim=-1).cpu().numpy(), strict=True))
    is_dated = all(each is not None for each in phases)
    if data.cycles and not is_dated:
        raise OrthoSolverError(
            f"{later[0].source.name_of(later[0].trajectory)} has no dates, but the model reads the "
            f"{data.cycles[0].name}; state the `units` of its time, such as days since 2000-01-01"
        )
    arrays = (
        [values.read_inputs(*each) for each in masks] if data.constant_inputs else None,
        [values.read_forcing(*each) for each in masks] if data.forcings else None,
        phases if is_dated else None,
    )
    stacked = (
        None if each is None else torch.from_numpy(np.array(each)).to(given) for each in arrays
    )
    return name_inputs(data, *stacked)
