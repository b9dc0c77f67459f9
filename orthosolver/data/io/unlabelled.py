"""The axes of an array that names none: as a model's training data had them, or the usual ones."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from orthosolver.config.schema import SPACE
from orthosolver.data.io.arrays import Where, load, place_of
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.metadata.layout import Layout
from orthosolver.utils.errors import OrthoSolverError

MOST_CHANNELS_UNNAMED = 8  # a longer last axis is taken for space
MOST_COMPARED, SHUFFLES, MOST_LAGS = 64, 2000, 8  # entries of the first axis, and other orders
ALIKE_BELOW = 0.7  # the squared distance between entries at some lag, over that between any two
STEP_WITHIN, CLEARER_BY = 3, 2  # factors on the change from frame to frame


def layouts_for(
    model: Metadata,
    shape: Sequence[int],
    *,
    is_complex: bool,
    is_usual: bool = True,
    is_one_run: bool = False,
    axes: Sequence[str] = (),
) -> list[Layout]:
    """Those that fit `shape` best. With `is_usual`, (sample, time, *space, channel) is among them,
    and as a last resort the same without its first or last axis. Stated `axes` replace all."""
    trained, usual = model.layout, model.batch_layout
    if is_complex:
        usual = replace(usual, is_complex=True)
    else:
        trained = replace(trained, is_complex=False)
    other_count = trained.without("sample") if "sample" in trained.axes else trained.after("sample")
    first, second = [trained], [other_count]
    if is_usual:
        first.append(usual)
        second += [
            usual.without(*roles) for roles in (["channel"], ["sample"], ["sample", "channel"])
        ]
    else:  # a file may be one frame
        second.append(trained.without("sample", "time"))
    if is_one_run:
        first, second = ([each.without("sample") for each in own] for own in (first, second))
    if axes:
        first, second = [_stated(axes, trained, is_complex)], []
    ranked: dict[Layout, tuple[bool, bool]] = {}
    for option in (*first, *second):
        layout = option.of_shape(shape)
        if (
            layout
            and layout.is_complex == is_complex
            and (layout.size("channel"), len(layout.space))
            == (len(model.channels), len(model.grid))
        ):
            ranked.setdefault(layout, (_is_on_grid(layout, model), option in first))
    best = [layout for layout, rank in ranked.items() if rank == max(ranked.values())]
    # Axes of length 1 may change places, and nothing else with them.
    long = [[a for a, n in zip(each.axes, each.shape, strict=True) if n > 1] for each in best]
    return best[-1:] if all(own == long[0] for own in long) else best


def likeliest(
    layouts: Sequence[Layout],
    model: Metadata,
    read: Callable[[Where], np.ndarray | None],
    place: str,
) -> Layout:
    """Of several that fit one array: the training data's very shape, or else the only one in which
    the frames change about as much as they did in training."""
    if len(layouts) == 1:
        return layouts[0]
    is_telling = len({(each.size("sample"), each.size("time")) for each in layouts}) > 1
    if model.layout in layouts and is_telling:
        return model.layout
    misfits = [_misfit(each, model, read) for each in layouts]
    best, runner_up, *_ = sorted(misfits)
    if best < math.log(STEP_WITHIN) and runner_up > best + math.log(CLEARER_BY):
        return layouts[misfits.index(best)]
    options = " or ".join(f'axes="{each}"' for each in layouts)
    raise OrthoSolverError(
        f"{place}: its shape fits the model in more than one way; state {options}"
    )


def usual_axes(array: xr.DataArray, dimensions: int, *, is_one_run: bool) -> tuple[str, ...]:
    """(sample, time, *space, channel), where an array of one channel may leave that axis out.
    `dimensions` is the number of space axes, or 0 if that is open."""
    rank = array.ndim
    first = ("time",) if is_one_run or rank <= max(2, dimensions + 1) else ("sample", "time")
    has_channels = rank > len(first) + 1 and array.shape[-1] <= MOST_CHANNELS_UNNAMED
    space = dimensions or rank - len(first) - has_channels
    if not 1 <= space <= len(SPACE) or rank - len(first) - space not in (0, 1):
        raise OrthoSolverError(
            f"{place_of(array)}: has shape {array.shape}, which is not ({', '.join(first)}, "
            f"{dimensions or '1 to 3'} space axes, channel); name each axis in `axes`"
        )
    axes = (*first, *SPACE[:space], "channel")[:rank]
    in_one_run = rank - 1 - (array.shape[-1] <= MOST_CHANNELS_UNNAMED)
    if not dimensions and axes[0] == "sample" and in_one_run <= len(SPACE) and _is_ordered(array):
        movie = ("time", *SPACE[:in_one_run], "channel")[:rank]
        raise OrthoSolverError(
            f"{place_of(array)}: has shape {array.shape}, and its values run on along the first "
            f'axis, as they would in time. If it is one run, state axes="{",".join(movie)}"; if it '
            f'is many, axes="{",".join(axes)}", or these names in the order that it has'
        )
    return axes


def _stated(axes: Sequence[str], trained: Layout, is_complex: bool) -> Layout:
    """One space axis stands for the whole grid, if that was flattened in training."""
    is_flat = trained.flattened and sum(axis in SPACE for axis in axes) == 1
    named = [
        own for axis in axes for own in (trained.space if is_flat and axis in SPACE else [axis])
    ]
    named += ["channel"] * is_complex
    flattened = trained.flattened if is_flat else None
    return Layout(tuple(named), tuple(map(trained.size, named)), flattened, is_complex)


def _is_on_grid(layout: Layout, model: Metadata) -> bool:
    ends = [axis.repeats_end for axis in model.axes] or [False] * len(model.grid)
    on_own = zip(layout.grid, model.grid, ends, strict=True)
    return layout.grid == model.layout.grid or all(n in (own, own + end) for n, own, end in on_own)


def _misfit(layout: Layout, model: Metadata, read: Callable[[Where], np.ndarray | None]) -> float:
    """The logarithm of the factor by which a step differs from those of training."""
    most = {"sample": 8, "time": 16, "channel": len(model.channels)}
    where = tuple(
        slice(most[axis]) if axis in most else slice(None, None, math.ceil(n / 64))
        for axis, n in zip(layout.axes, layout.shape, strict=True)
    )
    if (
        layout.size("time") < 2
        or layout.flattened
        or layout.is_complex
        or (values := read(where)) is None
    ):
        return math.inf
    changes = np.diff(replace(layout, shape=values.shape).standard(values), axis=1)
    relative = np.abs(changes / model.statistics.step)
    size = (
        np.sqrt(np.mean(relative[np.isfinite(relative)] ** 2)) if np.isfinite(relative).any() else 0
    )
    return abs(math.log(size)) if size else math.inf


def _is_ordered(array: xr.DataArray) -> bool:
    """Whether entries at some lag along the first axis are more alike than others, and than any
    shuffle makes them, which separate runs are not. Noise can hide a slow change, so it also looks
    across the whole axis."""
    count, *others = array.shape
    rest = [slice(None, None, math.ceil(n / 4096 ** (1 / len(others)))) for n in others]
    for step in {1, math.ceil(count / MOST_COMPARED)} if count > 4 and all(others) else ():
        rows = np.nan_to_num(
            load(array, (slice(0, step * MOST_COMPARED, step), *rest)), posinf=0, neginf=0
        )
        rows = rows.reshape(len(rows), -1).astype(np.result_type(rows, np.float64))
        gaps = np.stack([np.square(np.abs(rows - row)).sum(axis=1) for row in rows])
        orders = np.tile(np.arange(len(rows)), (SHUFFLES, 1))
        orders[1:] = np.random.default_rng(0).permuted(orders[1:], axis=1)
        lags = range(1, max(1, min(MOST_LAGS, len(rows) // 4)) + 1)
        near = np.min(
            [gaps[orders[:, lag:], orders[:, :-lag]].mean(axis=1) for lag in lags], axis=0
        )
        usual = gaps.sum() / (len(rows) * (len(rows) - 1))
        if near[0] < ALIKE_BELOW * usual and near[0] <= near.min() * (1 + 1e-9):
            return True
    return False
