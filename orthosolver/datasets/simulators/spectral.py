"""u_t + u u_x = L u on a periodic interval, by the exponential Runge-Kutta scheme of fourth order
(Cox and Matthews, 2002). L is linear, and is solved exactly for each wavenumber."""

import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from jaxtyping import Complex, Float
from torch import Tensor

from orthosolver.datasets.simulators.equation import Centres, Start
from orthosolver.utils.shapes import Field

Waves = Complex[Tensor, "*batch wavenumber"]

CONTOUR_POINTS = 32


def evolve_waves(
    start: Field,
    length: float,
    rates: Callable[[Float[Tensor, " wavenumber"]], Waves],
    frame_interval: float,
    steps_per_frame: int,
) -> Iterator[Field]:
    """`rates` gives L for each angular wavenumber."""
    points, dt = start.shape[1], frame_interval / steps_per_frame
    numbers = torch.arange(points // 2 + 1).to(start)
    k, kept = 2 * math.pi / length * numbers, numbers < points / 3  # against aliasing
    growth, slope = dt * rates(k), -0.5j * dt * k * kept
    half, whole = (growth / 2).exp(), growth.exp()
    middle, first, second, third = _weights(growth)

    def carried(waves: Waves) -> Waves:
        change: Waves = slope * torch.fft.rfft(torch.fft.irfft(waves * kept, points).square())
        return change

    waves = torch.fft.rfft(start[..., 0])
    while True:
        for _ in range(steps_per_frame):
            at_start = carried(waves)
            at_a = carried(a := half * waves + middle * at_start)
            at_b = carried(half * waves + middle * at_a)
            at_c = carried(half * a + middle * (2 * at_b - at_start))
            waves = whole * waves + first * at_start + 2 * second * (at_a + at_b) + third * at_c
        yield torch.fft.irfft(waves, points)[..., None]


def long_waves(x: Centres, rng: np.random.Generator, harmonics: int, height: float) -> Start:
    """With a mean of 0, and `height` as the largest magnitude."""
    turns = np.outer(np.arange(len(x)) / len(x), np.arange(1, harmonics + 1))
    phases, amplitudes = rng.random(harmonics), rng.standard_normal(harmonics)
    field = np.sin(2 * np.pi * (turns + phases)) @ amplitudes
    start: Start = (field * (height / np.abs(field).max()))[:, None]
    return start


def _weights(growth: Waves) -> list[Waves]:
    """As means around a circle, since the formulas cancel badly near 0 (Kassam and Trefethen)."""
    angles = 2 * math.pi * (torch.arange(CONTOUR_POINTS).to(growth) + 0.5) / CONTOUR_POINTS
    z = growth[:, None] + (1j * angles).exp()
    on_circle = (
        ((z / 2).exp() - 1) / z,
        (-4 - z + z.exp() * (4 - 3 * z + z * z)) / z**3,
        (2 + z + z.exp() * (z - 2)) / z**3,
        (-4 - 3 * z - z * z + z.exp() * (4 - z)) / z**3,
    )
    return [each.mean(dim=1) for each in on_circle]
