"""The one way by which data reaches a trained model's methods. An array is answered in its
layout."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.api.labelled import Labelled, on_models_grid
from orthosolver.config.parsing import parse, plain
from orthosolver.config.schema import Reading, with_points_as_x
from orthosolver.data.io.arrays import Where
from orthosolver.data.io.memory import Source, is_array, is_labelled
from orthosolver.data.io.reshaping import is_round_off
from orthosolver.data.io.unlabelled import layouts_for, likeliest
from orthosolver.data.matching import open_for
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.metadata.layout import Layout, input_axes, input_shapes
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.calibration import forecasts_after
from orthosolver.surrogate.guards import (
    Limits,
    blow_ups_in,
    guard_array,
    has_values,
    warn_of_blow_ups,
)
from orthosolver.surrogate.history import filtered
from orthosolver.surrogate.inputs import Inputs, as_tensor, checked_inputs, roles_of_input
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.shapes import Frames, LatentFrames


class Coefficients(Tensor):
    """Latent coordinates of frames in the training data's layout, to which they decode. Torch
    keeps a subclass through slices and sums, as xarray keeps labels."""


class Unlabelled:
    frame_stride = 1  # an array is at the model's time step

    def __init__(
        self,
        model: Surrogate,
        values: Any,
        name: str,
        inputs: Inputs,
        axes: Sequence[str],
        *,
        same_spacing: bool,
    ) -> None:
        self._model, self._data, self._inputs = model, model.config.data, inputs
        tensor, is_complex = _real(values, self._data)
        self._layout = _layout_of(tensor, is_complex, self._data, name, axes)
        self._frames, self._ends = without_ends(self._layout.standard(tensor), self._data)
        if not same_spacing and self._frames.shape[2:-1] != self._data.grid:
            raise _other_grid(self._layout, self._data, name)

    def start(self, steps: int) -> tuple[Frames, Inputs]:
        """The frames that the model reads and the inputs, both checked."""
        layout = replace(self._layout, flattened=None, is_complex=False)
        inputs = standard_inputs(self._model, self._inputs, layout, steps, self._ends)
        latest = self._model.latest(filtered(self._model, self._frames, inputs))
        return guard_array(latest, inputs, steps, self._data, self._model.maps.mask), inputs

    def rollout(self, steps: int, every: int, interval: float | None) -> list[Tensor]:
        model, channels = self._model, len(self._data.channels)
        history, inputs = self.start(steps)
        recent = model.recent(history)
        checked = checked_inputs(inputs, self._data, recent, steps)
        frames = torch.stack(
            [*forecasts_after(model, recent, checked, steps, every, interval)], dim=1
        )
        if has_values(frames):
            firsts = Limits(model, history.to(frames)).first_outside(frames[..., :channels])
            warn_of_blow_ups(blow_ups_in(firsts * every), len(frames), "rollout")
        return [self.by_mode(each) for each in frames.split(channels, dim=-1)]

    def mapped(self, function: Callable[[Frames], Tensor]) -> list[Tensor]:
        """`function` gives several frames for each, along a first axis."""
        return [self._layout.restored(with_ends(e, self._ends)) for e in function(self._frames)]

    def last_frame(self) -> Frames:
        return self._frames[:1, -1:]

    def by_run(self, encode: Callable[[Frames], LatentFrames]) -> list[Float[Tensor, "time K"]]:
        return [*encode(self._frames)]

    def encoded(self, encode: Callable[[Frames], LatentFrames]) -> Tensor:
        latent = self.coefficients(encode(self._frames))
        own, trained = (each.without("sample").axes for each in (self._layout, self._data.layout))
        is_own = own == trained and self._layout.axes != self._data.batch_layout.axes
        return latent.as_subclass(Coefficients) if is_own else latent

    def by_mode(
        self, fields: Float[Tensor, "batch K *space channel"], *, is_change: bool = False
    ) -> Tensor:
        """The modes take the place of time."""
        layout = self._layout if "time" in self._layout.axes else self._layout.after("time")
        return layout.restored(with_ends(fields, self._ends))

    def frame(self, field: Float[Tensor, "batch *space channel"]) -> Tensor:
        return self._layout.without("time").restored(with_ends(field[:, None], self._ends))

    def coefficients(self, values: Float[Tensor, "batch *rest"]) -> Tensor:
        return values.reshape(*self._layout.lengths("sample"), *values.shape[1:])

    def by_patch(self, values: Float[Tensor, "batch K *patches_and_width"]) -> Tensor:
        space = self._layout.space
        order = [2 + sorted(space).index(axis) for axis in space]
        return self.coefficients(values.permute(0, 1, *order, *range(2 + len(space), values.ndim)))


@contextmanager
def opened(
    model: Surrogate,
    source: Source,
    name: str,
    inputs: Inputs | None,
    reading: Mapping[str, Any],
    *,
    same_spacing: bool = False,
    needs_inputs: bool = True,
) -> Iterator[Labelled | Unlabelled]:
    """`name` is the argument's. An array stays a tensor, so that gradients pass. All else is read
    and held against the model as a file is."""
    stated, inputs, data = reading_of(reading), inputs or {}, model.config.data
    is_list = isinstance(source, list | tuple)
    if is_array(source) and stated == Reading(axes=() if is_list else stated.axes):
        axes = with_points_as_x(stated.axes)
        with graph_for(source[0] if is_list else source, inputs):
            yield Unlabelled(model, source, name, inputs, axes, same_spacing=same_spacing)
        return
    if same_spacing:
        raise OrthoSolverError(f"same_spacing is for a plain array; give {name}'s `values`")
    given = inputs if needs_inputs else [each.name for each in data.inputs]
    with (
        torch.no_grad(),
        open_for(data, model.labels, source, stated, name, given=given) as matched,
    ):
        yield Labelled(model, source, name, inputs, matched)


def reading_of(keywords: Mapping[str, Any]) -> Reading:
    return parse(
        Reading, {key: plain(key, each) for key, each in keywords.items() if each is not None}
    )


@contextmanager
def graph_for(values: object, inputs: Inputs | None = None) -> Iterator[None]:
    """A graph holds every layer of every step, so it is kept only for a call that can use it."""
    asks = any(getattr(each, "requires_grad", False) for each in (inputs or {}).values())
    with torch.set_grad_enabled(torch.is_grad_enabled() and (asks or isinstance(values, Tensor))):
        yield


def standard_inputs(
    model: Surrogate, inputs: Inputs, fields: Layout, steps: int, ends: Sequence[int] = ()
) -> Inputs:
    """In the model's order of axes and its units, from those that go with an array of `fields`."""
    data, standard = model.config.data, dict(inputs)
    labelled = {name: each for name, each in inputs.items() if is_labelled(each)}
    standard |= on_models_grid(model, labelled, fields.size("sample"), steps) if labelled else {}
    is_standard = fields.axes == ("sample", "time", *data.roles, "channel")
    for kind in (each for each in data.inputs if each.name in inputs.keys() - labelled.keys()):
        values, roles = as_tensor(inputs[kind.name]), roles_of_input(kind)
        axes = input_axes(values.shape, fields, roles, frames=steps)
        own = Layout(axes or (), tuple(values.shape))
        if axes is not None and len(own.space) == len(data.grid) * (not kind.is_parameter):
            values, _ = (
                without_ends(own.standard(values), data) if ends else (own.standard(values), ())
            )
            standard[kind.name] = values[..., 0] if kind.changes else values[:, 0, ..., 0]
        elif not is_standard:  # or else the model's own check says what is wrong
            raise OrthoSolverError(
                f"inputs has {kind.name} of shape {tuple(values.shape)}; this history takes "
                + input_shapes(fields, roles, frames=steps)
            )
    return standard


def without_ends(frames: Frames, data: Metadata) -> tuple[Frames, list[int]]:
    """Without each end point that the training data repeated too, and the axes that had one."""
    sides = zip(data.axes, data.grid, frames.shape[2:-1], strict=False)
    ends = [a for a, (axis, n, own) in enumerate(sides, 2) if axis.repeats_end and own == n + 1]
    for axis in ends:
        frames = frames.narrow(axis, 0, frames.shape[axis] - 1)
    return frames, ends


def with_ends(frames: Frames, ends: Sequence[int]) -> Frames:
    for axis in ends:
        frames = torch.cat([frames, frames.narrow(axis, 0, 1)], axis)
    return frames


def _real(values: Any, data: Metadata) -> tuple[Tensor, bool]:
    """Complex values get a last axis for their parts, as they did in `fit`."""
    if isinstance(values, list | tuple):
        values = (torch.stack if isinstance(values[0], Tensor) else np.ma.stack)(list(values))
    if not (values.is_complex() if isinstance(values, Tensor) else np.iscomplexobj(values)):
        return as_tensor(values), False
    is_real = not isinstance(values, Tensor) and is_round_off(values, values)
    if is_real and not data.layout.is_complex:
        return as_tensor(values.real), False
    return torch.stack([as_tensor(values.real), as_tensor(values.imag)], dim=-1), True


def _layout_of(
    values: Tensor, is_complex: bool, data: Metadata, name: str, axes: Sequence[str]
) -> Layout:
    def read(where: Where) -> np.ndarray | None:
        return values[where].detach().cpu().double().numpy() if has_values(values) else None

    shape = tuple(values.shape[: values.ndim - is_complex])
    layouts = layouts_for(data, shape, is_complex=is_complex, axes=axes)
    if not layouts or 0 in shape:
        usual = ", ".join(map(str, data.batch_layout.shape[2:]))
        own = f', or axes="{data.layout}" as in training' * (
            data.layout.axes != data.batch_layout.axes
        )
        kind = "complex values" if is_complex else "shape"
        raise OrthoSolverError(
            f"{name} has {kind} {shape}{' for these `axes`' * bool(axes)}; this model takes "
            f"(batch, time, {usual}){own}"
        )
    return likeliest(layouts, data, read, name)


def _other_grid(layout: Layout, data: Metadata, name: str) -> OrthoSolverError:
    sizes = dict(zip(sorted(layout.space), data.grid, strict=True))
    has_spacing = data.axes and all(axis.spacing for axis in data.axes)
    return OrthoSolverError(
        f"{name} has the grid {tuple(map(layout.size, layout.space))}, but the model was trained "
        f"on {tuple(sizes[axis] for axis in layout.space)}, and holds only at that spacing. For a "
        "domain of another size, pass same_spacing=True to `rollout`. For the same domain, "
        "resample "
        "it to the model's grid" + ", or give it as xarray with coordinates" * bool(has_spacing)
    )
