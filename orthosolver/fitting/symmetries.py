"""Find the mirrors and swaps under which the data's law seems to stay the same.

A transformation passes if one fit of a local law also suits the transformed frames, nearly as
well. That shows nothing where the fit is poor, so none is claimed there.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import permutations

from orthosolver.config.schema import Symmetry
from orthosolver.description.dataset import Description
from orthosolver.fitting.local_law import CLOSE_FIT, LocalLaw, left_by_fit
from orthosolver.forecast.turning import turned, vectors_of
from orthosolver.support.errors import SettingError
from orthosolver.support.shapes import Frames
from orthosolver.training.symmetry import require_swappable

NEARLY_AS_WELL, ROUNDING = 1.04, 1e-5


def find_turns(pairs: Frames, data: Description) -> tuple[tuple[Symmetry, ...], tuple[str, ...]]:
    """The symmetries, and the channels that they take as a velocity. `pairs` are successive
    physical frames on a periodic grid."""
    if (law := LocalLaw.of(pairs, data)) is None:
        return (), ()
    # Each frame's mean is left out, since it may follow from the whole field.
    axes, own = range(len(data.grid)), law.rows(centred_over="places")
    if not (alone := left_by_fit([own])) < CLOSE_FIT:
        return (), ()

    def holds(
        velocity: Sequence[str], order: Sequence[int] | None, mirrored: Sequence[int]
    ) -> bool:
        pairs = turned(law.pairs, vectors_of(data, velocity), order, mirrored)
        # At the same places, so that neither has harder ones.
        moved = replace(law, pairs=pairs, places=turned(law.places, [], order, mirrored))
        both = [own, moved.rows(centred_over="places")]
        return left_by_fit(both) < NEARLY_AS_WELL * alone + ROUNDING

    def found(velocity: tuple[str, ...]) -> Iterator[Symmetry]:
        if all(holds(velocity, None, [axis]) for axis in axes):
            yield "mirror"
        with suppress(SettingError):
            require_swappable(data, vectors_of(data, velocity))
            if (orders := [*permutations(axes)][1:]) and all(
                holds(velocity, o, []) for o in orders
            ):
                yield "swap"

    # A channel that keeps one sign is no velocity, though some function could fit its negative too.
    scales = zip(data.channels, data.statistics.mean, data.statistics.std, strict=True)
    signed = [name for name, mean, std in scales if abs(mean) < std / 2]
    guesses = permutations(signed, len(axes)) if data.meaning.vectors is None else ()
    turns = {velocity: tuple(found(velocity)) for velocity in [(), *guesses]}
    best = max(turns, key=lambda velocity: len(turns[velocity]))
    return turns[best], best
