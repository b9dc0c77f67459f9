"""Give a trained model the frames and inputs of a file that was matched to it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from torch import Tensor

from orthosolver.config.parsing import Whole, between, parse
from orthosolver.config.schema import Reading
from orthosolver.data import values
from orthosolver.data.fingerprints import among_trained
from orthosolver.data.io import Segment
from orthosolver.data.io.formats import require_truth
from orthosolver.data.io.memory import Source, place_of
from orthosolver.data.io.trajectories import MOST_FRAMES, MOST_TRAJECTORIES
from orthosolver.data.matching import open_for, segments_to_score
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.ensemble import EnsembleSurrogate
from orthosolver.surrogate.guards import Guard
from orthosolver.surrogate.inputs import name_inputs
from orthosolver.surrogate.scoring import Cases, cases_in, rollout_batch_size
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.memory import require_memory
from orthosolver.utils.shapes import Frames

BYTES_PER_VALUE = 48  # while it is scored: the truth, the prediction and their differences


@contextmanager
def windows_to_score(
    model: Surrogate, source: Source, reading: Reading, steps: int | None
) -> Iterator[list[Segment]]:
    """Of every trajectory, on the model's grid. `steps` is by default as many as in training."""
    data, place = model.config.data, Path(place_of(source))
    if steps is not None:
        data = replace(
            data, frames_out=parse(Annotated[Whole, between(1, MOST_FRAMES)], steps, "steps")
        )
    size = BYTES_PER_VALUE * math.prod(data.shape("train")[1:])
    require_memory(size, f"{place}: a rollout of {data.frames_out:,} frames", "ask for fewer steps")
    with open_for(data, model.labels, source, reading) as matched:
        require_truth(matched.source)
        yield segments_to_score(matched, data, place, MOST_TRAJECTORIES)


def trained_on(model: Surrogate, windows: Sequence[Segment]) -> list[bool] | None:
    """Of each, for the model or any of its members. None if it does not remember."""
    members = model.members if isinstance(model, EnsembleSurrogate) else [model]
    found = [
        among_trained(windows, each.maps.trained, each.config.data, model.config.data.frames_in)
        for each in members
        if each.maps.trained is not None
    ]
    return [*map(any, zip(*found, strict=True))] if found else None


def cases_from(model: Surrogate, segments: Sequence[Segment], place: object) -> Iterator[Cases]:
    data = model.config.data
    steps = len(segments[0].frames) - data.frames_in
    size = rollout_batch_size(model, steps)
    guard = Guard(data, model.maps.mask, place)
    for first in range(0, len(segments), size):
        batch = segments[first : first + size]
        frames = read_frames(model, batch, data.frames_in)
        frames = frames if model.maps.restorer else guard.frames(frames)
        later = [replace(segment, frames=segment.frames[data.frames_in :]) for segment in batch]
        phases = [values.read_phases(segment, data.clock) for segment in later]
        inputs = read_inputs(data, later, phases, frames)
        guard.inputs(inputs, frames, steps)
        cases = cases_in(model, frames, inputs)
        yield cases._replace(history=guard.frames(cases.history)) if model.maps.restorer else cases


def read_frames(model: Surrogate, segments: Sequence[Segment], frames_in: int) -> Frames:
    gaps = model.maps.restorer is not None
    read = np.stack(
        [values.read_frames(segment, frames_in, with_gaps=gaps) for segment in segments]
    )
    return torch.from_numpy(read).to(model.scaling.mean)


def read_inputs(
    data: Metadata, later: Sequence[Segment], phases: Sequence[np.ndarray | None], given: Frames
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
