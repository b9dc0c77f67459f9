"""The segments of runs that each split takes: one window a trajectory, or whole runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from orthosolver.config.schema import Data, LocalFile, Size, Split, for_dataset
from orthosolver.data.io import Segment, Trajectories
from orthosolver.data.io.trajectories import MOST_TRAJECTORIES
from orthosolver.data.prepared import window_starts
from orthosolver.data.windows import Window, part_sizes, split_trajectories
from orthosolver.utils.errors import OrthoSolverError, warn
from orthosolver.utils.paths import PARAMS

FEWEST_RUNS = 3  # to split by trajectory


@dataclass(frozen=True)
class Rule:
    """With a `gap`, in the file's frames, the split is in time and not by trajectory."""

    window: Window
    shares: Split
    at_most: int
    gap: int | None
    is_whole: bool  # every frame of a run is used, and not only its first window


def rule_for(source: Trajectories, entry: LocalFile, name: str, data: Data, size: Size) -> Rule:
    window = Window.of(data, name, len(source.grid))
    fewest = FEWEST_RUNS - (name in data.test_files)
    in_time = entry.split == "time" or (entry.split is None and source.count < fewest)
    if entry.gap is not None and not in_time:
        raise OrthoSolverError(f"{PARAMS}: data.local.{name}.gap: needs `split: time` beside it")
    gap = window.length * window.stride if entry.gap is None else entry.gap
    at_most = for_dataset(size.trajectories, name, len(source.grid))
    is_named = not isinstance(size.trajectories, dict) or name in size.trajectories
    if entry.windows == "all" and not is_named:  # the limits by dimension are for the benchmarks
        at_most = MOST_TRAJECTORIES
    return Rule(window, data.split, at_most, gap if in_time else None, entry.windows == "all")


def split_segments(
    source: Trajectories, rule: Rule, place: object, *, with_test: bool
) -> dict[str, list[Segment]]:
    shares = {"validation": rule.shares.validation, "test": rule.shares.test if with_test else 0}
    if rule.gap is not None and rule.is_whole:
        return _whole_in_time(source, rule, shares, place)
    if rule.gap is not None:
        _warn_if_cut(source)
        spans = _spans(source.frames, rule, shares, place)
        most = part_sizes(rule.at_most, **shares)
        return {part: tile(source, rule.window, spans[part], max(1, most[part])) for part in spans}
    order = _interleaved(source.counts)
    if not rule.is_whole:
        frames = _first_window(source, rule.window, place)
        runs = _split_runs(source, order, shares, rule.at_most, place)
        return {
            part: [Segment(source, index, frames) for index in own] for part, own in runs.items()
        }
    window = rule.window
    if window.frames_out == "rest":
        window = replace(
            window, frames_out=len(_first_window(source, window, place)) - window.frames_in
        )
    order, short = long_enough(source, order, window, place)
    runs = _split_runs(source, order, shares, rule.at_most, place)
    parts = {
        part: [whole_run(source, index, window) for index in own] for part, own in runs.items()
    }
    train = sorted(
        [*parts.pop("train"), *for_training(short, window)], key=lambda each: each.trajectory
    )
    return {"train": train} | {part: windows_of(own, window) for part, own in parts.items()}


def all_segments(
    source: Trajectories,
    window: Window,
    place: object,
    *,
    in_time: bool,
    is_whole: bool,
    at_most: int,
) -> list[Segment]:
    """Those of a file that is for testing alone."""
    order = _interleaved(source.counts)
    if is_whole:
        order, short = long_enough(source, order, window, place)
        warn_of_short(short, window, "left out")
        runs = [whole_run(source, index, window) for index in sorted(order[:at_most].tolist())]
        return windows_of(runs, window)
    frames = _first_window(source, window, place)
    if in_time:
        _warn_if_cut(source)
        return tile(source, window, range(window.first, source.frames, window.stride), at_most)
    return [Segment(source, index, frames) for index in sorted(order[:at_most].tolist())]


def tile(source: Trajectories, window: Window, span: range, at_most: int) -> list[Segment]:
    """Windows that predict each frame of `span` once, or `at_most` of them evenly spread."""
    length = window.length
    starts = range(0, len(span) - length + 1, length - window.frames_in)
    total = source.count * len(starts)
    count = min(total, at_most)
    places = (divmod(number * total // count, len(starts)) for number in range(count))
    return [Segment(source, index, span[starts[i] : starts[i] + length]) for index, i in places]


def _split_runs(
    source: Trajectories, order: np.ndarray, shares: dict[str, float], at_most: int, place: object
) -> dict[str, list[int]]:
    """By the file's own splits where it has them. One that it lacks comes out of training."""
    labels = np.repeat([batch.split or "" for batch in source.batches], source.counts)[order]
    own = {part: order[labels == part] for part in ("train", *shares) if part in labels}
    given = {}
    if "train" in own and len(set(labels)) > 1:
        order, most = own.pop("train"), part_sizes(at_most, **shares)
        given = {part: runs[: most[part]] for part, runs in own.items() if shares[part]}
        shares = {part: share * (part not in own) for part, share in shares.items()}
        at_most -= sum(most[part] for part in given)
    ranks = split_trajectories(len(order), shares, at_most, place)
    runs = {part: order[each] for part, each in ranks.items()} | given
    # Sorted, so that each file is opened once.
    return {part: sorted(runs[part].tolist()) for part in ("train", *shares) if part in runs}


def _first_window(source: Trajectories, window: Window, place: object) -> range:
    if source.frames < window.frames_needed and source.frames < source.most_frames:
        place = source.name_of(_shortest(source))
    if window.frames_out == "rest":
        _warn_if_cut(source)
    return window.frames(source.frames, place)


def _shortest(source: Trajectories) -> int:
    return sum(source.counts[: [batch.frames for batch in source.batches].index(source.frames)])


def _warn_if_cut(source: Trajectories) -> None:
    if (longest := source.most_frames) > source.frames:
        warn(
            f"{source.name_of(_shortest(source))} has {source.frames:,} frames, so runs of up to "
            f"{longest:,} are cut to that; `windows: all`, with a number for data.frames_out, "
            "uses each whole"
        )


def _whole_in_time(
    source: Trajectories, rule: Rule, shares: dict[str, float], place: object
) -> dict[str, list[Segment]]:
    """Each run is split on its own."""
    longest = _spans(source.most_frames, rule, shares, place)
    parts: dict[str, list[Segment]] = {part: [] for part in longest}
    short = []
    for index in sorted(_interleaved(source.counts)[: rule.at_most].tolist()):
        try:
            spans = _spans(source.frames_of(index), rule, shares, place)
        except OrthoSolverError:
            short.append(whole_run(source, index, rule.window))
            continue
        for part, span in spans.items():
            parts[part].append(Segment(source, index, span))
    train = [*parts.pop("train"), *for_training(short, rule.window)]
    return {"train": train} | {part: windows_of(own, rule.window) for part, own in parts.items()}


def _spans(available: int, rule: Rule, shares: dict[str, float], place: object) -> dict[str, range]:
    """Train, validation and test, in that order in time, with the gap between them."""
    window, held_out = rule.window, {part: share for part, share in shares.items() if share}
    if window.frames_out == "rest":
        raise OrthoSolverError(f"{place}: is split in time, so data.frames_out must be a number")
    frames = range(window.first, available, window.stride)
    gap = math.ceil((rule.gap or 0) / window.stride)
    usable = len(frames) - gap * len(held_out)
    if usable < (needed := window.length * (len(held_out) + 1)):
        raise OrthoSolverError(
            f"{place}: has {available} frames, but a split in time needs "
            f"{window.first + (needed + gap * len(held_out) - 1) * window.stride + 1}: a window of "
            f"{window.length} for each part, and a gap of {rule.gap}; lower data.frames_in, "
            "data.frames_out or the entry's gap"
        )
    spare = usable - needed
    lengths = {}
    for part, share in held_out.items():
        lengths[part] = min(max(window.length, round(share * usable)), window.length + spare)
        spare -= lengths[part] - window.length
    spans, start = {}, 0
    for part, length in ({"train": window.length + spare} | lengths).items():
        spans[part] = frames[start : start + length]
        start += length + gap
    return spans


def _interleaved(counts: tuple[int, ...]) -> np.ndarray:
    """The trajectories in the order that splits take them: from each file in turn.

    A file often holds one setting of the parameters, and every split should have them all.
    """
    progress = np.concatenate([(np.arange(count) + 0.5) / count for count in counts])
    return np.argsort(progress, kind="stable")


def whole_run(source: Trajectories, index: int, window: Window) -> Segment:
    return Segment(source, index, range(window.first, source.frames_of(index), window.stride))


def long_enough(
    source: Trajectories, order: np.ndarray, window: Window, place: object
) -> tuple[np.ndarray, list[Segment]]:
    """The runs that hold a window, in order, and the others."""
    lengths = np.repeat([batch.frames for batch in source.batches], source.counts)
    window.frames(source.most_frames, place)
    is_long = lengths >= window.frames_needed
    return order[is_long[order]], [
        whole_run(source, i, window) for i in np.flatnonzero(~is_long).tolist()
    ]


def for_training(short: Sequence[Segment], window: Window) -> list[Segment]:
    """A run that is too short to be scored still has steps to learn from."""
    usable = [
        each
        for each in short
        if len(each.frames) > 1 and each.source.batch_of(each.trajectory).split in (None, "train")
    ]
    warn_of_short(usable, window, "only trained on")
    kept = {each.trajectory for each in usable}
    warn_of_short([each for each in short if each.trajectory not in kept], window, "left out")
    return usable


def warn_of_short(short: Sequence[Segment], window: Window, fate: str) -> None:
    if short:
        first, others = short[0], f", as are {len(short) - 1:,} more" * (len(short) > 1)
        warn(
            f"{first.source.name_of(first.trajectory)} has {len(first.frames)} frames, too few to "
            f"score windows of {window.length} on, so it is {fate}{others}"
        )


def windows_of(runs: Sequence[Segment], window: Window) -> list[Segment]:
    length, frames_in = window.length, window.frames_in
    return [
        replace(run, frames=run.frames[start : start + length])
        for run in runs
        for start in window_starts(len(run.frames), frames_in, length - frames_in)
    ]
