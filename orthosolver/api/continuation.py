"""Carry on the runs of a file that was matched to a model: their frames, and their times."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from orthosolver.data.axis_matching import common_clock
from orthosolver.data.channel_matching import conversion_for
from orthosolver.data.given_inputs import GivenInput
from orthosolver.data.io import Segment
from orthosolver.data.io.memory import is_labelled
from orthosolver.data.matching import Matched
from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.metadata.clock import even_clock, is_one, later_times, phases_of, usual_clock
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.predicted import indices, is_stand_in
from orthosolver.data.windows import joining_advice, length_of, without_padding
from orthosolver.evaluation.cases import read_frames, read_inputs
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.calibration import forecasts_after
from orthosolver.surrogate.guards import Guard, Limits, blow_ups_in, warn_of_blow_ups
from orthosolver.surrogate.history import filtered, frames_used
from orthosolver.surrogate.inputs import Inputs, checked_inputs, roles_of_input
from orthosolver.utils.errors import OrthoSolverError, warn
from orthosolver.utils.shapes import Field, Frames

FRAMES_TIMED = 100  # up to the last one given, to measure the file's own step


class GivenInputs:
    """Those that a caller gives beside a history, on the model's grid and in its units."""

    def __init__(self, data: Metadata, matched: Matched, inputs: Inputs, steps: int) -> None:
        self._data, self._matched, self._inputs = data, matched, inputs
        # Without a layout of its own, a model takes arrays in its own order of axes.
        self._aligned = {
            kind: GivenInput(
                kind.name, inputs[kind.name], roles_of_input(kind), matched.source, "inputs", steps
            )
            for kind in data.inputs
            if kind.name in inputs and (data.forms or is_labelled(inputs[kind.name]))
        }

    def read(self, later: Sequence[Segment], times: Sequence[Coordinate | None]) -> dict[str, Any]:
        """For the frames `later`, which have these `times`."""
        found = dict(self._inputs)
        for kind, given in self._aligned.items():
            runs = (
                given.read(segment.trajectory, segment.frames, own)
                if kind.changes
                else given.read(segment.trajectory)
                for segment, own in zip(later, times, strict=True)
            )
            if kind.is_parameter:
                values = np.stack([each.reshape(len(each), -1)[:, 0] for each in runs])
            else:
                values = self._matched.as_model_has_it(np.stack([*runs]), 2)
            wanted = self._data.units_of_input(kind.name)
            scale, offset = conversion_for(kind.name, given.units, wanted, "inputs")
            found[kind.name] = scale * (values if kind.changes else values[:, 0]) + offset
        return found


class Continuation:
    """`after` is the last frame that the model is given, and None is each run's last. The file
    gives the inputs that are not among `inputs`."""

    def __init__(
        self,
        model: Surrogate,
        matched: Matched,
        place: object,
        steps: int,
        after: int | None = None,
        inputs: Inputs | None = None,
    ) -> None:
        data = model.config.data
        self._model, self._place, self._steps = model, place, steps
        read = (*matched.file.parameters, *matched.file.static, *matched.file.forcing)
        self._data = data.without_inputs(
            [
                e.name
                for e in data.inputs
                if e.name in (inputs or {}) or not (e.is_cycle or e.name in read)
            ]
        )
        self._beside = GivenInputs(data, matched, inputs or {}, steps)
        self._guard = Guard(data, model.maps.mask, place)
        self._blow_ups: dict[int, int] = {}
        is_padded = data.whole_frames and after is None and not data.forcings
        self._file = without_padding(matched.file) if is_padded else matched.file
        self.given = [
            self._given_frames(i, after, matched.frame_stride) for i in range(self._file.count)
        ]
        common_clock(self.given, data.clock)
        ends = {(self._file.times_of(each.trajectory), each.frames): each for each in self.given}
        later = {key: self._later_times(segment) for key, segment in ends.items()}
        # Of the predicted frames, for each run.
        self.times = [
            later[self._file.times_of(each.trajectory), each.frames] for each in self.given
        ]

    def start(self, runs: slice) -> tuple[Frames, Inputs]:
        """The frames that the model reads of these runs, and their inputs."""
        read = min(len(segment.frames) for segment in self.given[runs])
        latest = [replace(segment, frames=segment.frames[-read:]) for segment in self.given[runs]]
        history = read_frames(self._model, latest, read)
        if self._model.maps.restorer:
            history = filtered(self._model, history, self.inputs(runs, history))
        inputs = self.inputs(runs, history := self._guard.frames(history))
        self._guard.inputs(inputs, history, self._steps)
        return history, inputs

    def inputs(self, runs: slice, history: Frames) -> Inputs:
        """For the frames to predict. They may be missing where `history` is."""
        times, clock = self.times[runs], self._data.clock
        later = [
            replace(segment, frames=self._later_frames(segment)) for segment in self.given[runs]
        ]
        dates = [phases_of(each, clock) if self._data.cycles else None for each in times]
        known = [None if is_stand_in(each.name, each.attributes) else each for each in times]
        return read_inputs(self._data, later, dates, history) | self._beside.read(later, known)

    def frames(self, runs: slice, every: int = 1, interval: float | None = None) -> Iterator[Field]:
        """The model's `forecasts_after` these runs together."""
        model, given, (history, named) = self._model, self.given[runs], self.start(runs)
        try:
            recent = model.recent(history)
            checked = checked_inputs(named, model.config.data, recent, self._steps)
        except OrthoSolverError as error:
            raise OrthoSolverError(f"{self._place}: {error}") from None
        masked, limits = history[:, -1].isnan(), Limits(model, history)
        forecasts = forecasts_after(model, recent, checked, self._steps, every, interval)
        for step, forecast in zip(count(every, every), forecasts):
            frame = forecast[..., : masked.shape[-1]]
            firsts = limits.first_outside(frame[:, None]) * step
            for index, first in blow_ups_in(firsts, given[0].trajectory).items():
                since = self._blow_ups.setdefault(index, first)
                row = index - given[0].trajectory
                if not (frame[row].isfinite() | masked[row]).all():
                    raise OrthoSolverError(
                        f"{self._file.name_of(index)}: the rollout turned NaN or infinite at step "
                        f"{step}, and left the training range at frame {since}; ask for fewer "
                        "--steps"
                    )
            yield forecast

    def warn_of_blow_ups(self) -> None:
        """Among all that `frames` gave."""
        warn_of_blow_ups(dict(sorted(self._blow_ups.items())), self._file.count, self._place)

    def _later_frames(self, segment: Segment) -> range:
        last, stride = segment.frames[-1], segment.frames.step
        return range(last + stride, last + (self._steps + 1) * stride, stride)

    def _given_frames(self, index: int, after: int | None, stride: int) -> Segment:
        file, read = self._file, self._model.config.encoding.frames_read
        available = file.frames_of(index)
        place = self._place if available == file.batches[0].frames else file.name_of(index)
        # A forcing goes on past the fields, which are NaN from there.
        last = (
            (length_of(file, index) if self._model.config.data.forcings else available) - 1
            if after is None
            else after
        )
        if last >= available:
            raise OrthoSolverError(
                f"{place}: has frames 0 to {available - 1}, and --after is {last}"
            )
        if last < (reach := (self._model.config.fewest_frames - 1) * stride):
            raise OrthoSolverError(
                f"{place}: has {last + 1} frames to start from, but the model needs {reach + 1}: "
                f"it reads {read} at stride {stride}" + joining_advice(available)
            )
        first = last - min(frames_used(self._model) - 1, last // stride) * stride
        segment = Segment(file, index, range(first, last + 1, stride))
        if self._data.forcings and self._later_frames(segment)[-1] >= available:
            raise OrthoSolverError(
                f"{place}: has {self._data.forcings[0].name} for "
                f"{(available - 1 - last) // stride} steps after frame {last}, and the model needs "
                f"it for all {self._steps}; start earlier with --after, or add frames that have "
                "the forcing, and NaN in the fields. `rollout` also takes it in `inputs`"
            )
        return segment

    def _later_times(self, segment: Segment) -> Coordinate:
        times, last, stride = (
            segment.source.times_of(segment.trajectory),
            segment.frames[-1],
            segment.frames.step,
        )
        place, wanted = segment.source.name_of(segment.trajectory), self._data.clock
        if self._data.forcings:
            frames = range(last, self._later_frames(segment).stop, stride)
            common_clock([replace(segment, frames=frames)], wanted)
        even_clock(times, range(max(0, last - 1), last + 1), place)  # which refuses reversed time
        nearby = times[max(0, last - FRAMES_TIMED) : max(last + 1, 2)]
        clock = own.times(stride) if (own := usual_clock(nearby)) else wanted
        if own and clock and wanted and not is_one(clock.steps_in(wanted), nearby):
            warn(
                f"{place} has a time step of {own}, but the model has {wanted}; the "
                "predicted frames are at the model's"
            )
            clock = wanted
        later = later_times(times, self._later_frames(segment), clock)
        return later or indices(times.name, self._later_frames(segment))
