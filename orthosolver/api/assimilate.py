"""`Forecaster.assimilate`: from a sensors' record to whole frames, with their intervals."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from orthosolver.api.arguments import opened
from orthosolver.api.records import Record, frames_between, record_of
from orthosolver.api.sensors import noise_of, normalized_noise
from orthosolver.api.streams import Run, Stream, unknown_inputs
from orthosolver.assimilation.ensembles import Ensembles
from orthosolver.assimilation.filtering import FilterState, Reading
from orthosolver.assimilation.probes import Probes
from orthosolver.config.parsing import Whole, between, parse, plain
from orthosolver.config.schema import Seed
from orthosolver.data.io.memory import Source
from orthosolver.data.metadata.calendars import end_to_end, in_units_of
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.guards import guard_frames
from orthosolver.surrogate.inputs import Inputs
from orthosolver.utils.errors import OrthoSolverError, warn
from orthosolver.utils.shapes import Frames

MEMBERS, INTERVAL, LAG, MOST_FIRST, MOST_NAMED = 64, 0.9, 10, 1024, 5
ONE_LOSS = 5  # frames, within which two losses of the system are told as one
Size = Annotated[Whole, between(4, 4096)]
Lag = Annotated[Whole, between(0, 1000)]


@dataclass(frozen=True)
class Assimilated:
    """It unpacks as `frames, low, high`: the field at each reading, and the ends of its interval.

    `state` is what `assimilate` and `rollout` go on from. `parameters` has, for each one that was
    estimated, its value and the ends of its interval as (3, time). `left_out` lists the readings
    that cannot be true, by time, sensor and channel, and `lost` the times at which the filter found
    that it had lost the system.
    """

    frames: Any
    low: Any
    high: Any
    state: Stream
    parameters: dict[str, Tensor]
    left_out: list[tuple[int, int, int]]
    lost: list[int]

    def __iter__(self) -> Iterator[Any]:
        return iter((self.frames, self.low, self.high))


@torch.no_grad()
def assimilate(
    model: Surrogate,
    readings: Any,
    at: Any,
    noise: Any,
    inputs: Inputs,
    state: Stream | None,
    *,
    first: Source,
    smooth: bool | int,
    estimate: str | Sequence[str],
    interval: float,
    members: int,
    seed: int,
) -> Assimilated:
    if not isinstance(state, Stream | None) or (state and first is not None):
        raise OrthoSolverError(
            "state must be that of an earlier result, and then `first` is not used"
        )
    data, record = model.config.data, record_of(model, readings, at)
    lag = LAG * smooth if isinstance(smooth, bool) else parse(Lag, plain("", smooth), "smooth")
    frames = record.frames + _skipped(state, record, data)
    deviations = noise_of(noise, data, tuple(record.values.shape))
    if (deviations.isnan() & ~record.values.isnan().cpu()).any():
        raise OrthoSolverError("noise lacks a channel that has readings")
    if state:
        stream = state
    else:
        names = (estimate,) if isinstance(estimate, str) else tuple(estimate)
        stream = _first(
            model,
            first,
            names,
            parse(Size, plain("", members), "members"),
            parse(Seed, plain("", seed), "seed"),
        )
    dates = {name: own for name, own in record.cycles(data).items() if frames[0] == 0}
    run = Run(model, stream, dates | dict(inputs), int(frames[-1]) + 1, members, lag)
    given = _readings(model, record, frames, deviations * torch.from_numpy(record.scales))
    found = run.summarized(given, set(frames.tolist()), interval)
    left_out = [(t, *where) for t, each in enumerate(found.left_out) for where in each]
    _warn_of(record, data, left_out, found.lost)
    mean, low, high = map(record.answer, found.fields)
    return Assimilated(
        mean,
        low,
        high,
        replace(run.stream, last=record.times and record.times[-1:]),
        dict(zip(stream.unknown, found.parameters.unbind(-1), strict=True)),
        left_out,
        found.lost,
    )


def _first(
    model: Surrogate, frames: Source, unknown: tuple[str, ...], members: int, seed: int
) -> Stream:
    """`frames` are those that the first may be."""

    def states(given: Frames) -> Any:
        checked = guard_frames(given, data, model.maps.mask, model.scaling.positive)
        return model.values_of(model.normalize(checked))

    data, known = model.config.data, None
    ensembles = Ensembles(model, unknown_inputs(data, unknown), members)
    if frames is not None:
        with opened(model, frames, "first", None, {}, needs_inputs=False) as door:
            known = torch.cat(door.by_run(states))
        known = known[:: math.ceil(len(known) / MOST_FIRST)]
    first = ensembles.first(known, torch.Generator().manual_seed(seed))
    return Stream(FilterState(first, seed), {}, unknown)


def _skipped(state: Stream | None, record: Record, data: Metadata) -> int:
    """The frames between a stream's last reading and this record's first, where both have times."""
    if state is None or state.last is None or record.times is None:
        return 0
    both = end_to_end([in_units_of(state.last, record.times), record.times[:2]])
    return int(frames_between(both, data, "readings, after those of `state`")[1]) - 1


def _readings(
    model: Surrogate, record: Record, frames: np.ndarray, noise: Tensor
) -> Iterator[Reading | None]:
    """For each frame. A value that has no logarithm is out of range, and not missing."""
    physical = record.values.to(model.scaling.mean)
    times = {frame: time for time, frame in enumerate(frames.tolist())}
    fixed = Probes.at(model, record.places) if record.places.ndim == 2 else None
    for frame in range(frames[-1] + 1):
        if (time := times.get(frame)) is None:
            yield None
            continue
        values = model.normalize(own := physical[time])
        values = values.where(~values.isnan() | own.isnan(), -torch.inf)
        deviations = normalized_noise(model, noise[time].to(own), own.nan_to_num(1, 1, 1))
        yield Reading(values, deviations, fixed or Probes.at(model, record.places[time]))


def _warn_of(
    record: Record, data: Metadata, left_out: Sequence[tuple[int, int, int]], lost: Sequence[int]
) -> None:
    def listed(items: Sequence[str], count: int) -> str:
        return "; ".join([*items, *[f"and {count - len(items):,} more"] * (count > len(items))])

    if left_out:
        named = [
            f"{record.name_of(t, s)}, {data.channels[c]} = {record.values[t, s, c]:.6g}"
            for t, s, c in left_out[:MOST_NAMED]
        ]
        warn(f"assimilate: left out readings that cannot be true: {listed(named, len(left_out))}")
    if firsts := [*lost[:1], *(b for a, b in pairwise(lost) if b - a > ONE_LOSS)]:
        named = [record.name_of(time, None) for time in firsts[:MOST_NAMED]]
        warn(
            f"assimilate: the filter lost the system at {listed(named, len(firsts))}, and widened "
            "its spread to find it again. If that is frequent, check `noise` and `at`"
        )
