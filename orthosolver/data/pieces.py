"""The runs of frames that each split takes: one a trajectory, or many from a long one."""

import math
from dataclasses import dataclass

import numpy as np

from orthosolver.config.by_dataset import for_dataset
from orthosolver.config.schema import Data, LocalFile, Size, Split
from orthosolver.data.readers import Trajectories
from orthosolver.data.split import part_sizes, split_trajectories
from orthosolver.data.window import Window
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.layout import PARAMS


@dataclass(frozen=True)
class Piece:
    source: Trajectories
    trajectory: int
    frames: range


@dataclass(frozen=True)
class Rule:
    """With a `gap`, in the file's frames, the split is in time and not by trajectory."""

    window: Window
    shares: Split
    at_most: int
    gap: int | None


def rule_for(source: Trajectories, entry: LocalFile, name: str, data: Data, size: Size) -> Rule:
    window = Window.of(data, name, len(source.grid))
    fewest = 2 if name in data.test_files else 3
    in_time = entry.split == "time" or (entry.split is None and source.count < fewest)
    if entry.gap is not None and not in_time:
        raise OrthoSolverError(f"{PARAMS}: data.local.{name}.gap: needs `split: time` beside it")
    gap = window.length * window.stride if entry.gap is None else entry.gap
    at_most = for_dataset(size.trajectories, name, len(source.grid))
    return Rule(window, data.split, at_most, gap if in_time else None)


def split_pieces(
    source: Trajectories, rule: Rule, place: object, *, with_test: bool
) -> dict[str, list[Piece]]:
    shares = {"validation": rule.shares.validation, "test": rule.shares.test if with_test else 0}
    if rule.gap is not None:
        spans = _spans(source, rule, shares, place)
        most = part_sizes(rule.at_most, **shares)
        return {part: tile(source, rule.window, spans[part], max(1, most[part])) for part in spans}
    frames, order = rule.window.frames(source.frames, place), _interleaved(source.counts)
    return {
        # Sorted, so that each file is opened once.
        part: [Piece(source, index, frames) for index in sorted(order[ranks].tolist())]
        for part, ranks in split_trajectories(source.count, shares, rule.at_most, place).items()
    }


def all_pieces(
    source: Trajectories, window: Window, place: object, *, in_time: bool, at_most: int
) -> list[Piece]:
    """Those of a file that is for testing alone."""
    frames = window.frames(source.frames, place)
    if in_time:
        return tile(source, window, range(window.first, source.frames, window.stride), at_most)
    indices = sorted(_interleaved(source.counts)[:at_most].tolist())
    return [Piece(source, index, frames) for index in indices]


def tile(source: Trajectories, window: Window, span: range, at_most: int) -> list[Piece]:
    """Windows that predict each frame of `span` once, or `at_most` of them evenly spread."""
    length = window.length
    starts = range(0, len(span) - length + 1, length - window.frames_in)
    total = source.count * len(starts)
    count = min(total, at_most)
    places = (divmod(number * total // count, len(starts)) for number in range(count))
    return [Piece(source, index, span[starts[i] : starts[i] + length]) for index, i in places]


def _spans(
    source: Trajectories, rule: Rule, shares: dict[str, float], place: object
) -> dict[str, range]:
    """Train, validation and test, in that order in time, with the gap between them."""
    window, held_out = rule.window, {part: share for part, share in shares.items() if share}
    if window.frames_out == "rest":
        raise OrthoSolverError(f"{place}: is split in time, so data.frames_out must be a number")
    frames = range(window.first, source.frames, window.stride)
    gap = math.ceil((rule.gap or 0) / window.stride)
    usable = len(frames) - gap * len(held_out)
    if usable < (needed := window.length * (len(held_out) + 1)):
        raise OrthoSolverError(
            f"{place}: has {source.frames} frames, but a split in time needs "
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
