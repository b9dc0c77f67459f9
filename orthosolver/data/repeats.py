"""Keep runs that repeat or overlap each other from leaking between the splits.

Two runs are related if the first step of one is a step of the other. Runs that only start from the
same frame, or that settle into the same state or cycle, are not.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from orthosolver.data.fingerprints import Prints, read_prints, together
from orthosolver.data.io import Segment
from orthosolver.data.segments import Rule, windows_of
from orthosolver.data.windows import Window
from orthosolver.utils.errors import OrthoSolverError, note

Parts = dict[str, list[Segment]]


class TooFewRunsError(OrthoSolverError):
    """The runs that differ cannot be dealt to the splits, though a split in time may do."""


@dataclass(eq=False)
class _Run:
    parts: Parts
    whole: Segment  # from the first frame in use to the last
    is_given: bool  # the user put it into its split
    prints: Prints  # of every step of the file, since overlaps need not fall on a stride
    start: int = 0  # of its frames, on its family's clock
    family: int = -1

    @property
    def end(self) -> int:
        return self.start + len(self.prints)

    def prints_in(self, segment: Segment) -> Prints:
        first = self.whole.frames[0]
        return self.prints[segment.frames[0] - first : segment.frames[-1] - first]

    def steps(self, part: str) -> set[int]:
        own = self.parts.get(part, ())
        return {each for segment in own for each in self.prints_in(segment).tolist()} - {0}


def kept_apart(parts: Parts, rule: Rule, place: object, *, may_split_in_time: bool) -> Parts:
    """`parts` itself unless related runs are in different splits. Then repeats are left out, each
    family goes to one split if there are enough, and what splits still share is cut from one."""
    in_time, is_whole = rule.gap is not None, rule.is_whole
    window = replace(
        rule.window, frames_out=len(parts["validation"][0].frames) - rule.window.frames_in
    )
    runs = _runs_of(parts, in_time)
    families = _families(runs)
    mixed = [own for own in families if len(own) > 1 and len({p for r in own for p in r.parts}) > 1]
    if not mixed:
        return parts
    one, other = (run.whole.source.name_of(run.whole.trajectory) for run in mixed[0][:2])
    example = f"{one} shares frames with {other}"
    families = [_without_repeats(own) for own in families]
    movable = [free for own in families if (free := [run for run in own if not run.is_given])]
    if in_time:
        for own in movable:
            _hold_out_only_the_last(own, window, is_whole)
    elif any(len({p for run in own if not run.is_given for p in run.parts}) > 1 for own in mixed):
        _deal([run for run in runs if not run.is_given], movable, window)
    for own in families:
        _cut_shared(own, is_whole)
    kept = {run for own in families for run in own}
    found = {p: [e for run in runs if run in kept for e in run.parts.get(p, ())] for p in parts}
    for part, own_pieces in found.items():
        if not any(len(each.frames) >= window.length for each in own_pieces):
            is_open = not in_time and not any(run.is_given and part in run.parts for run in runs)
            raise (TooFewRunsError if is_open else OrthoSolverError)(
                f"{place}: its runs repeat each other, so that no window of {window.length} frames "
                f"is left for the {part} split alone ({example}); give runs that differ"
            )
    # Long runs that mostly overlap lose less to a split in time, with its gaps, than to the cuts.
    has_room = all(len(run.whole.frames) >= 2 * len(parts) * window.length for run in kept)
    if may_split_in_time and has_room and not in_time and _is_lopsided(kept):
        raise TooFewRunsError(f"{place}: its runs overlap too much to be split ({example})")
    note(f"{example}; such runs were regrouped or cut, so that no two splits share a step")
    return found


def _is_lopsided(runs: set[_Run]) -> bool:
    train, validation = (
        np.unique(together(run.prints_in(each) for run in runs for each in run.parts.get(part, ())))
        for part in ("train", "validation")
    )
    return len(train) < len(validation) and not any(run.is_given for run in runs)


def _runs_of(parts: Mapping[str, Sequence[Segment]], in_time: bool) -> list[_Run]:
    by_run: dict[tuple[int, int], Parts] = {}
    for part, segments in parts.items():
        for segment in segments:
            own = by_run.setdefault((id(segment.source), segment.trajectory), {})
            own.setdefault(part, []).append(segment)
    runs, main = [], parts["train"][0].source
    for own in by_run.values():
        first, *_ = segments = [segment for each in own.values() for segment in each]
        low, high = min(p.frames[0] for p in segments), max(p.frames[-1] for p in segments) + 1
        is_named = not in_time and first.source.batch_of(first.trajectory).split in own
        is_given = first.source is not main or (is_named and "train" not in own)
        # A single run has no other to repeat, and so is not read.
        prints = read_prints(replace(first, frames=range(low, high if len(by_run) > 1 else low)))
        whole = replace(first, frames=range(low, high, first.frames.step))
        runs.append(_Run(own, whole, is_given, prints))
    return runs


def _families(runs: Sequence[_Run]) -> list[list[_Run]]:
    """Each in the order of time. It sets every run's `family` and `start`."""
    firsts: dict[int, tuple[_Run, int]] = {}
    for run in runs:
        for at in np.flatnonzero(run.prints)[:1].tolist():
            firsts.setdefault(int(run.prints[at]), (run, at))
    links: dict[_Run, dict[_Run, int]] = {run: {} for run in runs}
    for run in runs:
        for at, each in enumerate(run.prints.tolist()):
            if each in firsts:
                other, its_at = firsts[each]
                links[run].setdefault(other, at - its_at)
                links[other].setdefault(run, its_at - at)
    families: list[list[_Run]] = []
    for run in runs:
        if run.family >= 0:
            continue
        run.family, family = len(families), [run]
        for member in family:  # which grows meanwhile
            for other, later_by in links[member].items():
                if other.family < 0:
                    other.family, other.start = run.family, member.start + later_by
                    family.append(other)
        families.append(sorted(family, key=lambda each: (each.start, -each.end)))
    return families


def _without_repeats(family: Sequence[_Run]) -> list[_Run]:
    """Without each run that only repeats the one before it."""
    kept, last = [], None
    for run in family:
        if run.is_given:
            kept.append(run)
        elif last is None or not np.isin(run.prints, np.append(last.prints, 0)).all():
            kept.append(last := run)
    return kept


def _hold_out_only_the_last(family: Sequence[_Run], window: Window, is_whole: bool) -> None:
    """In a split in time, since the end of an earlier run is the middle of a later one."""
    last = max(family, key=lambda run: (len(run.parts), run.end))
    for run in (run for run in family if run is not last):
        run.parts = {"train": [run.whole] if is_whole else windows_of([run.whole], window)}


def _deal(before: Sequence[_Run], families: list[list[_Run]], window: Window) -> None:
    """In the shares that the runs had `before`, from the end. The largest families train."""
    parts = [*dict.fromkeys(part for run in before for part in run.parts)]
    count = sum(map(len, families))
    shares = {part: sum(part in run.parts for run in before) / len(before) for part in parts}
    units = sorted(families, key=len, reverse=True)
    if len(units) < len(parts):
        units = [[run] for own in units for run in own]
    for run in (run for own in units for run in own):
        run.parts = {"train": [run.whole]}
    held: set[tuple[int, int]] = set()
    for number, part in reversed([*enumerate(parts)][1:]):
        taken: list[_Run] = []
        while len(units) > number and len(taken) < max(1, round(shares[part] * count)):
            unit = [run for run in units.pop() if len(run.whole.frames) >= window.length]
            if held.isdisjoint((run.family, each) for run in unit for each in run.steps("train")):
                taken += unit
        for run in taken:
            run.parts = {part: windows_of([run.whole], window)}
            held.update((run.family, each) for each in run.steps(part))


def _cut_shared(family: Sequence[_Run], is_whole: bool) -> None:
    """Training yields to the splits that we chose, and one that the user gave yields to it."""
    if len(family) < 2:
        return
    order = [(part, False) for part in ("test", "validation", "train")]
    taken: set[int] = set()
    for part, is_given in (*order, ("validation", True), ("test", True)):
        runs = [run for run in family if run.is_given == is_given and part in run.parts]
        for run in runs:
            may_cut = is_whole and part == "train"
            run.parts[part] = [
                own
                for segment in run.parts[part]
                for own in _unshared(run, segment, taken, may_cut)
            ]
        taken.update(*(run.steps(part) for run in runs))


def _unshared(run: _Run, segment: Segment, taken: set[int], may_cut: bool) -> Iterator[Segment]:
    prints = run.prints_in(segment).reshape(-1, segment.frames.step).tolist()
    start = 0
    for is_free, steps in groupby(map(taken.isdisjoint, prints)):
        count = len([*steps])
        if is_free and (may_cut or count == len(prints)):
            yield replace(segment, frames=segment.frames[start : start + count + 1])
        start += count
