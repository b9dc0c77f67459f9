"""`Forecaster.assimilate`: from a sensors' record to whole frames, with their intervals."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from statistics import NormalDist
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from orthosolver.api.arguments import opened, standard_inputs
from orthosolver.api.coefficients import as_batch
from orthosolver.api.records import Record, frames_between, record_of
from orthosolver.api.sensors import noise_of, normalized_noise
from orthosolver.assimilation.ensembles import Ensembles
from orthosolver.assimilation.filtering import Estimate, Filter, FilterState, Reading
from orthosolver.assimilation.placement import unresolved
from orthosolver.assimilation.probes import Probes
from orthosolver.config.parsing import Whole, between, parse, plain
from orthosolver.config.schema import Seed
from orthosolver.data.io.memory import Source
from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.calendars import end_to_end, in_units_of
from orthosolver.data.metadata.climatology import phase_steps
from orthosolver.data.metadata.dataset import CYCLES, Input, Metadata
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.calibration import require_level
from orthosolver.surrogate.guards import guard_frames, require_as_trained
from orthosolver.surrogate.inputs import Inputs, checked_inputs
from orthosolver.utils.errors import OrthoSolverError, suggest, warn
from orthosolver.utils.memory import require_memory
from orthosolver.utils.progress import progress
from orthosolver.utils.shapes import Frames

MEMBERS, INTERVAL, LAG, MOST_FIRST, MOST_NAMED = 64, 0.9, 10, 1024, 5
Size = Annotated[Whole, between(4, 4096)]
Lag = Annotated[Whole, between(0, 1000)]


@dataclass(frozen=True)
class Stream:
    """Where a filter stands after its last reading, to go on from."""

    filter: FilterState
    inputs: dict[str, Any]  # those that do not change, and each cycle's last value
    unknown: tuple[str, ...]
    last: Coordinate | None = None  # the time of that reading, if it had one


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
    run = _Run(model, stream, dates | dict(inputs), int(frames[-1]) + 1, members, lag)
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


@torch.no_grad()
def forecast_from(
    model: Surrogate, stream: Stream, steps: int, inputs: Inputs, every: int, interval: float
) -> list[Tensor]:
    """The frames after the last reading, and their low and high ends."""
    run = _Run(model, stream, inputs, steps, len(stream.filter.members.values), 0)
    found = run.summarized(repeat(None, steps), set(range(every - 1, steps, every)), interval)
    return [as_batch(each, model.config.data) for each in found.fields]


@dataclass(frozen=True)
class _Summary:
    fields: Tensor  # (3, time, *space, channel): the mean, and the low and high ends
    parameters: Tensor  # (3, time, parameter)
    left_out: list[list[tuple[int, int]]]
    lost: list[int]


class _Run:
    """Of a filter over so many `steps`."""

    def __init__(
        self, model: Surrogate, stream: Stream, inputs: Inputs, steps: int, members: int, lag: int
    ) -> None:
        data, values = model.config.data, stream.filter.members.values
        if values.shape[2:] != model.values_shape:
            raise OrthoSolverError("state is not from this model")
        size = len(values) if stream.filter.time else members
        self._model, self._stream, self._steps, self._lag = model, stream, steps, lag
        self._ensembles = Ensembles(model, _unknown(data, stream.unknown), size)
        self._filter = Filter(model, self._ensembles, stream.filter)
        dates = {
            name: (stream.inputs[name] + step * np.arange(1, steps + 1)) % 1
            for name, step in zip(
                CYCLES, phase_steps(data.clock) if data.clock else (), strict=False
            )
            if name in stream.inputs
        }
        guesses = {each.name: each.high for each in self._ensembles.unknown}
        self._named = {**stream.inputs, **dates, **inputs, **guesses}
        blank = model.scaling.std.new_zeros(()).expand(1, 1, *data.grid, 1)
        ordered = standard_inputs(model, self._named, data.batch_layout, steps)
        self._inputs = checked_inputs(ordered, data, blank, steps)
        require_as_trained(self._inputs, data)

    @property
    def stream(self) -> Stream:
        data, known = self._model.config.data, self._stream
        kept = {each.name: self._named[each.name] for each in data.constant_inputs}
        for each, values in zip(data.inputs, self._inputs, strict=True):
            kept |= {each.name: values.flatten()[self._steps - 1].item()} if each.is_cycle else {}
        return Stream(self._filter.state, kept, known.unknown)

    def summarized(
        self, readings: Iterable[Reading | None], wanted: set[int], level: float
    ) -> _Summary:
        model, data = self._model, self._model.config.data
        shape = (3, len(wanted), *data.grid, len(data.channels))
        require_memory(8 * int(np.prod(shape)), "assimilate", "give fewer readings to each call")
        found = _Summary(
            model.scaling.mean.new_empty(shape),
            model.scaling.std.new_empty(3, len(wanted), len(self._stream.unknown)),
            [],
            [],
        )
        require_level(level)
        reach = NormalDist().inv_cdf((1 + level) / 2)
        sides = model.scaling.std.new_tensor([0, -reach, reach])
        estimates = self._filter.estimates(iter(readings), self._inputs, self._lag)
        with progress("assimilate", self._steps, "frame") as bar:
            for step, estimate in enumerate(estimates):
                if step in wanted:
                    self._add(found, estimate, sides)
                bar.update()
        return found

    def _add(self, found: _Summary, estimate: Estimate, sides: Tensor) -> None:
        def ends(members: Tensor, least: Tensor | float = 0) -> Tensor:
            spread = (members.var(dim=0) + least**2).sqrt()
            return members.mean(dim=0) + sides.view(-1, *[1] * spread.ndim) * spread

        model, ensembles, time = self._model, self._ensembles, len(found.left_out)
        frames = ends(ensembles.frames(estimate.members), unresolved(model))
        found.fields[:, time] = model.to_physical(frames)
        if ensembles.unknown:
            found.parameters[:, time] = ensembles.parameters(ends(estimate.members.unknowns))
        found.left_out.append(estimate.left_out)
        found.lost.extend([time] * estimate.was_lost)


def _first(
    model: Surrogate, frames: Source, unknown: tuple[str, ...], members: int, seed: int
) -> Stream:
    """`frames` are those that the first may be."""

    def states(given: Frames) -> Any:
        checked = guard_frames(given, data, model.maps.mask, model.scaling.positive)
        return model.values_of(model.normalize(checked))

    data, known = model.config.data, None
    ensembles = Ensembles(model, _unknown(data, unknown), members)
    if frames is not None:
        with opened(model, frames, "first", None, {}, needs_inputs=False) as door:
            known = torch.cat(door.by_run(states))
        known = known[:: math.ceil(len(known) / MOST_FIRST)]
    first = ensembles.first(known, torch.Generator().manual_seed(seed))
    return Stream(FilterState(first, seed), {}, unknown)


def _unknown(data: Metadata, names: Sequence[str]) -> list[Input]:
    able = {each.name: each for each in data.constant_inputs if each.is_parameter and each.std}
    for name in names:
        if name not in able:
            raise OrthoSolverError(
                f"estimate: {name} is no parameter that varied in training; {suggest(name, able)}"
            )
    return [able[name] for name in names]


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
    physical, times = (
        record.values.to(model.scaling.mean),
        dict(zip(frames.tolist(), range(len(frames)), strict=True)),
    )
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
    if firsts := [
        time for time, before in zip(lost, [-9, *lost], strict=False) if time - before > 5
    ]:
        named = [record.name_of(time, None) for time in firsts[:MOST_NAMED]]
        warn(
            f"assimilate: the filter lost the system at {listed(named, len(firsts))}, and widened "
            "its spread to find it again. If that is frequent, check `noise` and `at`"
        )
