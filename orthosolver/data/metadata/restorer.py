"""Fill a record's gaps and take out its noise, from how its values vary together.

Two Gaussian estimates are made over a short window of frames, and are averaged by their precisions.
One has the frames as POD modes, each with its own covariance in time. The other has each point
alone, and so holds where few modes do not.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TypeAlias

import numpy as np
from jaxtyping import Bool, Float

Rows: TypeAlias = Float[np.ndarray, "time value"]  # flattened frames, with NaN in the gaps
Frames: TypeAlias = Float[np.ndarray, "time *space channel"]
Known: TypeAlias = Bool[np.ndarray, "time value"]
Estimator: TypeAlias = Callable[[Rows], Rows]

MOST_UNKNOWNS, MOST_FRAMES = 384, 12  # in a window
MOST_OF_NOISE = 1.3  # times its variance, by chance; a larger mean square has signal in it
FAINTEST = 1e-10  # of a channel's variance


@dataclass(frozen=True, eq=False)
class Restorer:
    """Variances are shares of a channel's."""

    mean: Float[np.ndarray, " value"]  # NaN at a masked value
    std: Float[np.ndarray, " channel"]
    ends: Float[np.ndarray, "2 channel"]  # of the record's values
    noise: Float[np.ndarray, " channel"]  # the variance that is taken out
    modes: Float[np.ndarray, "mode value"]
    of_modes: Float[np.ndarray, "mode window window"]  # the covariance of each one's coefficient
    of_points: Float[np.ndarray, "channel window window"]
    left: Float[np.ndarray, " channel"]  # the variance that the modes miss
    doubt: Float[np.ndarray, "1"]  # a factor on the variance of the modes' estimate
    misses: Float[np.ndarray, " percentile"]  # of hidden values, in the estimate's deviations

    @property
    def window(self) -> int:
        return int(self.of_points.shape[1])

    def restored(self, frames: Frames) -> tuple[Frames, Frames]:
        """Each frame from those before and after it, and the deviations of that."""
        found = np.empty((2, *frames.shape))
        for read, kept in windows_over(len(frames), self.window):
            found[:, read][:, kept] = np.stack(self._physical(frames[read]))[:, kept]
        return found[0], found[1]

    def filtered(self, frames: Frames) -> tuple[Frames, Frames]:
        """The same for one window, whose frames are smoothed less if they have less noise."""
        restored, deviations = self._physical(frames)
        taken = self._mean_squares((frames - restored) / self.std).filled(1)
        share = (2 * taken / (self.noise + FAINTEST)).clip(0, 1)
        partly = frames + share * (restored - frames), np.sqrt(share) * deviations
        values, deviations = np.where(np.isnan(frames), (restored, deviations), partly)
        return values, deviations

    def fits(self, values: int, channels: int) -> bool:
        window, modes = (self.window,) * 2, len(self.modes)
        shapes = {"mean": (values,), "ends": (2, channels), "modes": (modes, values), "doubt": (1,)}
        shapes |= {"of_modes": (modes, *window), "of_points": (channels, *window), "misses": (100,)}
        return self.window <= MOST_FRAMES and all(
            each.shape == shapes.get(name, (channels,)) for name, each in self.arrays().items()
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def anomalies(self, rows: Rows) -> Rows:
        return np.asarray((rows - self.mean) / self._by_value(self.std))

    def estimates(self, anomalies: Rows) -> Float[np.ndarray, "2 2 time value"]:
        """By the modes and by the points, for one window: the mean, and the variance."""
        padded = np.pad(
            anomalies, [(self.window - len(anomalies), 0), (0, 0)], constant_values=np.nan
        )
        found = self._solved(np.isfinite(padded))
        both = [(solve(np.nan_to_num(padded)), variance) for solve, variance in found]
        return np.array(both)[:, :, -len(anomalies) :]

    def _physical(self, frames: Frames) -> tuple[Frames, Frames]:
        """Within the range of the record and of these frames, so that what is positive stays so."""
        anomalies = self.anomalies(frames.reshape(len(frames), -1))
        found = self._held_to(anomalies, *averaged(self.estimates(anomalies), self.doubt))
        mean, variance = (each.reshape(frames.shape) for each in found)
        known = np.vstack([self.ends, frames.reshape(-1, len(self.std))])
        usual = self.mean.reshape(frames.shape[1:])
        values = (usual + self.std * mean).clip(np.nanmin(known, axis=0), np.nanmax(known, axis=0))
        is_exact = np.isfinite(frames + usual) & (self.noise == 0)
        return np.where(is_exact, frames, values), np.where(
            is_exact, 0, self.std * np.sqrt(variance)
        )

    def _held_to(self, anomalies: Rows, mean: Rows, variance: Rows) -> tuple[Rows, Rows]:
        """An estimate that takes out more than the noise has met frames unlike the record's, and
        takes out signal too. The best share of it is then the noise over what it takes out."""
        taken = self._mean_squares(anomalies - mean).filled(0) + FAINTEST
        share = self._by_value(np.where(taken > MOST_OF_NOISE * self.noise, self.noise / taken, 1))
        share = np.where(np.isnan(anomalies), 1, share)
        kept = (1 - share) * np.nan_to_num(anomalies)
        return share * mean + kept, share * variance + (1 - share) * self._by_value(self.noise)

    def _solved(self, known: Known) -> list[tuple[Estimator, Rows]]:
        """The last is kept, since windows without gaps are all solved alike."""
        if (key := np.packbits(known).tobytes()) not in self._last:
            self._last.clear()
            self._last[key] = [self._by_modes(known), self._by_points(known)]
        return self._last[key]

    @cached_property
    def _last(self) -> dict[bytes, list[tuple[Estimator, Rows]]]:
        return {}

    def __getstate__(self) -> dict[str, np.ndarray]:
        return self.arrays()

    @cached_property
    def _terms(self) -> tuple[np.ndarray, Float[np.ndarray, "window term"]]:
        """The largest parts of a window: each one's mode, and its course at its usual size."""
        variances, courses = np.linalg.eigh(self.of_modes)
        order = np.argsort(-variances, axis=None)[: min(MOST_UNKNOWNS, (variances > 0).sum())]
        mode, course = np.unravel_index(order, variances.shape)
        return mode, courses[mode, :, course].T * np.sqrt(variances[mode, course])

    def _by_modes(self, known: Known) -> tuple[Estimator, Rows]:
        (mode, courses), modes = self._terms, self.modes.astype(float)
        weights = known / self._by_value(self.noise + self.left + FAINTEST)
        precision = np.eye(len(mode))
        for course, own in zip(courses, weights, strict=True):
            precision += np.outer(course, course) * ((modes * own) @ modes.T)[mode][:, mode]
        covariance = np.linalg.inv(precision)
        spreads = np.eye(len(modes))[mode].T * courses[:, None]  # from the terms to the modes
        variance = np.stack([((s @ covariance @ s.T @ modes) * modes).sum(axis=0) for s in spreads])

        def solve(rows: Rows) -> Rows:
            moments = np.einsum("tmj,tm->j", spreads, (rows * weights) @ modes.T)
            return np.asarray(spreads @ (covariance @ moments) @ modes)

        return solve, variance.clip(0) + self._by_value(self.left)

    def _by_points(self, known: Known) -> tuple[Estimator, Rows]:
        channels, bits = len(self.std), 1 << np.arange(self.window)
        kinds, kind = np.unique(
            (bits @ known) * channels + np.arange(known.shape[1]) % channels, return_inverse=True
        )
        is_read, channel = (kinds[:, None] // channels & bits) > 0, kinds % channels
        prior = self.of_points[channel]
        seen = prior * is_read[:, :, None]
        noise = (self.noise[channel, None, None] + FAINTEST) * np.eye(self.window)
        gains = np.linalg.solve(seen * is_read[:, None] + noise, seen)
        variance = (prior - seen.mT @ gains).diagonal(0, 1, 2).clip(0)[kind].T

        def solve(rows: Rows) -> Rows:
            return np.sum([gains[kind, t].T * row for t, row in enumerate(rows)], axis=0)  # type: ignore[no-any-return]

        return solve, variance

    def _mean_squares(self, values: np.ndarray) -> np.ma.MaskedArray:
        """Of each channel's known values."""
        squares: np.ma.MaskedArray = np.ma.masked_invalid(values).reshape(-1, len(self.std)) ** 2
        return np.ma.asarray(squares.mean(axis=0))

    def _by_value(self, by_channel: np.ndarray) -> np.ndarray:
        return np.tile(by_channel, len(self.mean) // len(self.std))


def averaged(
    estimates: Float[np.ndarray, "2 2 *values"], doubt: np.ndarray | float
) -> tuple[Rows, Rows]:
    (by_modes, theirs), (by_points, own) = estimates
    theirs, own = doubt * theirs + FAINTEST, own + FAINTEST
    share = own / (theirs + own)
    return by_points + share * (by_modes - by_points), share * theirs


def windows_over(frames: int, window: int) -> Iterator[tuple[slice, slice]]:
    """The frames of each, and the middle part of those that it answers for."""
    done, margin = 0, window // 4
    while done < frames:
        first = max(0, min(done - margin, frames - window))
        stop = frames if first + window >= frames else first + window - margin
        yield slice(first, first + window), slice(done - first, stop - first)
        done = stop
