"""Learn a `Restorer` from the training runs of a record that has gaps or noise."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from jaxtyping import Bool, Float
from numpy.lib.stride_tricks import sliding_window_view

from orthosolver.data.metadata.restorer import (
    MOST_FRAMES,
    MOST_OF_NOISE,
    Frames,
    Restorer,
    Rows,
    averaged,
    windows_over,
)

WINDOW, ROUNDS = MOST_FRAMES, 3
MOST_MODES, FRAMES_PER_MODE, MOST_STORED = 64, 4, 2**22
HIDDEN_WINDOWS, HIDDEN_SHARE, SUREST = 8, 0.02, 0.5
DOUBTS = tuple(4.0**n for n in range(-3, 8))
LEAST_FLOOR = 0.4  # of the noise's variance; by Marchenko and Pastur, it is at least 0.65


def learnt(
    runs: Sequence[Frames], noise: Float[np.ndarray, " channel"], *, is_sure: bool
) -> Restorer:
    """`noise` has the deviations that may be noise. Unless that `is_sure`, the result takes it out
    only where hidden values show that it is, since fine detail that the others predict is
    signal."""
    sample, channels = [run.reshape(len(run), -1) for run in runs], len(noise)
    mean = np.ma.masked_invalid(np.concatenate(sample)).mean(axis=0).filled(np.nan)
    values = np.concatenate(sample).reshape(-1, channels)
    std = np.nan_to_num(np.nanstd(values, axis=0))
    std, ends = np.where(std > 0, std, 1), np.stack([np.nanmin(values, 0), np.nanmax(values, 0)])
    anomalies = [(run - mean) / np.tile(std, len(mean) // channels) for run in sample]
    live, window = np.isfinite(mean), min(WINDOW, max(map(len, sample)))
    hidden = _to_hide(anomalies, live, window)
    seen = [np.where(own, np.nan, run) for run, own in zip(anomalies, hidden, strict=True)]
    filled, blank, shares = (
        [_interpolated(run) * live for run in seen],
        np.zeros(0),
        (noise / std) ** 2,
    )
    if not is_sure:
        shares = shares * (_floors(anomalies, live, channels) > LEAST_FLOOR * shares)
    restorer = Restorer(mean, std, ends, shares, blank, blank, blank, blank, np.ones(1), blank)
    has_gaps = any((np.isnan(run) & live).any() for run in anomalies)
    for _ in range(ROUNDS if has_gaps else 1):
        restorer = _measured(restorer, filled, window)
        estimates = [_estimates(restorer, run) for run in seen]
        restorer, missed = _calibrated(restorer, estimates, anomalies, hidden)
        filled = [
            np.where(np.isnan(run), averaged(own, restorer.doubt)[0] * live, run)
            for run, own in zip(seen, estimates, strict=True)
        ]
    return replace(restorer, noise=shares * (is_sure | (missed < MOST_OF_NOISE * shares)))


def _floors(runs: Sequence[Rows], live: np.ndarray, channels: int) -> Float[np.ndarray, " channel"]:
    """The median of each channel's POD variances. White noise adds its own variance to all of them,
    while a random force on a few modes does not."""
    rows, floors = np.concatenate([*map(_interpolated, runs)]), []
    for channel in range(channels):
        own = rows[:, channel::channels][:, live[channel::channels]]
        floors.append(np.median(np.linalg.eigvalsh(_smaller_gram(own))) / max(own.shape))
    return np.array(floors)


def _to_hide(
    runs: Sequence[Rows], live: np.ndarray, window: int
) -> list[Bool[np.ndarray, "time value"]]:
    """In a few windows: the gaps of other frames, and some values at random if those are few."""
    rng, gaps = np.random.default_rng(0), np.isnan(np.concatenate(runs)) & live
    others = np.roll(gaps, len(gaps) // 2 + 1, axis=0)
    others |= rng.random(gaps.shape) < HIDDEN_SHARE - gaps.mean()
    every = max(3, len(gaps) // (window * HIDDEN_WINDOWS))
    is_chosen = (np.arange(len(gaps)) // window % every == 1) | (len(gaps) < 2 * window)
    hidden = others & is_chosen[:, None] & ~gaps & live
    return np.split(hidden, np.cumsum([*map(len, runs)])[:-1])


def _interpolated(run: Rows) -> Rows:
    """Linearly in time. A value that is never known is 0."""
    times, known = np.arange(len(run))[:, None], np.isfinite(run)
    before = np.maximum.accumulate(np.where(known, times, -1))
    after = np.minimum.accumulate(np.where(known, times, len(run))[::-1])[::-1]
    before, after = np.where(before < 0, after, before), np.where(after == len(run), before, after)
    first, last = (
        np.take_along_axis(run, each.clip(0, len(run) - 1), 0) for each in (before, after)
    )
    between = first + (times - before) / (after - before).clip(1) * (last - first)
    return np.asarray(np.nan_to_num(between))


def _measured(restorer: Restorer, filled: Sequence[Rows], window: int) -> Restorer:
    rows, channels = np.concatenate(filled), len(restorer.std)
    live = np.isfinite(restorer.mean).reshape(-1, channels).sum(axis=0)
    noise = float(restorer.noise @ live / live.sum())
    sizes, modes = _pod(rows)
    # Noise alone would give variances up to Marchenko and Pastur's edge.
    edge = noise * (1 + math.sqrt(live.sum() / len(rows))) ** 2 + 1e-12 * sizes[0]
    most = min(
        MOST_MODES, len(rows) // FRAMES_PER_MODE, MOST_STORED // rows.shape[1], live.sum() // 2
    )
    modes = modes[: max(1, min(most, (sizes > edge).sum()))]
    missed = np.square(rows - rows @ modes.T @ modes).reshape(len(rows), -1, channels)
    free = (1 - len(modes) / live.sum()) * (1 - len(modes) / len(rows))
    left = missed.mean(axis=0).sum(axis=0) / live / max(free, 0.1) - restorer.noise
    of_modes = _covariances([(run @ modes.T)[:, None] for run in filled], window)
    of_points = _covariances([run.reshape(len(run), -1, channels) for run in filled], window)
    return replace(
        restorer,
        modes=modes.astype(np.float32, order="C"),
        of_modes=_without(of_modes, np.full(len(modes), noise)),
        of_points=_without(of_points / live[:, None, None], restorer.noise),
        left=left.clip(0),
    )


def _pod(rows: Rows) -> tuple[np.ndarray, Float[np.ndarray, "mode value"]]:
    """The variances and the modes."""
    sizes, vectors = np.linalg.eigh(_smaller_gram(rows))
    is_wide = len(vectors) < rows.shape[1]
    sizes, vectors = sizes[::-1][:MOST_MODES].clip(1e-30), vectors.T[::-1][:MOST_MODES]
    return sizes / len(rows), vectors @ rows / np.sqrt(sizes)[:, None] if is_wide else vectors


def _smaller_gram(rows: Rows) -> Float[np.ndarray, "side side"]:
    return np.asarray(rows @ rows.T if len(rows) < rows.shape[1] else rows.T @ rows)


def _covariances(
    runs: Sequence[Float[np.ndarray, "time point kind"]], window: int
) -> Float[np.ndarray, "kind window window"]:
    """Between the frames of a window, summed over the points."""
    windows = [sliding_window_view(run, window, axis=0) for run in runs if len(run) >= window]
    total = sum(
        each.transpose(1, 2, 0) @ each.transpose(1, 0, 2) for own in windows for each in own
    )
    return np.asarray(total / sum(map(len, windows)))


def _without(covariances: np.ndarray, noise: Float[np.ndarray, " kind"]) -> np.ndarray:
    variances, turns = np.linalg.eigh(covariances)
    return np.asarray(turns * (variances - noise[:, None]).clip(0)[:, None] @ turns.mT)


def _estimates(restorer: Restorer, run: Rows) -> Float[np.ndarray, "2 2 time value"]:
    windows = windows_over(len(run), restorer.window)
    return np.concatenate([restorer.estimates(run[read])[:, :, kept] for read, kept in windows], 2)


def _calibrated(
    restorer: Restorer,
    estimates: Sequence[np.ndarray],
    truth: Sequence[Rows],
    hidden: Sequence[np.ndarray],
) -> tuple[Restorer, Float[np.ndarray, " channel"]]:
    """With the doubt under which hidden values are missed least, and the mean square of that."""
    found = np.concatenate(
        [own[:, :, flags] for own, flags in zip(estimates, hidden, strict=True)], -1
    )
    true = np.concatenate([run[flags] for run, flags in zip(truth, hidden, strict=True)])
    channels = len(restorer.std)
    channel = np.concatenate([flags.nonzero()[1] % channels for flags in hidden])
    doubt = min(DOUBTS, key=lambda each: np.square(averaged(found, each)[0] - true).sum())
    mean, variance = averaged(found, doubt)
    ratios = np.abs(mean - true) / np.sqrt(variance + restorer.noise[channel])
    misses = np.percentile(ratios if len(ratios) else np.inf, np.arange(100))
    # Deep in a gap, what is missed says nothing of the noise.
    missed = np.full(channels, np.inf)
    for own in np.unique(channel):
        surest = variance[channel == own] <= np.quantile(variance[channel == own], SUREST)
        missed[own] = np.square(mean - true)[channel == own][surest].mean()
    return replace(restorer, doubt=np.array([doubt]), misses=misses), missed
