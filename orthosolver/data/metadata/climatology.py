"""The usual value at each point: the training mean, and its cycles where time has a calendar."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any, Literal, TypeAlias

import numpy as np
from jaxtyping import Float

from orthosolver.data.metadata.clock import Clock
from orthosolver.data.metadata.units import DAY, YEAR, factor

Season: TypeAlias = Literal["months", "year", "day"]
Values: TypeAlias = Any  # an array or a tensor

HARMONICS = {"year": 3, "day": 2}


def seasons_for(clock: Clock | None, frames: int) -> tuple[Season, ...]:
    """The cycles that so many `frames` on end both cover and resolve."""
    if clock is None or clock.calendar is None:
        return ()
    step = clock.step * (factor(clock.units, "seconds") or 0)
    if clock.is_monthly:
        return ("months",) if clock.step < 12 <= clock.step * frames else ()
    lengths: dict[Season, float] = {"year": YEAR, "day": DAY}
    # A year of 360 days is a year too.
    return tuple(name for name, n in lengths.items() if 2 * step <= n and 0.98 * n <= step * frames)


def cycles_for(seasons: Sequence[Season]) -> list[str]:
    """The parts of a date that these seasons go by."""
    return [*dict.fromkeys("time_of_day" if each == "day" else "time_of_year" for each in seasons)]


def phase_steps(clock: Clock) -> tuple[float, float]:
    """The shares of a year and of a day from one frame to the next."""
    if clock.is_monthly:
        return clock.step / 12, 0
    seconds = clock.step * (factor(clock.units, "seconds") or 0)
    return seconds / YEAR, seconds / DAY % 1


def terms(phases: Values, seasons: Sequence[Season], library: ModuleType = np) -> Values:
    """(*time, 2) -> (*time, term), in NumPy or in torch: a constant, and then a term for each
    month, or a sine and a cosine for each harmonic."""
    phases = phases.astype(np.float64) if library is np else phases
    columns = [ones := library.ones_like(phases[..., 0])]
    for season in seasons:
        phase = phases[..., int(season == "day")]
        if season == "months":
            columns += [ones * (library.floor(12 * phase) == month) for month in range(12)]
            continue
        angles = [2 * np.pi * phase * (number + 1) for number in range(HARMONICS[season])]
        columns += [wave(angle) for angle in angles for wave in (library.sin, library.cos)]
    return library.stack(columns, -1)


def term_count(seasons: Sequence[Season]) -> int:
    return len(terms(np.zeros(2), seasons))


class ClimatologyFit:
    """Least squares at each point, from frames that are seen once."""

    def __init__(self, seasons: Sequence[Season], shape: tuple[int, ...]) -> None:
        count = term_count(seasons)
        self._seasons, self._gram = seasons, np.zeros((count, count))
        self._sums, self._seen = np.zeros((count, *shape)), np.zeros(shape)

    def add(
        self, frames: Float[np.ndarray, "time *space channel"], phases: Float[np.ndarray, "time 2"]
    ) -> None:
        own, is_there = terms(phases, self._seasons), ~np.isnan(frames[0])
        self._gram += own.T @ own
        self._sums += np.tensordot(own.T, frames if is_there.all() else np.nan_to_num(frames), 1)
        self._seen += len(frames) * is_there

    def coefficients(self) -> Float[np.ndarray, "term *space channel"]:
        """Around the mean, so that a month that was never seen gets the mean."""
        sums = self._sums * (self._gram[0, 0] / np.maximum(self._seen, 1))
        mean = sums[0] / self._gram[0, 0]
        around = sums - np.multiply.outer(self._gram[0], mean)
        fitted = np.tensordot(np.linalg.pinv(self._gram, 1e-6, hermitian=True), around, 1)
        fitted[0] += mean
        return fitted.astype(np.float32)
