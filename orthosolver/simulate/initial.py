"""PDEBench's distribution of initial conditions on a periodic line."""

import numpy as np
from jaxtyping import Float

HARMONICS = 4
WINDOW_WIDTH = 0.45
WINDOW_EDGE = 0.01


def random_waves(
    x: Float[np.ndarray, "points"], rng: np.random.Generator
) -> Float[np.ndarray, "points"]:
    """A sum of sines; one in ten is rectified, and one in ten is cut to a window."""
    # Harmonic i has wavenumber i times how often it came up in two draws: else it is a constant.
    draws = np.bincount(rng.integers(HARMONICS, size=2), minlength=HARMONICS)
    wavenumbers = 2 * np.pi * np.arange(1, HARMONICS + 1) * draws / (x[-1] - x[0])
    amplitudes = rng.uniform(0, 1, HARMONICS)
    phases = rng.uniform(0, 2 * np.pi, HARMONICS)
    field: np.ndarray = (amplitudes * np.sin(np.outer(x, wavenumbers) + phases)).sum(axis=1)
    if rng.random() < 0.1:
        field = np.abs(field)
    field *= rng.choice([-1, 1])
    # PDEBench takes the chance of a window and both of its edges from one random number.
    chance = rng.random()
    if chance < 0.1:
        left = 0.1 + 0.35 * chance
        rise, fall = (np.tanh((x - edge) / WINDOW_EDGE) for edge in (left, left + WINDOW_WIDTH))
        field *= (rise - fall) / 2
    return field
