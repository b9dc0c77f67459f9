"""Read any file as a trained model needs it: on its grid, and with its channels and inputs."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from jaxtyping import Float

from orthosolver.config.schema import Reading
from orthosolver.data.axis_matching import Wanted, common_clock, frame_stride, match_axis
from orthosolver.data.channel_matching import in_units_of, match_channels, unlike
from orthosolver.data.io import Segment, Trajectories
from orthosolver.data.io.memory import Source, open_source, place_of
from orthosolver.data.io.trajectories import Selection
from orthosolver.data.metadata.axes import Axis
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.metadata.units import SAME, Conversion
from orthosolver.data.periodicity import repeats_end
from orthosolver.data.place_matching import match_mesh, match_places
from orthosolver.data.regridding import AxisMap, regridded
from orthosolver.data.segments import all_segments
from orthosolver.data.windows import Window, joining_advice, without_padding
from orthosolver.utils.errors import OrthoSolverError


@dataclass(frozen=True)
class Matched:
    file: Trajectories  # on the model's grid, with its channels
    source: Trajectories  # as it is
    axis_maps: tuple[AxisMap, ...]
    order: list[int]  # where the source has each of the model's channels
    frame_stride: int
    conversions: list[Conversion]  # of each of the model's channels, from the source's units

    def as_model_has_it(self, values: np.ndarray, first_axis: int) -> np.ndarray:
        """From all of the source's points."""
        for axis, along in enumerate(self.axis_maps, start=first_axis):
            values = along.forward(values.take(along.read, axis), axis)
        return values

    def as_source_has_it(self, values: np.ndarray, first_axis: int) -> np.ndarray:
        """With each space axis in the source's direction."""
        for axis, along in enumerate(self.axis_maps, start=first_axis):
            values = along.backward(values, axis)
        return values

    def in_source_units(
        self, frames: Float[np.ndarray, "... channel"], *, is_change: bool = False
    ) -> np.ndarray:
        """The ends of an interval may follow the channels."""
        if set(self.conversions) == {SAME}:
            return frames
        scales, offsets = np.tile(
            np.transpose(self.conversions), frames.shape[-1] // len(self.order)
        )
        return np.asarray((frames - offsets * (not is_change)) / scales)


@contextmanager
def open_for(
    data: Metadata,
    labels: xr.Dataset,
    source: Source,
    reading: Reading,
    name: str = "data",
    *,
    given: Collection[str] = (),
) -> Iterator[Matched]:
    """`labels` are the model's, and `name` is the argument's. The inputs that are `given` in
    another way are not read."""
    own = data.without_inputs(given)
    with open_source(source, reading_for(own, reading), data, name, given=given) as file:
        yield match(own, labels, file, place_of(source, name), same_domain=reading.same_domain)


def reading_for(data: Metadata, reading: Reading) -> Reading:
    """Inputs go by the model's names."""
    constant = data.constant_inputs
    return replace(
        reading,
        parameters=tuple(each.name for each in constant if each.is_parameter),
        static=tuple(each.name for each in constant if not each.is_parameter),
        forcing=tuple(each.name for each in data.forcings),
        fill_value=data.fill_value if reading.fill_value is None else reading.fill_value,
    )


def match(
    data: Metadata, labels: xr.Dataset, file: Trajectories, place: object, *, same_domain: bool
) -> Matched:
    if len(file.grid) != len(data.grid):
        raise unlike(data, file, place)
    order = match_channels(data, file, place)
    given = (*file.parameters, *file.static, *file.forcing)
    if given != (wanted := tuple(each.name for each in (*data.constant_inputs, *data.forcings))):
        raise OrthoSolverError(
            f"{place}: gives the inputs {', '.join(given)}; the model takes {', '.join(wanted)}"
        )
    for each in data.forcings:
        if each.is_parameter and each.name not in file.uniform:
            raise OrthoSolverError(
                f"{place}: has {each.name} as a field; the model takes one number"
            )
    _require_same_order(data, file, place)
    if data.mesh_axes or file.mesh is not None:
        axis_maps = match_mesh(data, labels, file, place, same_domain=same_domain)
    else:
        along = [_along(data, file, axis, place, same_domain) for axis in range(len(data.grid))]
        axis_maps = match_places(data, labels, file, along, place, same_domain=same_domain)
    on_grid = regridded(file, axis_maps)

    def read(index: int, selection: Selection) -> np.ndarray:
        return on_grid.read(index, selection)[..., order]

    units = tuple(file.units[number] for number in order)
    named = replace(on_grid, channels=data.channels, units=units, read=read)
    seen, conversions = in_units_of(data, named, place)
    return Matched(seen, file, axis_maps, order, frame_stride(data, file, place), conversions)


def segments_to_score(
    matched: Matched, data: Metadata, place: object, at_most: int
) -> list[Segment]:
    """The windows of a file that is for testing alone, taken as those of the test split were."""
    stride, is_whole = matched.frame_stride, bool(data.whole_frames)
    first = round(data.first_frame * stride / data.time_stride)
    window = Window(first, stride, data.frames_in, data.frames_out)
    file = without_padding(matched.file) if is_whole else matched.file
    # Before the count of frames, since too few is what another time step may look like.
    common_clock(
        [Segment(file, 0, range(first, file.frames_of(0), stride)[: window.length])],
        data.clock,
    )
    longest = file.most_frames
    if (available := longest if is_whole else file.frames) < window.frames_needed:
        raise OrthoSolverError(
            f"{place}: has {available} frames, but the model needs {window.frames_needed}: "
            f"{data.frames_in} in and {data.frames_out} out, from frame {first} at stride {stride}"
            + joining_advice(longest)
        )
    segments = all_segments(
        file, window, place, in_time=data.gap is not None, is_whole=is_whole, at_most=at_most
    )
    common_clock(segments, data.clock)
    return segments


def _require_same_order(data: Metadata, file: Trajectories, place: object) -> None:
    own, wanted = (
        [each.name for each in file.coordinates],
        [each.name for each in data.axes],
    )
    if sorted(own) == sorted(wanted) and own != wanted:
        roles = ", ".join(f"{axis.name} as {axis.role}" for axis in data.axes)
        raise OrthoSolverError(
            f"{place}: `axes` puts its dimensions in the order {', '.join(own)}, but the model "
            f"takes {roles}; correct `axes`, or leave it out"
        )


def _along(
    data: Metadata, file: Trajectories, axis: int, place: object, same_domain: bool
) -> AxisMap:
    role, points, coordinate = file.axes[axis], file.grid[axis], file.coordinates[axis]
    known = data.axes[axis] if data.axes else Axis(role, role)
    wanted = Wanted(known, data.grid[axis], data.strides[axis], data.periodic[axis], same_domain)
    # A model that was trained with the repeated point keeps it.
    is_as_trained = points == wanted.points or (
        not data.axes and -(-points // wanted.stride) == wanted.points
    )
    drops_end = wanted.is_periodic and not is_as_trained and points % wanted.points != 0
    drops_end = drops_end and (
        (known.repeats_end and points == wanted.points * wanted.stride + 1)
        or repeats_end(file, axis, 0, range(file.frames_of(0)))
    )
    along = match_axis(coordinate, points - drops_end, wanted, place, drops_end=drops_end)
    if along is None:
        raise OrthoSolverError(
            f"{place}: no stride takes its grid {file.grid} to the model's {data.grid}"
            + "; to have it resampled, state its `spacing`" * (known.spacing is not None)
        )
    return along
