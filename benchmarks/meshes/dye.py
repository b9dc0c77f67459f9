"""A dye that a vortex turns in the unit square, as it spreads and reacts. It is a cosine series, so
the same runs can be read on an uneven mesh and on a grid."""

import numpy as np
from jaxtyping import Float, Int
from scipy.spatial import Delaunay

TERMS, SIDE = 40, 30  # along each axis: of the series, and the grid's points
SPEED, DIFFUSION, GROWTH = 1.0, 0.002, 1.5
FRAME_INTERVAL, STEPS_PER_FRAME, FRAMES = 0.04, 8, 20

Series = Float[np.ndarray, "run time x_term y_term"]


def series(runs: int, seed: int) -> Series:
    """Each starts from a few round blots."""
    rng, x = np.random.default_rng(seed), (np.arange(TERMS) + 0.5) / TERMS
    waves = np.pi * np.arange(TERMS)
    cosines, slopes = np.cos(np.outer(x, waves)), -waves * np.sin(np.outer(x, waves))
    inverse, flow = np.linalg.inv(cosines), SPEED * np.outer(np.sin(np.pi * x), np.cos(np.pi * x))

    def change(c: np.ndarray) -> np.ndarray:
        u = cosines @ c @ cosines.T
        carried = flow * (slopes @ c @ cosines.T) - flow.T * (cosines @ c @ slopes.T)
        spread = DIFFUSION * np.add.outer(waves**2, waves**2) * c
        return np.asarray(inverse @ (GROWTH * u * (1 - u) - carried) @ inverse.T - spread)

    across, up = np.square(x - rng.uniform(0.1, 0.9, (2, runs, 4, 1)))
    blots = np.exp(
        -(across[..., None] + up[..., None, :]) / rng.uniform(0.1, 0.2, (runs, 4, 1, 1)) ** 2
    )
    c, dt = (
        inverse @ -np.expm1(-1.5 * blots.sum(axis=1)) @ inverse.T,
        FRAME_INTERVAL / STEPS_PER_FRAME,
    )
    frames = []
    for _ in range(FRAMES):
        frames.append(c)
        for _ in range(STEPS_PER_FRAME):
            first = change(c)
            second = change(c + dt / 2 * first)
            third = change(c + dt / 2 * second)
            c = c + dt / 6 * (first + 2 * second + 2 * third + change(c + dt * third))
    return np.stack(frames, axis=1)


def uneven_mesh(side: int = SIDE) -> tuple[Float[np.ndarray, "point 2"], Int[np.ndarray, "cell 3"]]:
    """As many points as the grid has, shaken, and three times as close at one corner as at the
    opposite one."""
    even = np.stack(np.meshgrid(*[np.linspace(0, 1, side)] * 2), axis=-1).reshape(-1, 2)
    shake = np.random.default_rng(0).uniform(-0.35, 0.35, even.shape) / side
    shaken = even + shake * ((even > 0) & (even < 1))
    points = shaken * (1 + shaken) / 2
    return points, Delaunay(points).simplices


def at_points(
    c: Series, points: Float[np.ndarray, "point 2"]
) -> Float[np.ndarray, "run time point 1"]:
    across, up = np.cos(np.pi * points.T[..., None] * np.arange(TERMS))
    return np.asarray(((across @ c) * up).sum(axis=-1)[..., None], np.float32)


def on_grid(c: Series) -> Float[np.ndarray, "run time x y 1"]:
    cosines = np.cos(np.pi * np.outer((np.arange(SIDE) + 0.5) / SIDE, np.arange(TERMS)))
    return np.asarray((cosines @ c @ cosines.T)[..., None], np.float32)
