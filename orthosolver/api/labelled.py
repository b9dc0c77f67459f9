"""What a caller gives a trained model as a file or with labels, and answers of the same kind."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import torch
import xarray as xr
from jaxtyping import Float
from torch import Tensor

from orthosolver.api.continuation import Continuation, GivenInputs
from orthosolver.config.schema import Reading
from orthosolver.data.answers import MODE, answer, as_dataset_like, series_like
from orthosolver.data.io import Segment
from orthosolver.data.io.memory import Source, is_array, is_path, place_of
from orthosolver.data.labels import blank_source
from orthosolver.data.matching import Matched, open_for
from orthosolver.data.metadata.axes import Coordinate
from orthosolver.data.predicted import Outline, indices, outline_of
from orthosolver.evaluation.cases import read_frames
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.inputs import Inputs
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Frames, LatentFrames

VALUES_AT_ONCE = 2**23


class Labelled:
    def __init__(
        self, model: Surrogate, source: Source, name: str, inputs: Inputs, matched: Matched
    ) -> None:
        self._model, self._source, self._inputs, self._matched = model, source, inputs, matched
        self._place, self._file = place_of(source, name), matched.file
        self.frame_stride = matched.frame_stride

    def continuation(self, steps: int) -> Continuation:
        return Continuation(self._model, self._matched, self._place, steps, inputs=self._inputs)

    def start(self, steps: int) -> tuple[Frames, Inputs]:
        """The frames that the model reads and the inputs, both checked."""
        return self.continuation(steps).start(slice(None))

    def rollout(self, steps: int, every: int, interval: float | None) -> list[Any]:
        continuation = self.continuation(steps)
        frames = torch.stack([*continuation.frames(slice(None), every, interval)], dim=1)
        continuation.warn_of_blow_ups()
        times = [each[every - 1 :: every] for each in continuation.times]
        return [
            self._fields(each, times) for each in frames.split(len(self._file.channels), dim=-1)
        ]

    def mapped(self, function: Callable[[Frames], Tensor]) -> list[Any]:
        """`function` gives several frames for each, along a first axis. It gets them at the model's
        time step."""
        file, stride = self._file, self.frame_stride
        if file.frames < file.most_frames:
            raise OrthoSolverError(f"{self._place}: its runs differ in length; give one at a time")
        runs = [Segment(file, run, range(file.frames)) for run in range(file.count)]
        frames = read_frames(self._model, runs, file.frames)
        parts = [function(frames[:, first::stride]) for first in range(min(stride, file.frames))]
        order = torch.arange(file.frames).remainder(stride).argsort(stable=True).argsort()
        return [self._fields(each, self._times()) for each in torch.cat(parts, dim=2)[:, :, order]]

    def _times(self) -> list[Coordinate]:
        own = ((self._file.times_of(n), self._file.frames_of(n)) for n in range(self._file.count))
        return [indices(t.name, range(frames)) if t.values is None else t for t, frames in own]

    def last_frame(self) -> Frames:
        return read_frames(
            self._model, [Segment(self._file, 0, range(self._file.frames_of(0))[-1:])], 1
        )

    def by_run(self, encode: Callable[[Frames], LatentFrames]) -> list[Float[Tensor, "time K"]]:
        file, found = self._file, []
        length = max(1, VALUES_AT_ONCE // (math.prod(file.grid) * len(file.channels)))
        for run in range(file.count):
            frames = range(file.frames_of(run))
            segments = (Segment(file, run, frames[at : at + length]) for at in frames[::length])
            parts = (encode(read_frames(self._model, [each], length))[0] for each in segments)
            found.append(torch.cat([*parts]))
        return found

    def encoded(self, encode: Callable[[Frames], LatentFrames]) -> Any:
        return self.series(self.by_run(encode), self._times())

    def series(self, latent: Sequence[Tensor] | Tensor, times: Sequence[Coordinate]) -> Any:
        """(time, K) latent coordinates for each run."""
        answers = [
            series_like(source, outline, torch.stack([*latent[runs]]).numpy(force=True))
            for runs, source, outline in self._parts(times)
        ]
        return self._together(answers)

    def by_mode(
        self, fields: Float[Tensor, "batch K *space channel"], *, is_change: bool = False
    ) -> Any:
        return self._fields(fields, self._modes(fields.shape[1]), is_change=is_change)

    def frame(self, field: Float[Tensor, "batch *space channel"]) -> Any:
        return self._fields(field[:, None], self._modes(1), has_time=False)

    def coefficients(self, values: Float[Tensor, "batch K"]) -> Any:
        return self._hidden(values, (), [])

    def by_patch(self, values: Float[Tensor, "batch K *patches_and_width"]) -> Any:
        """Each patch has the coordinates of a point in its middle."""
        file, dimensions = self._file, []
        for axis, (own, along) in enumerate(
            zip(file.coordinates, self._matched.axis_maps, strict=True)
        ):
            patches, points = values.shape[2 + axis], file.grid[axis]
            middles = ((np.arange(patches) + 0.5) * points / patches).astype(int)[
                :: -1 if along.flips else 1
            ]
            values = values.flip(2 + axis) if along.flips else values
            dimensions.append(
                replace(
                    own,
                    name=f"{own.name}_patch",
                    values=None if own.values is None else own.values[middles],
                )
            )
        space = self._matched.source.forms[0].space
        order = [file.axes.index(axis) for axis in space if axis in file.axes]
        order += [axis for axis in range(len(file.axes)) if axis not in order]
        values = values.permute(
            0, 1, *(2 + axis for axis in order), *range(2 + len(order), values.ndim)
        )
        return self._hidden(values, [dimensions[axis] for axis in order], ["feature"])

    def _hidden(
        self, values: Tensor, dimensions: Sequence[Coordinate], others: Sequence[str]
    ) -> Any:
        """(batch, K, *dimensions), and maybe `others`, which are inside the network."""
        answers: list[Any] = []
        for runs, source, outline in self._parts(self._modes(values.shape[1])):
            field, own = outline.fields[0], values[runs].cpu()
            own = own.reshape(*field.lengths("sample"), *own.shape[1:])
            if is_array(source):
                answers.append(own)
                continue
            names = [
                n for n, axis in zip(field.dimensions, field.axes, strict=True) if axis == "sample"
            ]
            names = [*names, MODE, *(each.name for each in dimensions), *others][: own.ndim]
            labels = outline.labels.drop_dims(set(outline.labels.dims) - set(names))
            known = {
                e.name: (e.name, e.values, dict(e.attributes))
                for e in dimensions
                if e.values is not None
            }
            result = labels.assign_coords(known).assign(values=(names, own.numpy()))
            answers.append(as_dataset_like(source, result, MODE)["values"].rename(None))
        return self._together(answers)

    def _modes(self, count: int) -> list[Coordinate]:
        return [Coordinate(MODE, np.arange(1, count + 1))] * self._file.count

    def _fields(
        self,
        values: Frames,
        times: Sequence[Coordinate],
        *,
        is_change: bool = False,
        has_time: bool = True,
    ) -> Any:
        matched = self._matched
        own = matched.as_source_has_it(
            matched.in_source_units(values.numpy(force=True), is_change=is_change), 2
        )
        answers = []
        for runs, source, outline in self._parts(times):
            if not has_time:
                fields = tuple(each.without("time") for each in outline.fields)
                outline = replace(outline, labels=outline.labels.drop_dims(MODE), fields=fields)
            answers.append(answer(source, outline, own[runs]))
        return self._together(answers)

    def _parts(self, times: Sequence[Coordinate]) -> Iterator[tuple[slice, Source, Outline]]:
        """A list of runs is answered run by run, and so are runs whose answers differ in length."""
        source, counts, data = self._source, self._file.counts, self._model.config.data
        items = [source]
        if isinstance(source, list | tuple) and not is_array(source):
            is_runs = len(source) == len(counts) and not is_path(source[0])
            items = list(source if is_runs else source[:1])
        is_apart = len(items) > 1 or len({len(np.asarray(each.values)) for each in times}) > 1
        ends = [0, *accumulate(counts)] if is_apart else [0, self._file.count]
        for number, (first, stop) in enumerate(pairwise(ends)):
            outline = outline_of(data, self._matched, times[first:stop], as_source=True)
            yield slice(first, stop), items[number % len(items)], outline

    def _together(self, answers: list[Any]) -> Any:
        source = self._source
        is_list = isinstance(source, list | tuple) and len(source) == len(self._file.counts)
        if len(answers) == 1 and not (is_list and not is_array(source) and not is_path(source[0])):
            answers = answers[0]
        elif all(
            isinstance(each, np.ndarray | Tensor) and each.shape == answers[0].shape
            for each in answers
        ):
            answers = np.stack(answers)  # type: ignore[assignment]
        return _with_tensors(answers)


def on_models_grid(model: Surrogate, inputs: Inputs, runs: int, steps: int) -> dict[str, Any]:
    """Labelled inputs for a history that has no labels, and so lies on the model's own points."""
    data = model.config.data
    blank = blank_source(
        data, model.labels, xr.DataArray(np.zeros((runs, 1)), dims=("sample", "time"))
    )
    with open_for(
        data, model.labels, blank, Reading(), given=[each.name for each in data.inputs]
    ) as matched:
        later = [Segment(matched.file, run, range(steps)) for run in range(runs)]
        return GivenInputs(data, matched, inputs, steps).read(later, [None] * runs)


def _with_tensors(values: Any) -> Any:
    if isinstance(values, np.ndarray):
        return torch.from_numpy(values.copy())
    if isinstance(values, list):
        return [*map(_with_tensors, values)]
    return (
        {key: _with_tensors(each) for key, each in values.items()}
        if isinstance(values, dict)
        else values
    )
