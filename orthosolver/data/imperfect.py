"""Read a record that has gaps or noise as if it had neither."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TypeAlias

import numpy as np
from jaxtyping import Float
from numpy.lib.stride_tricks import sliding_window_view

from orthosolver.data import restoring
from orthosolver.data.io import Segment, Trajectory
from orthosolver.data.io.trajectories import Selection
from orthosolver.data.metadata.axes import as_slice
from orthosolver.data.metadata.mesh import Mesh
from orthosolver.data.metadata.restorer import Restorer, windows_over
from orthosolver.data.values import read_frames
from orthosolver.utils.memory import require_memory

Windows: TypeAlias = Float[np.ndarray, "window time *space channel"]

ORDER = 4  # of the differences, which leave little of a smooth signal
MEDIAN_OF_A_NORMAL = 0.6745  # of its magnitude
# Of a channel's deviation. A field that is rougher than this in space and in time is just that.
MOST_NOISE = 0.5
LEAST_NOISE, LEAST_OF_THE_CHANGE = 0.003, 0.15  # that is worth taking out
LEAST_UNFORESEEN = 0.7  # of the noise; a forecast misses all of it, or more
VALUES_FOR_NOISE = 2**20
MOST_FRAMES, MOST_VALUES, CHUNK = 1024, 2**23, 256  # that a restorer learns from
FEWEST_FRAMES, LARGEST_FRAME = 40, 2**18  # in which noise is looked for, unless it is stated
BYTES_PER_VALUE = 120
MOSTLY_LASTING = 0.8  # of the missing values, which are then each run's own mask


def noise_shares(values: Windows, mesh: Mesh | None) -> Float[np.ndarray, " channel"]:
    """The deviation of what is new at each point and frame, in `values` whose own is 1."""
    values = _in_order(values, mesh)
    values = _fine(_fine(values, 1), 2 + int(np.argmax(values.shape[2:-1])))
    sizes = (each[~np.isnan(each)] for each in np.abs(values).reshape(-1, values.shape[-1]).T)
    # A median, so that a few sharp fronts do not count.
    shares = np.array([np.median(each) if len(each) else 0 for each in sizes]) / MEDIAN_OF_A_NORMAL
    return np.where(shares < MOST_NOISE, shares, 0)


def _in_order(values: Windows, mesh: Mesh | None) -> Windows:
    """A mesh's points along a path, so that those beside each other are neighbours."""
    return values if mesh is None else values[:, :, mesh.path]


def _fine(values: Windows, axis: int) -> Windows:
    """A difference of high order, scaled so that white noise keeps its deviation."""
    order = min(ORDER, values.shape[axis] - 1)
    return np.diff(values, order, axis) / math.sqrt(math.comb(2 * order, order))


def for_noise(train: Sequence[Segment], stated: float | None) -> Restorer | None:
    """None unless the runs have noise that matters, and no gaps."""
    is_short = sum(len(each.frames) for each in train) < FEWEST_FRAMES
    if stated == 0 or (stated is None and (is_short or _frame_size(train) > LARGEST_FRAME)):
        return None
    if not (noise := _noise(train, stated)).any():
        return None
    runs = _sample(train, CHUNK, MOST_VALUES)
    if len({np.isnan(frame).tobytes() for run in runs for frame in run}) > 1:
        return None
    found = restoring.learnt(runs, noise, is_sure=stated is not None)
    return found if found.noise.any() else None


def for_gaps(parts: Mapping[str, Sequence[Segment]], stated: float | None) -> Restorer | None:
    """None if what is missing does not come and go, but is a blow-up or each run's own mask."""
    train = parts["train"]
    runs = _sample(train, CHUNK, MOST_VALUES)
    lasting = [np.isnan(run).all(axis=0) for run in runs]
    mask = np.all(lasting, axis=0)
    if mask.reshape(-1, mask.shape[-1]).all(axis=0).any():
        return None
    missing = sum(int((np.isnan(run) & ~mask).sum()) for run in runs)
    of_runs = sum(
        len(run) * int((own & ~mask).sum()) for run, own in zip(runs, lasting, strict=True)
    )
    every = {(id(each.source), each.trajectory): each for own in parts.values() for each in own}
    is_one_run = len({each.trajectory for each in train}) == 1
    if of_runs > MOSTLY_LASTING * missing and not is_one_run:
        return None
    if any(_blows_up(each, mask) for each in every.values()):
        return None
    return restoring.learnt(runs, _noise(train, stated), is_sure=stated is not None)


def restored(segments: Sequence[Segment], restorer: Restorer, has_gaps: bool) -> list[Segment]:
    """Those of one split, whose frames are restored from that split's alone."""
    found = []
    for _, group in groupby(segments, lambda each: (id(each.source), each.trajectory)):
        first, *_ = own = [*group]
        ends = min(each.frames[0] for each in own), max(each.frames[-1] for each in own) + 1
        span = replace(first, frames=range(*ends, first.frames.step))
        source = replace(first.source, read=_Restored(span, restorer, has_gaps).read)
        found += [replace(each, source=source) for each in own]
    return found


class _Restored:
    """Its windows lie as for the whole `span`, so a frame is the same whoever asks for it."""

    def __init__(self, span: Segment, restorer: Restorer, has_gaps: bool) -> None:
        self._span, self._restorer, self._has_gaps = span, restorer, has_gaps

    def read(self, index: int, selection: Selection) -> Trajectory:
        span, (asked,) = self._span, selection
        wanted = range(span.source.frames_of(index))[asked]
        first, stop = span.frames.index(wanted[0]), span.frames.index(wanted[-1]) + 1
        parts = []
        for read, kept in windows_over(len(span.frames), self._restorer.window):
            low, high = max(first - read.start, kept.start), min(stop - read.start, kept.stop)
            if low < high:
                frames = read_frames(
                    replace(span, frames=span.frames[read]), read.stop, with_gaps=self._has_gaps
                )
                parts.append(self._restorer.restored(frames)[0][low:high])
        return np.concatenate(parts)


def _sample(train: Sequence[Segment], length: int, most_values: int) -> list[Trajectory]:
    """Stretches of the runs, from all through the record."""
    frames = min(MOST_FRAMES, most_values // _frame_size(train))
    length = min(length, max(2 * restoring.WINDOW, frames // 4), max(len(e.frames) for e in train))
    chunks = [
        replace(each, frames=each.frames[first : first + length])
        for each in train
        for first in range(0, len(each.frames) - min(length, restoring.WINDOW) + 1, length)
    ]
    chosen = chunks[:: math.ceil(len(chunks) / max(1, frames // length))]
    size = BYTES_PER_VALUE * _frame_size(train) * length * len(chosen)
    require_memory(size, f"{train[0].source.name_of(0)}: to restore it", "raise data.space_stride")
    return [read_frames(each, len(each.frames), with_gaps=True).astype(float) for each in chosen]


def _frame_size(train: Sequence[Segment]) -> int:
    return math.prod(train[0].source.grid) * len(train[0].source.channels)


def _noise(train: Sequence[Segment], stated: float | None) -> Float[np.ndarray, " channel"]:
    source = train[0].source
    if stated is not None:
        return np.full(len(source.channels), stated)
    windows = np.stack(_sample(train, ORDER + 1, VALUES_FOR_NOISE))
    values, changes = (np.ma.masked_invalid(e) for e in (windows, np.diff(windows, axis=1)))
    std, change = (e.reshape(-1, e.shape[-1]).std(axis=0).filled(0) for e in (values, changes))
    shares = noise_shares(windows / np.where(std > 0, std, 1), source.mesh)
    matters = (shares > LEAST_NOISE) & (shares * std > LEAST_OF_THE_CHANGE * change)
    if matters.any():
        matters &= _unforeseen(windows, source.mesh) > LEAST_UNFORESEEN * shares * std
    return np.where(matters, shares * std, 0)


def _unforeseen(windows: Windows, mesh: Mesh | None) -> Float[np.ndarray, " channel"]:
    """The deviation of the fine detail in a window's last frame that a stencil on the frame before
    does not predict. A rough state that smooths out changes as much as noise, but follows a law."""
    windows = _in_order(windows, mesh)
    axes = [axis for axis in range(2, windows.ndim - 1) if windows.shape[axis] > 2 * ORDER]
    if not axes:
        return np.full(windows.shape[-1], np.inf)
    fine = _fine(windows[:, -2:], axes[0])
    around = sliding_window_view(fine, [3] * len(axes), axes)  # type: ignore[call-overload]
    around = around.reshape(*around.shape[: fine.ndim], -1)
    found = []
    for own in np.moveaxis(around, -2, 0):
        before, after = own[:, 0].reshape(-1, own.shape[-1]), own[:, 1, ..., own.shape[-1] // 2]
        known = np.isfinite(before).all(axis=1) & np.isfinite(after.ravel())
        before, after = before[known], after.ravel()[known]
        missed = after - before @ np.linalg.lstsq(before.T @ before, before.T @ after)[0]
        found.append(np.median(np.abs(missed)) / MEDIAN_OF_A_NORMAL if known.any() else np.inf)
    return np.array(found)


def _blows_up(segment: Segment, mask: np.ndarray) -> bool:
    """Its run ends with most of a channel missing, and nothing comes back before that."""
    source, frames = segment.source, range(segment.source.frames_of(segment.trajectory))
    missing = np.isnan(source.read(segment.trajectory, (as_slice(frames[-restoring.WINDOW :]),)))
    lost, live = (each.reshape(-1, mask.shape[-1]).sum(0) for each in (missing[-1] & ~mask, ~mask))
    return bool((2 * lost > live).any() and (missing[1:] >= missing[:-1]).all())
