"""The compact form's training data: the frames of a split, and their latent coordinates."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import torch
from jaxtyping import Int
from torch import Tensor

from orthosolver.config import schema
from orthosolver.data.prepared import StoredSplit
from orthosolver.models.latent import LatentModel, followed_by
from orthosolver.surrogate.base import Surrogate
from orthosolver.training.batches import Batches
from orthosolver.training.config import first_target
from orthosolver.training.stencils import allowed_amplification, amplification, of_frames
from orthosolver.utils.devices import sent
from orthosolver.utils.errors import SettingError
from orthosolver.utils.shapes import Field, LatentFrames, Scalar

VALUES_PER_CHUNK = 2**20

MOST_COPIES, VALUES_TO_ENCODE = 64, 2**28  # under the training's symmetries
ROWS_TO_FIT_ON = 2**15
RIDGES = (math.inf, 1e-2, 1e-3, 1e-5, 1e-8)  # the first is persistence
LEAPS_UNROLLED = 4
SMALLEST = 1e-5  # of the first number's spread


@dataclass(frozen=True)
class Chunk:
    frames: Field  # normalized, with those of a run one after another
    inputs: Field  # in physical units
    later: torch.Tensor  # for each frame, how many follow it in its run


class Runs:
    """From the first frame that any network reads in training."""

    def __init__(
        self, split: StoredSplit, model: Surrogate, training: schema.Train, seed: int
    ) -> None:
        data = model.config.data
        self._batches, self._seed = Batches(split, model, training, seed), seed
        self._model, lengths = model, np.asarray(split.end_to_end().lengths)
        skipped = first_target(training, model.config) - model.config.encoding.frames_read
        counts = (lengths - skipped).clip(0)
        self._run = np.repeat(np.arange(len(lengths)), counts)
        self._later = counts.cumsum()[self._run] - 1 - np.arange(len(self._run))
        self._frame = lengths.cumsum()[self._run] - 1 - self._later
        self._size = max(1, VALUES_PER_CHUNK // (math.prod(data.grid) * len(data.channels)))

    def __len__(self) -> int:
        return len(self._run)

    def chunks(self, copy: int = 0) -> Iterator[Chunk]:
        """Each copy but the first is turned by one of the training's symmetries."""
        for first in range(0, len(self), self._size):
            rng = np.random.default_rng([self._seed, copy, 3]) if copy else None
            yield self.at(np.arange(first, min(first + self._size, len(self))), rng)

    def spread_over(self, count: int) -> Iterator[Field]:
        """At most so many frames, in a random order that is always the same."""
        chosen = np.random.default_rng(0).permutation(len(self))[:count]
        for first in range(0, len(chosen), self._size):
            yield self.at(chosen[first : first + self._size]).frames

    def ends(self, runs: int, frames: int) -> Iterator[Iterator[Field]]:
        """The last frames of some of the longer runs, equally many of each and so many in all."""
        lasts = np.flatnonzero(self._later == 0)
        lengths = np.diff(lasts, prepend=-1)
        longer = np.flatnonzero(lengths >= np.median(lengths))
        chosen = longer[:: math.ceil(len(longer) / runs)]
        count = min(lengths[chosen].min(), frames // len(chosen))
        for last in lasts[chosen]:
            places = np.arange(last + 1 - count, last + 1)
            yield (self.at(e).frames for e in np.array_split(places, math.ceil(count / self._size)))

    def at(self, places: np.ndarray, rng: np.random.Generator | None = None) -> Chunk:
        physical, inputs = self._batches.frames_at(self._run[places], self._frame[places], rng)
        later = sent(self._later[places], physical.device)
        return Chunk(self._model.normalize(physical), inputs, later)


class LatentDataset:
    """Every run end to end, so that a frame's place says how many follow it."""

    @torch.no_grad()
    def __init__(self, network: LatentModel, runs: Runs, *, is_turned: bool, seed: int) -> None:
        self._solver, autoencoder, reader = network.solver, network.autoencoder, network.reader
        copies = min(MOST_COPIES, 1 + VALUES_TO_ENCODE // (len(runs) * len(autoencoder.pod.mean)))
        chunks = (each for copy in range(copies if is_turned else 1) for each in runs.chunks(copy))
        parts = [
            (autoencoder.encode(p.frames), reader(reader.unstacked(p.inputs), p.frames), p.later)
            for p in chunks
        ]
        self._latent, self._inputs, self._later = map(torch.cat, zip(*parts, strict=True))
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
        solver, spread = self._solver, self._latent.square().mean(dim=0).sqrt()
        least = (SMALLEST * spread.max()).clamp_min(SMALLEST**2)
        solver.spread.copy_(spread.maximum(least))
        for ahead in range(solver.leap, 0, -1):
            lengths = np.full(ROWS_TO_FIT_ON // solver.leap + 256, ahead)
            places, lengths_on_device = self._draw(lengths, self._rng)
            changes = self._latent[places + ahead] - self._latent[places]
            solver.change[ahead - 1] = changes.square().mean(dim=0).sqrt().maximum(least)
        solver.unit.copy_(solver.change)
        if solver.leap > 1:
            return validate()
        read = solver.read(self._recent(places), self._inputs[places + 1], lengths_on_device)
        allowed = allowed_amplification(
            *(self._latent[places + n].double().square().sum() for n in (0, 1))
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

    def batch(
        self, size: int, noise: float, rng: np.random.Generator
    ) -> tuple[Int[Tensor, " batch"], Int[Tensor, " batch"], LatentFrames]:
        """The last frames read, the lengths of their leaps, and the noise on what is read."""
        solver = self._solver
        # Half are whole leaps, since a rollout builds on those alone.
        lengths = rng.integers(1, 2 * solver.leap + 1, size).clip(max=solver.leap)
        places, ahead = self._draw(lengths, rng)
        shake = rng.standard_normal((size, solver.frames, self._latent.shape[1]))
        return places, ahead, noise * solver.unit[0] * sent(shake, places.device).to(self._latent)

    def loss(
        self, places: Int[Tensor, " batch"], ahead: Int[Tensor, " batch"], noise: LatentFrames
    ) -> Scalar:
        """Over a few leaps in a row, as far as each run goes."""
        solver, left = self._solver, self._later[places]
        recent, total = self._recent(places) + noise, noise.new_zeros(())
        for leaps in range(1, 1 + min(LEAPS_UNROLLED, (len(self._allowing) - 1) // solver.leap)):
            target, is_inside = places + (leaps * ahead).minimum(left), leaps * ahead <= left
            latent = solver(recent, self._inputs[target], ahead)
            miss = (latent - self._latent[target]).norm(dim=1)
            total = total + miss.where(is_inside, 0).mean() / leaps
            recent = followed_by(recent, latent.where(is_inside[:, None], self._latent[target]))
        return total / solver.spread.square().sum().sqrt()

    def _draw(
        self, lengths: Int[np.ndarray, " batch"], rng: np.random.Generator
    ) -> tuple[Int[Tensor, " batch"], Int[Tensor, " batch"]]:
        """The last frame read, for leaps of these lengths, and the lengths."""
        places = self._starts[rng.integers(self._allowing[lengths])]
        device = self._latent.device
        return sent(places, device), sent(lengths, device)

    def _recent(self, places: Int[Tensor, " batch"]) -> LatentFrames:
        back = torch.arange(1 - self._solver.frames, 1, device=places.device)
        return self._latent[places[:, None] + back]
