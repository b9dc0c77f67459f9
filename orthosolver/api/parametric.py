"""A parametric model as users hold it, and `fit` for one."""

import math
import os
from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor, nn

from orthosolver.api.arguments import reading_of
from orthosolver.api.forecaster import Forecast
from orthosolver.config import schema
from orthosolver.config.parsing import parse, plain
from orthosolver.config.schema import SPACE, Reading
from orthosolver.data.given_inputs import ROLES, GivenInput
from orthosolver.data.io import Segment, Trajectories
from orthosolver.data.io.formats import require_truth
from orthosolver.data.io.memory import (
    Source,
    as_array,
    is_array,
    is_labelled,
    open_source,
    place_of,
)
from orthosolver.data.io.unlabelled import MOST_CHANNELS_UNNAMED
from orthosolver.data.metadata.layout import layout_of
from orthosolver.data.metadata.statistics import RangeWatch
from orthosolver.data.values import read_frames
from orthosolver.surrogate import storage
from orthosolver.surrogate.inputs import as_tensor
from orthosolver.surrogate.parametric import Parameter, ParametricSurrogate, places_of
from orthosolver.training.parametric import STEPS, Snapshots, train_parametric
from orthosolver.utils.devices import torch_left_as_found, use_device
from orthosolver.utils.errors import OrthoSolverError, SettingError, suggest
from orthosolver.utils.memory import require_memory

FEWEST_RUNS, MOST_RUNS, MOST_COMPONENTS = 4, 4096, 64
BYTES_PER_VALUE = 80  # the runs, their POD, and what is missed of them, in float64
_UNUSED = ("static", "forcing", "same_domain")


class Parametric(nn.Module):
    """A field as a function of its parameters, which `fit(..., model="parametric")` returns. After
    `fit`, its `scores` have the error on the validation runs, and that of interpolation alone."""

    def __init__(self, surrogate: ParametricSurrogate) -> None:
        super().__init__()
        self.surrogate, self.scores = surrogate, dict[str, dict[str, float]]()

    def predict(self, parameters: Mapping[str, Any], *, interval: float | None = None) -> Any:
        """The field at these values, as (batch, time, *space, channel), or without the time for a
        steady problem. Each parameter is a number or (batch,), and one that was a vector in
        training is (component,) or (batch, component).

        With an `interval`, such as 0.9, the result is the `frames` and their `low` and `high` ends.
        It is differentiable in the parameters, and is float64 if they are tensors of that type.
        """
        model, given = self.surrogate, _columns(parameters, self.surrogate.config.parameters)
        places = places_of(given.to(model.mean), model.config.parameters)
        is_double = any(
            getattr(each, "dtype", None) == torch.float64 for each in parameters.values()
        )
        dtype, frames = torch.float64 if is_double else torch.float32, model(places)
        if interval is None:
            return frames.to(dtype)
        half = model.half_widths(places, interval)
        return Forecast(*(each.to(dtype) for each in (frames, frames - half, frames + half)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the one file that `orthosolver.load` opens."""
        storage.save(self.surrogate, Path(path).expanduser())


def fit_parametric(source: Source, given: Mapping[str, Any], seed: int, device: str) -> Parametric:
    """`given` has the keywords of `fit`."""
    given, keys = dict(given), [each.name for each in fields(Reading) if each.name not in _UNUSED]
    steps = parse(schema.Offset, plain("steps", given.pop("steps", STEPS)), "steps")
    share = parse(schema.Share, plain("validation", given.pop("validation", 0.1)), "validation")
    arrays = given.pop("parameters") if isinstance(given.get("parameters"), Mapping) else {}
    given.pop("periodic", None)  # which changes nothing here
    for key in given.keys() - set(keys):
        advice = suggest(key, ["steps", "validation", *keys], 6)
        raise SettingError(key, f"is no setting of a parametric model; {advice}")
    reading, place = _with_axes(reading_of(given), source), place_of(source)
    with torch_left_as_found(), open_source(source, reading, given=[*arrays]) as file:
        snapshots = _snapshots(file, arrays, place)
        seed = parse(schema.Seed, plain("seed", seed), "seed")
        used = use_device(parse(schema.Device, str(device), "device"), "device")
        surrogate, scores = train_parametric(snapshots, share, steps, seed, used)
    model = Parametric(surrogate)
    model.scores = {"validation": scores}
    return model


def _with_axes(reading: Reading, source: Source) -> Reading:
    """The first axis of a plain array is the runs, even where they are sorted and so look like
    time."""
    if reading.axes or reading.points or not is_array(source):
        return reading
    shape = as_array(source, "data", "data").shape
    has_channels = len(shape) > 2 and shape[-1] <= MOST_CHANNELS_UNNAMED
    count = len(shape) - 1 - has_channels
    axes: Any = ("sample", *["time"] * (count > 1), *SPACE[: max(1, count - 1)])
    axes += ("channel",) * has_channels
    return replace(reading, axes=axes)


def _snapshots(file: Trajectories, arrays: Mapping[str, Any], place: str) -> Snapshots:
    require_truth(file)
    named = {str(name): _values_of(str(name), each, file) for name, each in arrays.items()}
    if file.parameters:
        read = [
            file.read_inputs(run, (slice(1),) * (1 + len(file.grid))) for run in range(file.count)
        ]
        named |= dict(zip(file.parameters, np.reshape(read, (file.count, -1)).T, strict=False))
    if not named:
        raise SettingError("parameters", 'are needed, such as parameters={"mu": values}')
    values, times = _runs(file, len(next(iter(named.values()))), place)
    for name, each in named.items():
        if each.ndim not in (1, 2) or len(each) != len(values) or not np.isfinite(each).all():
            raise OrthoSolverError(
                f"parameters has {name} of shape {each.shape}; give a finite number, or a row of "
                f"them, for each of the {len(values):,} runs"
            )
    at = np.column_stack([*named.values()])
    if at.shape[1] > MOST_COMPONENTS or not np.ptp(at, axis=0).any():
        raise SettingError(
            "parameters", f"must differ between runs, in up to {MOST_COMPONENTS} numbers"
        )
    parameters = tuple(
        Parameter(
            name,
            tuple(np.atleast_1d(each.min(axis=0)).tolist()),
            tuple(np.atleast_1d(each.max(axis=0)).tolist()),
            each.ndim > 1,
        )
        for name, each in named.items()
    )
    order = [file.axes.index(axis) for axis in layout_of(file.forms).space if axis in file.axes]
    order += [axis for axis in range(len(file.axes)) if axis not in order]
    values = values.transpose(0, 1, *(2 + axis for axis in order), -1)
    if file.mesh is None:
        lines = [np.arange(file.grid[axis]) for axis in order]
        points = np.stack(np.meshgrid(*lines, indexing="ij"), axis=-1).reshape(-1, len(lines))
        sizes = np.ones(len(points))
    else:
        points, sizes = file.mesh.points, file.mesh.sizes / file.mesh.sizes.mean()
    if times is None:
        values = values[:, 0]
    else:
        points = np.column_stack([times.repeat(len(points)), np.tile(points, (len(times), 1))])
        sizes = np.tile(sizes, len(times))
    tensors = (torch.tensor(each, dtype=torch.float64) for each in (at, points, sizes))
    return Snapshots(
        torch.from_numpy(np.ascontiguousarray(values)), file.channels, parameters, *tensors
    )


def _values_of(name: str, values: Any, file: Trajectories) -> np.ndarray:
    if not (is_labelled(values) and np.ndim(values) < 2 and file.count > 1):
        return as_tensor(values).detach().cpu().double().numpy()
    aligned = GivenInput(name, values, ROLES["parameters"], file, "parameters")
    return np.array([aligned.read(run).flat[0] for run in range(file.count)])


def _runs(
    file: Trajectories, count: int, place: str
) -> tuple[Float[np.ndarray, "sample time *space channel"], Float[np.ndarray, " time"] | None]:
    """With their times, unless the problem is steady. One series with a frame for each value of the
    parameters is that many steady runs."""
    is_series = file.count == 1 and file.frames == count
    runs = count if is_series else file.count
    if not FEWEST_RUNS <= runs <= MOST_RUNS:
        raise OrthoSolverError(
            f"{place}: has {runs:,} runs; a parametric model takes {FEWEST_RUNS} to {MOST_RUNS:,}"
        )
    times = [file.times_of(run) for run in range(file.count)]
    since = [each.measured - each.measured[0] for each in times if each.measured is not None]
    if file.frames != file.most_frames or not all(np.allclose(e, since[0], 1e-4, 0) for e in since):
        raise OrthoSolverError(f"{place}: its runs differ in their times; interpolate to the same")
    size = file.count * file.frames * math.prod(file.grid) * len(file.channels)
    require_memory(BYTES_PER_VALUE * size, f"{place}: a parametric model", "give fewer frames")
    whole = range(file.frames)
    values = np.stack(
        [read_frames(Segment(file, run, whole), file.frames) for run in range(file.count)]
    )
    masks = np.isnan(values[:, 0])
    if (differing := (masks != masks[0]).reshape(len(masks), -1).any(axis=1)).any():
        raise OrthoSolverError(
            f"{file.name_of(int(differing.argmax()))} lacks other points than the first; a "
            "parametric model needs one mask for all runs"
        )
    if is_series or file.frames == 1:
        return values.reshape(runs, 1, *values.shape[2:]), None
    return values, since[0] if since else np.array(whole)


def _columns(given: Mapping[str, Any], parameters: tuple[Parameter, ...]) -> Tensor:
    """(batch, component), checked."""
    names, columns, watch = [each.name for each in parameters], [], RangeWatch("predict")
    if not isinstance(given, Mapping) or set(given) != set(names):
        raise OrthoSolverError(f"predict takes a dictionary of {', '.join(names)}")
    for each in parameters:
        own, size = given[each.name], len(each.low)
        has_tensors = isinstance(own, list | tuple) and any(isinstance(n, Tensor) for n in own)
        values = (torch.stack([*map(as_tensor, own)]) if has_tensors else as_tensor(own)).double()
        values = values if each.is_vector else values[..., None]
        if not (0 < values.ndim < 3 and values.shape[-1] == size and len(values)):
            shape = f"({size},) or (batch, {size})" if each.is_vector else "a number or (batch,)"
            raise OrthoSolverError(f"{each.name} has shape {np.shape(own)}; give {shape}")
        if not values.isfinite().all():
            raise OrthoSolverError(f"{each.name} has NaN or infinite values")
        columns.append(values := values.reshape(-1, size))
        for column, *trained in zip(values.detach().T, each.low, each.high, strict=True):
            seen, (low, high) = (column.min().item(), column.max().item()), trained
            if low == high and not np.allclose(seen, low, atol=0):
                raise OrthoSolverError(
                    f"{each.name} was {low:.6g} in all of the training data, so the model cannot "
                    "predict for another value; train on runs in which it varies"
                )
            watch.see(each.name, seen, (low, high))
    if len({len(each) for each in columns} - {1}) > 1:
        raise OrthoSolverError(f"{', '.join(names)} differ in length; give equally many of each")
    batch = max(map(len, columns))
    return torch.cat([each.expand(batch, -1) for each in columns], dim=1)
