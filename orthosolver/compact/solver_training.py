"""Teach the solver on the codes of the training runs, which by now are fixed."""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor

from orthosolver.compact.network import Compact
from orthosolver.compact.runs import Runs
from orthosolver.compact.shapes import CodeFrames
from orthosolver.compact.solver import followed_by
from orthosolver.support.errors import SettingError
from orthosolver.support.shapes import Scalar
from orthosolver.training.amplification import allowed_amplification, amplification, of_frames

MOST_COPIES, VALUES_TO_ENCODE = 64, 2**28  # under the recipe's symmetries
ROWS_TO_FIT_ON = 2**15
RIDGES = (math.inf, 1e-2, 1e-3, 1e-5, 1e-8)  # the first is persistence
LEAPS_UNROLLED = 4
SMALLEST = 1e-5  # of the first number's spread


class Lessons:
    """Every run end to end, so that a frame's place says how many follow it."""

    @torch.no_grad()
    def __init__(self, network: Compact, runs: Runs, *, is_turned: bool, seed: int) -> None:
        self._solver, codec, reader = network.solver, network.codec, network.reader
        copies = min(MOST_COPIES, 1 + VALUES_TO_ENCODE // (len(runs) * len(codec.pod.mean)))
        pieces = (each for copy in range(copies if is_turned else 1) for each in runs.pieces(copy))
        parts = [
            (codec.encode(p.frames), reader(reader.unstacked(p.inputs), p.frames), p.later)
            for p in pieces
        ]
        self._codes, self._inputs, self._later = map(torch.cat, zip(*parts, strict=True))
        # Sorted by the frames that follow them, so that those which allow a leap come first.
        later = self._later.cpu().numpy() - (self._solver.frames - 1)
        self._starts = np.argsort(-later, kind="stable") + self._solver.frames - 1
        self._allowing = np.bincount(later.clip(0))[::-1].cumsum()[::-1]
        if self._solver.leap >= len(self._allowing):
            longest = len(self._allowing) - 1
            raise SettingError("leap", f"is past the {longest} steps of the longest training run")
        self._rng = np.random.default_rng([seed, 4])

    @torch.no_grad()
    def start_from_the_best_linear_step(
        self, validate: Callable[[], float], shares: Sequence[float] = (1,)
    ) -> float:
        """Of the stable ones that are fitted to these last `shares` of the runs. Also sets the
        solver's scales. Returns that step's error."""
        solver, spread = self._solver, self._codes.square().mean(dim=0).sqrt()
        least = (SMALLEST * spread.max()).clamp_min(SMALLEST**2)
        solver.spread.copy_(spread.maximum(least))
        for ahead in range(solver.leap, 0, -1):
            lengths = np.full(ROWS_TO_FIT_ON // solver.leap + 256, ahead)
            places, lengths_on_device = self._draw(lengths, self._rng)
            changes = self._codes[places + ahead] - self._codes[places]
            solver.change[ahead - 1] = changes.square().mean(dim=0).sqrt().maximum(least)
        solver.unit.copy_(solver.change)
        if solver.leap > 1:
            return validate()
        read = solver.read(self._recent(places), self._inputs[places + 1], lengths_on_device)
        allowed = allowed_amplification(
            *(self._codes[places + n].double().square().sum() for n in (0, 1))
        )
        later = self._later[places].double()

        def error_at(share_and_ridge: tuple[float, float]) -> float:
            share, ridge = share_and_ridge
            kept = later <= later.quantile(share)
            rows, wanted = read[kept].double(), changes[kept].double()
            damped = rows.T @ rows + min(ridge, 1) * len(rows) * torch.eye(rows.shape[1]).to(rows)
            solver.linear.copy_(torch.linalg.solve(damped, rows.T @ wanted) * (ridge < math.inf))
            is_stable = amplification(of_frames(solver.step_matrix())) <= allowed
            return error if is_stable and math.isfinite(error := validate()) else math.inf

        error = error_at(min(product(shares, RIDGES), key=error_at))
        solver.unit[0] = (changes - read @ solver.linear).square().mean(dim=0).sqrt()
        return error

    def loss(self, size: int, noise: float, rng: np.random.Generator) -> Scalar:
        """Over a few leaps in a row, as far as each run goes."""
        solver = self._solver
        # Half are whole leaps, since a rollout builds on those alone.
        lengths = rng.integers(1, 2 * solver.leap + 1, size).clip(max=solver.leap)
        places, ahead = self._draw(lengths, rng)
        recent, left = self._recent(places), self._later[places]
        shake = torch.from_numpy(rng.standard_normal(recent.shape)).to(recent)
        recent, total = recent + noise * solver.unit[0] * shake, recent.new_zeros(())
        for leaps in range(1, 1 + min(LEAPS_UNROLLED, (len(self._allowing) - 1) // solver.leap)):
            target, is_inside = places + (leaps * ahead).minimum(left), leaps * ahead <= left
            codes = solver(recent, self._inputs[target], ahead)
            miss = (codes - self._codes[target]).norm(dim=1)
            total = total + miss.where(is_inside, 0).mean() / leaps
            recent = followed_by(recent, codes.where(is_inside[:, None], self._codes[target]))
        return total / solver.spread.square().sum().sqrt()

    def _draw(
        self, lengths: Int[np.ndarray, " batch"], rng: np.random.Generator
    ) -> tuple[Int[Tensor, " batch"], Int[Tensor, " batch"]]:
        """The last frame read, for leaps of these lengths, and the lengths."""
        places = self._starts[rng.integers(self._allowing[lengths])]
        device = self._codes.device
        return torch.from_numpy(places).to(device), torch.from_numpy(lengths).to(device)

    def _recent(self, places: Int[Tensor, " batch"]) -> CodeFrames:
        back = torch.arange(1 - self._solver.frames, 1, device=places.device)
        return self._codes[places[:, None] + back]
