"""Frequencies and growth rates, as dynamic mode decomposition (DMD) seeks them.

DMD regresses each frame on the one before, so noise makes every wave seem to decay. Here ESPRIT
(Roy and Kailath, 1989) finds the exponentials that long windows of POD coefficients share, and they
are then fitted to whole runs at once, as in optimized DMD (Askham and Kutz, 2018).
"""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Complex, Float
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from orthosolver.surrogate.compact import CompactSurrogate
from orthosolver.utils.errors import OrthoSolverError

MOST_RUNS, MOST_FRAMES, COEFFICIENTS = 8, 4096, 32  # in a series, with the frames of all runs
FEWEST_FRAMES, LONGEST_WINDOW = 6, 192
ABOVE_NOISE, ROUNDING = 2.0, 1e-6  # of the median singular value, and of the first
RIDGE = 1e-4  # or two nearly equal waves could take huge amplitudes that cancel
MOST_STEPS = 25

Series = Float[np.ndarray, "run time coefficient"]


@dataclass(frozen=True)
class Eigenmodes:
    """The waves in a run, the strongest first. Up to a constant field, the run is the real part of
    the sum of `mode * exp((growth_rate + 2j * pi * frequency) * t)`, with t from its first frame.

    `frequencies` are in cycles, and `growth_rates` in e-foldings, for each unit of the data's time,
    or for each frame if it has no times. `modes` is complex, and (mode, *space, channel). `energy`
    has each wave's variance, as a share of that of all of them and of what they leave.
    """

    frequencies: Float[Tensor, " mode"]
    growth_rates: Float[Tensor, " mode"]
    modes: Complex[Tensor, "mode *space channel"]
    energy: Float[Tensor, " mode"]


def eigenmodes(model: CompactSurrogate, series: Series) -> Eigenmodes:
    """Of the POD coefficients of some runs, which share their waves but not their amplitudes."""
    runs, frames, count = series.shape
    if frames < FEWEST_FRAMES:
        raise OrthoSolverError(f"eigenmodes need {FEWEST_FRAMES} frames of a run, not {frames}")
    columns = series.astype(np.float64).transpose(1, 0, 2).reshape(frames, -1)
    columns = columns - columns.mean(axis=0)
    left, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    leading = (left * sizes)[:, :COEFFICIENTS]
    exponents = _refined(_shared_exponents(leading, 2 * model.autoencoder.K), leading)
    waves, scales = _waves(exponents, frames)
    cosines, sines = np.split(_amplitudes(waves, columns), 2)
    amplitudes = cosines - 1j * sines
    parts = (waves.T[:, :, None] * amplitudes[:, None]).real
    energy = np.square(parts - parts.mean(axis=1, keepdims=True)).sum(axis=(1, 2))
    by_run = (amplitudes * scales[:, None]).reshape(len(exponents), runs, count)
    strongest = by_run[np.arange(len(by_run)), np.linalg.norm(by_run, axis=2).argmax(axis=1)]
    order, clock = np.argsort(-energy, kind="stable"), model.config.data.clock
    rates = torch.from_numpy(exponents[order] / (clock.step if clock else 1))
    left_over = np.square(columns - _terms(waves) @ np.vstack([cosines, sines])).sum()
    shares = torch.from_numpy(energy[order] / (energy.sum() + left_over))
    real, imaginary = (model.linear_field(each(strongest[order])) for each in (np.real, np.imag))
    return Eigenmodes(rates.imag / (2 * np.pi), rates.real, torch.complex(real, imaginary), shares)


def _shared_exponents(
    columns: Float[np.ndarray, "time column"], most: int
) -> Complex[np.ndarray, " wave"]:
    """For each frame, with one of each conjugate pair. Noise adds the same to every singular value
    of the windows, and so leaves their span as it is."""
    length = min(len(columns) // 2 + 1, LONGEST_WINDOW)
    windows = sliding_window_view(columns, length, axis=0).reshape(-1, length)
    windows = windows - windows.mean(axis=1, keepdims=True)
    _, sizes, vectors = np.linalg.svd(np.linalg.qr(windows, mode="r"))
    is_signal = sizes > max(ABOVE_NOISE * np.median(sizes), ROUNDING * sizes[0])
    span = np.vstack([vectors[: min(most, length - 2, is_signal.sum())], np.ones(length)]).T
    factors = np.linalg.eigvals(np.linalg.lstsq(span[:-1], span[1:])[0]).astype(complex)
    factors = np.delete(factors, np.abs(factors - 1).argmin())  # which is the constant's
    return np.asarray(np.log(factors[(factors.imag >= 0) & (np.abs(factors) > ROUNDING)]))


def _refined(
    exponents: Complex[np.ndarray, " wave"], columns: Float[np.ndarray, "time column"]
) -> Complex[np.ndarray, " wave"]:
    """By variable projection: for any exponents, the amplitudes follow by least squares."""
    from scipy.optimize import least_squares

    swings = (exponents.imag > 0) & (exponents.imag < np.pi)

    def joined(values: np.ndarray) -> np.ndarray:
        angles = exponents.imag.copy()
        angles[swings] = values[len(exponents) :]
        return np.asarray(values[: len(exponents)] + 1j * np.abs(np.angle(np.exp(1j * angles))))

    def misses(values: np.ndarray) -> np.ndarray:
        waves, _ = _waves(joined(values), len(columns))
        amplitudes = _amplitudes(waves, columns)
        left = columns - _terms(waves) @ amplitudes
        return np.asarray(np.append(left, RIDGE * amplitudes) / np.linalg.norm(columns))

    if not len(exponents):
        return exponents
    start = np.concatenate([exponents.real, exponents.imag[swings]])
    return joined(least_squares(misses, start, x_scale="jac", max_nfev=MOST_STEPS).x)


def _waves(
    exponents: Complex[np.ndarray, " wave"], frames: int
) -> tuple[Complex[np.ndarray, "time wave"], Float[np.ndarray, " wave"]]:
    """Each with a norm of 1, and the size that it then has at the first frame."""
    powers = np.arange(frames)[:, None] * exponents
    waves = np.exp(powers - powers.real.max(axis=0))
    waves /= np.linalg.norm(waves, axis=0)
    return waves, waves[0].real


def _terms(waves: Complex[np.ndarray, "time wave"]) -> Float[np.ndarray, "time 2*wave"]:
    terms = np.hstack([waves.real, waves.imag])
    return np.asarray(terms - terms.mean(axis=0))


def _amplitudes(
    waves: Complex[np.ndarray, "time wave"], columns: Float[np.ndarray, "time column"]
) -> Float[np.ndarray, "2*wave column"]:
    terms = _terms(waves)
    return np.linalg.solve(terms.T @ terms + RIDGE**2 * np.eye(terms.shape[1]), terms.T @ columns)
