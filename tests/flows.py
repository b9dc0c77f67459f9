"""Small simulations on a ring, as (run, time, x, channel)."""

import numpy as np

import orthosolver
from orthosolver.api.keywords import Keywords, prepare_for_fit


def prepared_from(values, folder):
    keywords = Keywords.of({"axes": "sample,time,x,channel", "noise": 0}, orthosolver.OrthoSolver)
    prepare_for_fit(values, keywords, folder / "prepared", None)
    return folder / "prepared"


def swells(runs, points=32, top=3, seed=0):
    rng, x = np.random.default_rng(seed), np.arange(points) * 2 * np.pi / points
    u = sum(
        rng.normal(size=(runs, 1)) * np.sin(k * x + rng.uniform(0, 7, (runs, 1)))
        for k in range(1, top + 1)
    )
    return u / np.abs(u).max(axis=1, keepdims=True)


def simulated(u, step, frames):
    kept = [u]
    for _ in range(frames - 1):
        kept.append(step(kept[-1]))
    return np.stack(kept, axis=1)[..., None]


def bend(u):
    return np.roll(u, 1, 1) - 2 * u + np.roll(u, -1, 1)


def slope(u):
    return (np.roll(u, -1, 1) - np.roll(u, 1, 1)) / 2


def burgers(u):
    return u + 0.2 * bend(u) - 0.2 * slope(u * u)


def swinging(runs, frames, push=0.3, seed=0):
    """A linear wave. Without a `push`, it starts at rest."""
    first = swells(runs, seed=seed)
    kept = [first, first + 0.25 * bend(first) + push * swells(runs, seed=seed + 1)]
    for _ in range(frames - 2):
        kept.append(2 * kept[-1] - kept[-2] + 0.5 * bend(kept[-1]))
    return np.stack(kept, axis=1)[..., None]


def channel_pulses(runs=30, frames=20):
    """They drift towards an open end, and none gets there."""
    rng, x = np.random.default_rng(0), np.arange(64)
    start = np.exp(-(((x - rng.uniform(15, 30, (runs, 1))) / 3) ** 2))
    return simulated(start, lambda u: u - np.diff(0.5 * u, prepend=0), frames)


def noisy(values, share):
    return values + share * values.std() * np.random.default_rng(1).normal(size=values.shape)


def error(found, true):
    return float(np.linalg.norm(np.asarray(found) - true) / np.linalg.norm(true))
