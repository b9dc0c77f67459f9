"""Order files or groups, and join them as runs or as the frames of one. One is open at a time."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise

import numpy as np

from orthosolver.data.io.gathering import common_labels
from orthosolver.data.io.trajectories import MOST_TRAJECTORIES, Batch, Selection, Trajectories
from orthosolver.data.metadata.axes import Coordinate, as_slice
from orthosolver.data.metadata.calendars import calendar_of, end_to_end, in_units_of
from orthosolver.data.metadata.clock import USABLE_WITHIN
from orthosolver.data.metadata.units import factor
from orthosolver.utils.errors import OrthoSolverError

NUMBER = r"\d+(?:\.\d+)?(?:e[-+]?\d+)?"


def in_order(names: Sequence[str], *, decimals: bool = False) -> list[int]:
    """Where the first name is, the second and so on. run2 comes before run10, and with `decimals`
    t0.25 comes before t0.5, as frames that are named for their time must.

    A hyphen is a minus sign after a separator, or where another name has a number without it.
    """
    segments = [re.split(rf"(-?)({NUMBER if decimals else '[0-9]+'})", name) for name in names]
    unsigned = {
        (at, own[at - 1]) for own in segments for at in range(1, len(own), 3) if not own[at]
    }

    def key(number: int) -> tuple[list[str | float], str]:
        own, parts = segments[number], list[str | float]()
        for at in range(1, len(own), 3):
            before, hyphen, digits = own[at - 1 : at + 2]
            follows_separator = before.endswith(("_", "=", " ", "/")) or (at == 1 and not before)
            is_minus = hyphen and (follows_separator or (at, before) in unsigned)
            value = float(digits) if decimals else int(digits)
            parts += [before, -value] if is_minus else [before + hyphen, value]
        return [*parts, own[-1]], names[number]

    return sorted(range(len(names)), key=key)


def pattern_of(name: str) -> str:
    """What is left of a name without its numbers."""
    return re.sub(rf"[-+]?{NUMBER}", "#", name)


@dataclass(frozen=True)
class Member:
    name: str
    open: Callable[[], AbstractContextManager[Trajectories]]
    split: str | None = None


def joined(
    members: Sequence[Member],
    how: str | None,
    place: object,
    stack: ExitStack,
    *,
    is_listed: bool = False,
) -> Trajectories:
    """Unless `how` says, they are frames if their times carry on, or if none has a time axis.
    `is_listed` if the user chose their order."""
    opened = _OneOpen(members, stack)
    first, batches = opened[0], []
    first.labels.load()  # before its file is closed
    for number, member in enumerate(members):
        require_alike(each := opened[number], member.name, first, members[0].name)
        labels = common_labels(first.labels, each.labels)
        first = replace(first, labels=labels, forecast=each.forecast or first.forecast)
        batches.append([replace(own, split=member.split or own.split) for own in each.batches])
    can_be_frames = all(len(own) == 1 for own in batches)
    can_be_frames &= len({(own[0].count, own[0].split) for own in batches}) == 1
    if how == "frames" and not can_be_frames:
        raise OrthoSolverError(
            f"{place}: `join: frames` needs the same number of trajectories in each part"
        )
    if how != "runs" and can_be_frames and len(members) > 1:
        names = [member.name for member in members]
        parts = _in_time_order([own[0] for own in batches], None if is_listed else names)
        has_no_time = not any("time" in form.axes for form in first.forms)
        if how == "frames" or _carry_on(parts) or (has_no_time and parts[0].times.values is None):
            whole = _as_frames(first, parts, opened, place)
            remarks = [
                f"{place}: joined its {len(parts):,} parts in time; `join: runs` keeps them apart"
            ] * (how != "frames")
            if (
                not is_listed
                and parts[0].times.values is None
                and len({*map(pattern_of, names)}) > 1
            ):
                raise OrthoSolverError(
                    f"{place}: neither times nor numbers give the order of frames such as "
                    f"{names[0]} and {names[-1]}; number them, or list them in order"
                )
            return replace(whole, remarks=(*whole.remarks, *remarks))
    return _as_runs(first, batches, opened, place)


def require_alike(one: Trajectories, place: object, other: Trajectories, its_place: object) -> None:
    if one.mesh is not None and other.mesh is not None:
        order = one.mesh.order_for(other.mesh.places)
        if order is None or (np.diff(order) != 1).any():
            raise OrthoSolverError(
                f"{place}: its mesh is not that of {its_place}. A mesh cannot change in time or "
                "from run to run; interpolate onto one fixed mesh"
            )
    for key in ("axes", "grid", "channels", "parameters", "static", "forcing", "periodic"):
        own, expected = getattr(one, key), getattr(other, key)
        if own != expected and None not in (own, expected):
            raise OrthoSolverError(f"{place}: has the {key} {own}, but {its_place} has {expected}")
    for own, expected in zip(one.coordinates, other.coordinates, strict=True):
        if not _shifted_to(own, expected).agrees_with(expected):
            raise OrthoSolverError(
                f"{place}: has {own}, but {its_place} has {expected}; if the spacing does not "
                "matter, state one `spacing` for all"
            )
    if (mine := one.positions) and (its := other.positions) and not its.agrees_with(mine.points):
        raise OrthoSolverError(
            f"{place}: its points, with {mine}, are not those of {its_place}, with {its}; if their "
            "places do not matter, state one `spacing` for all"
        )
    theirs = dict(other.input_units)
    inputs = [(name, units, theirs.get(name, "")) for name, units in one.input_units]
    for channel, own, expected in (
        *zip(one.channels, one.units, other.units, strict=True),
        *inputs,
    ):
        if factor(own, expected) != 1:
            raise OrthoSolverError(
                f"{place}: has {channel} in {own}, but {its_place} has it in {expected}; if they "
                "are the same, state its `units`"
            )


def _shifted_to(own: Coordinate, other: Coordinate) -> Coordinate:
    """Runs may be cut from different places, so long as their spacing and direction agree."""
    values, others = own.measured, other.measured
    if values is None or others is None or own.values is None:
        return own
    return replace(own, values=(values - values[0] + others[0]).astype(own.values.dtype))


class _OneOpen:
    def __init__(self, members: Sequence[Member], stack: ExitStack) -> None:
        self._members, self._stack = members, stack.enter_context(ExitStack())
        self._current: tuple[int, Trajectories] | None = None

    def __getitem__(self, number: int) -> Trajectories:
        if self._current is None or self._current[0] != number:
            self._current = None
            self._stack.close()
            self._current = (number, self._stack.enter_context(self._members[number].open()))
        return self._current[1]


def _as_runs(
    first: Trajectories, batches: list[list[Batch]], opened: _OneOpen, place: object
) -> Trajectories:
    starts = [0, *accumulate(sum(batch.count for batch in own) for own in batches)]
    if starts[-1] > MOST_TRAJECTORIES:
        raise OrthoSolverError(
            f"{place}: {starts[-1]:,} trajectories are past the limit of "
            f"{MOST_TRAJECTORIES:,}; take fewer files with `glob`"
        )

    def find(index: int) -> tuple[Trajectories, int]:
        number = bisect_right(starts, index) - 1
        return opened[number], index - starts[number]

    def passed_on(method: str) -> Callable[[int, Selection], np.ndarray]:
        def read(index: int, selection: Selection) -> np.ndarray:
            member, own = find(index)
            values: np.ndarray = getattr(member, method)(own, selection)
            return values

        return read

    def name_of(index: int) -> str:
        member, own = find(index)
        return member.name_of(own)

    form = first.forms[0]
    samples = [n for n, axis in zip(form.dimensions, form.axes, strict=True) if axis == "sample"]
    return replace(
        first,
        batches=tuple(batch for own in batches for batch in own),
        labels=first.labels.drop_dims(samples if len(batches) > 1 else (), errors="ignore"),
        read=passed_on("read"),
        read_inputs=passed_on("read_inputs"),
        read_forcing=passed_on("read_forcing"),
        name_of=name_of,
    )


@dataclass(frozen=True)
class _Part:
    number: int
    frames: range
    times: Coordinate


def _in_time_order(batches: list[Batch], names: Sequence[str] | None) -> list[_Part]:
    """By their times, else by any `names`. Where a restart wrote its first frame again, that is
    taken once."""
    common = batches[0].times[0]
    parts = []
    for number, batch in enumerate(batches):
        times = in_units_of(batch.times[0], common)
        is_usable = len(batch.times) == 1 and times.values is not None
        is_usable &= times.units == common.units and calendar_of(times) == calendar_of(common)
        parts.append(_Part(number, range(batch.frames), times if is_usable else Coordinate("time")))
    starts = [None if part.times.values is None else part.times.values[0] for part in parts]
    if None in starts or len(set(starts)) < len(starts):
        order = in_order(names, decimals=True) if names else range(len(parts))
        return [replace(parts[number], times=Coordinate(common.name)) for number in order]
    parts.sort(key=lambda part: float(_values(part)[0]))
    for at, (before, part) in enumerate(pairwise(parts.copy()), start=1):
        if len(part.frames) > 1 and _repeats(_values(before)[-1], _values(part)):
            parts[at] = _Part(part.number, part.frames[1:], part.times[1:])
    return parts


def _values(part: _Part) -> np.ndarray:
    return np.asarray(part.times.values)


def _repeats(last: float, times: np.ndarray) -> bool:
    return bool(abs(float(times[0]) - float(last)) < USABLE_WITHIN * (times[1] - times[0]))


def _carry_on(parts: list[_Part]) -> bool:
    """Single frames at different times are one run, even with some missing, which is then said."""
    if parts[0].times.values is None:
        return False
    steps = np.diff(np.concatenate(list(map(_values, parts))).astype(np.float64))
    seams = steps[np.cumsum([len(part.frames) for part in parts[:-1]]) - 1]
    usual = np.median(steps)
    is_seamless = (np.abs(seams - usual) <= 2 * USABLE_WITHIN * usual).all()
    return bool(is_seamless or all(len(part.frames) == 1 for part in parts))


def _as_frames(
    first: Trajectories, parts: list[_Part], opened: _OneOpen, place: object
) -> Trajectories:
    starts = [0, *accumulate(len(part.frames) for part in parts)]
    times = end_to_end([part.times for part in parts])

    def across(method: str) -> Callable[[int, Selection], np.ndarray]:
        def read(index: int, selection: Selection) -> np.ndarray:
            blocks, frames = [], range(starts[-1])[selection[0]]
            for at, group in groupby(frames, lambda frame: bisect_right(starts, frame) - 1):
                own = [parts[at].frames[frame - starts[at]] for frame in group]
                where = (as_slice(range(own[0], own[-1] + 1, frames.step)), *selection[1:])
                blocks.append(getattr(opened[parts[at].number], method)(index, where))
            return np.concatenate(blocks)

        return read

    return replace(
        first,
        batches=(replace(first.batches[0], frames=starts[-1], times=(times,)),),
        read=across("read"),
        read_inputs=lambda index, selection: opened[parts[0].number].read_inputs(index, selection),
        read_forcing=across("read_forcing"),
        name_of=lambda index: f"{place}: trajectory {index}",
    )
