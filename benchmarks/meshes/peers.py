"""DMD and operator inference, each with the settings that do best on the validation windows."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
import opinf
import pydmd
from scipy.interpolate import CubicSpline

from benchmarks.meshes.splits import Splits, Windows, error

Method: TypeAlias = Callable[[Windows], np.ndarray]  # gives the frames after those given
Candidates: TypeAlias = Iterable[tuple[dict[str, Any], Method]]

MOST_RANK = 128
DMD_RANKS, INFERENCE_RANKS = (4, 8, 16, 32, 64, 128), (4, 8, 16, 32)
RIDGES = (1e-12, 1e-9, 1e-6, 1e-4, 1e-2, 1.0)  # for each snapshot, of coefficients of size 1


class Peers:
    def __init__(self, splits: Splits) -> None:
        self._splits, self._given = splits, splits.data.frames_in
        self._snapshots = splits.train.frames.reshape(-1, splits.train.frames.shape[-1])
        self._mean, self._modes = _pod(self._snapshots)
        self._scale = float(
            np.sqrt(np.mean(((self._snapshots - self._mean) @ self._modes[0]) ** 2))
        )

    def tuned(self, candidates: Candidates) -> dict[str, Any]:
        def score(method: Method, windows: Windows) -> float:
            with np.errstate(all="ignore"):
                return error(method(windows), windows.frames[:, self._given :])

        splits = self._splits
        with warnings.catch_warnings(action="ignore"):
            tried = ((score(each, splits.validation), own, each) for own, each in candidates)
            validation, settings, method = min(tried, key=lambda each: each[0])
            return {"test": score(method, splits.test), "validation": validation, **settings}

    def dmd(self) -> Candidates:
        """One map that also reads the parameters, or one for each run, interpolated."""
        train = self._splits.train
        for rank in (each for each in DMD_RANKS if each <= len(self._modes)):
            latent = self._encode(train.frames, rank)
            inputs = self._inputs(train)[:, None].repeat(latent.shape[1], axis=1)
            matrix = _dmd_matrix(np.concatenate([latent, inputs], axis=2), -1)[:rank]
            yield {"rank": rank}, self._rollout(rank, _linear_step(matrix, self._inputs))
            for kept in DMD_RANKS if train.parameters.shape[1] == 1 else ():
                affine = np.concatenate([latent, np.ones_like(latent[..., :1])], axis=2)
                each = [_dmd_matrix(run[None], min(kept, rank) + 1)[:rank] for run in affine]
                spline = CubicSpline(train.parameters[:, 0], each)
                yield {"rank": rank, "by_run": kept}, self._rollout(rank, _varying_step(spline))

    def operator_inference(self) -> Candidates:
        """Quadratic and discrete, with the parameters as inputs, and with either decoder."""
        train = self._splits.train
        inputs = self._inputs(train)[:, 1:].repeat(train.frames.shape[1] - 1, axis=0).T
        for rank in (each for each in INFERENCE_RANKS if each <= len(self._modes)):
            latent = self._encode(train.frames, rank)
            before, after = (each.reshape(-1, rank).T for each in (latent[:, :-1], latent[:, 1:]))
            decoders = [(None, self._decode), *self._manifolds(rank)]
            for ridge in RIDGES:
                solver = opinf.lstsq.L2Solver(np.sqrt(ridge * before.shape[1]))
                model = opinf.models.DiscreteModel("cAHBN" if len(inputs) else "cAH", solver=solver)
                # Of the change, so that the ridge draws it to persistence.
                model.fit(before, after - before, inputs if len(inputs) else None)
                step = _inferred_step(model, lambda windows: self._inputs(windows)[:, 1:])
                for manifold, decode in decoders:
                    settings = {"rank": rank, "ridge": ridge, "manifold": manifold}
                    yield settings, self._rollout(rank, step, decode)

    def _rollout(
        self,
        rank: int,
        step: Callable[[np.ndarray, Windows], np.ndarray],
        decode: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Method:
        def method(windows: Windows) -> np.ndarray:
            latent = [self._encode(windows.frames[:, self._given - 1], rank)]
            for _ in range(windows.frames.shape[1] - self._given):
                latent.append(step(latent[-1], windows))
            return (decode or self._decode)(np.stack(latent[1:], axis=1))

        return method

    def _inputs(self, windows: Windows) -> np.ndarray:
        """1, and the parameters with their products."""
        known = self._splits.train.parameters
        scaled = (windows.parameters - known.mean(axis=0)) / known.std(axis=0)
        return np.concatenate([np.ones((len(scaled), 1)), scaled, _products(scaled)], axis=1)

    def _manifolds(self, rank: int) -> Iterator[tuple[float, Callable[[np.ndarray], np.ndarray]]]:
        """Quadratic decoders (Geelen, Wright and Willcox, 2023), which opinf does not have."""
        latent = self._encode(self._snapshots, rank)
        terms = _products(latent)
        gram, moments = terms.T @ terms, terms.T @ (self._snapshots - self._decode(latent))
        for ridge in RIDGES:
            with suppress(np.linalg.LinAlgError):
                bend = np.linalg.solve(gram + ridge * len(terms) * np.eye(len(gram)), moments)
                yield ridge, lambda z, bend=bend: self._decode(z) + _products(z) @ bend  # type: ignore[misc]

    def _encode(self, frames: np.ndarray, rank: int) -> np.ndarray:
        return np.asarray((frames - self._mean) @ self._modes[:rank].T / self._scale)

    def _decode(self, latent: np.ndarray) -> np.ndarray:
        return np.asarray(self._mean + latent * self._scale @ self._modes[: latent.shape[-1]])


def _pod(snapshots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = snapshots.mean(axis=0)
    _, values, modes = np.linalg.svd(snapshots - mean, full_matrices=False)
    return mean, modes[values > 1e-9 * values[0]][:MOST_RANK]


def _products(values: np.ndarray) -> np.ndarray:
    first, second = np.triu_indices(values.shape[-1])
    return np.asarray(values[..., first] * values[..., second])


def _dmd_matrix(runs: np.ndarray, rank: int) -> np.ndarray:
    before, after = (each.reshape(-1, runs.shape[-1]).T for each in (runs[:, :-1], runs[:, 1:]))
    dmd = pydmd.DMD(svd_rank=rank, exact=True).fit(before, after)
    return np.asarray((dmd.modes * dmd.eigs @ np.linalg.pinv(dmd.modes)).real)


def _linear_step(
    matrix: np.ndarray, inputs: Callable[[Windows], np.ndarray]
) -> Callable[[np.ndarray, Windows], np.ndarray]:
    return lambda latent, windows: np.concatenate([latent, inputs(windows)], axis=1) @ matrix.T


def _varying_step(spline: CubicSpline) -> Callable[[np.ndarray, Windows], np.ndarray]:
    def step(latent: np.ndarray, windows: Windows) -> np.ndarray:
        affine = np.concatenate([latent, np.ones_like(latent[:, :1])], axis=1)
        return np.asarray(np.einsum("bij,bj->bi", spline(windows.parameters[:, 0]), affine))

    return step


def _inferred_step(
    model: Any, inputs: Callable[[Windows], np.ndarray]
) -> Callable[[np.ndarray, Windows], np.ndarray]:
    def step(latent: np.ndarray, windows: Windows) -> np.ndarray:
        given = inputs(windows).T
        changes = (each.apply(latent.T, given if len(given) else None) for each in model.operators)
        return np.asarray(latent + np.sum([*changes], axis=0).T)

    return step
