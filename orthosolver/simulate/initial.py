"""The parts of PDEBench's initial conditions that several problems share."""

from typing import TypeAlias

import numpy as np
from jaxtyping import Float

Line: TypeAlias = Float[np.ndarray, "points"]

WINDOW_WIDTH = 0.45
WINDOW_EDGE = 0.01


def random_waves(
    x: Line, rng: np.random.Generator, harmonics: int = 4, window_chance: float = 0.1
) -> Line:
    """A sum of sines; one in ten is rectified, and some are cut to a window."""
    # Harmonic i has wavenumber i times how often it came up in two draws: else it is a constant.
    draws = np.bincount(rng.integers(harmonics, size=2), minlength=harmonics)
    wavenumbers = 2 * np.pi * np.arange(1, harmonics + 1) * draws / (x[-1] - x[0])
    amplitudes = rng.uniform(0, 1, harmonics)
    phases = rng.uniform(0, 2 * np.pi, harmonics)
    field: Line = (amplitudes * np.sin(np.outer(x, wavenumbers) + phases)).sum(axis=1)
    if rng.random() < 0.1:
        field = np.abs(field)
    field *= rng.choice([-1, 1])
    # PDEBench takes the chance of a window and its place from one random number.
    place = rng.random()
    return field * window(x, place) if place < window_chance else field


def window(x: Line, place: float) -> Line:
    """1 inside and 0 outside. As `place` goes from 0 to 1, the left edge goes from 0.1 to 0.45."""
    left = 0.1 + 0.35 * place
    rise, fall = (np.tanh((x - edge) / WINDOW_EDGE) for edge in (left, left + WINDOW_WIDTH))
    inside: Line = (rise - fall) / 2
    return inside


def to_unit_range(field: Line) -> Line:
    scaled: Line = (field - field.min()) / np.ptp(field)
    return scaled
