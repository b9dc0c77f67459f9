"""Teach the autoencoder to give a frame back from any number of its first coordinates, and keep the
corrections that validation data supports."""

import math
from typing import TypeAlias

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional

from orthosolver.models.autoencoder import Autoencoder, in_batches
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.scoring import relative_l2
from orthosolver.training.latent import Runs
from orthosolver.utils.devices import sent
from orthosolver.utils.shapes import Field, Latent, Rows, Scalar

RANKS_PER_STEP = 4  # of which one is K
ORTHOGONALITY = 4

# By rank: the mean norm of what is missed, its RMS, and the mean relative L2 in physical units.
Misses: TypeAlias = Float[Tensor, "3 K"]

MOST_FRAMES, FEWEST_FRAMES, MOST_VALUES = 2048, 16, 2**21  # to validate on
GAINS = (0.0, 0.5, 1.0)
MARGIN = 0.5  # by which a correction must beat POD on one frame, over the root of their count
CLEAR_GAIN = 0.85  # of POD's error
ROUNDING = 1e-6  # of a frame's usual norm


class Examples:
    """The training frames. Where it can, it holds only their summaries, so that a step costs the
    same on any grid."""

    @torch.no_grad()
    def __init__(self, autoencoder: Autoencoder, runs: Runs, *, are_fixed: bool) -> None:
        """They `are_fixed` unless a symmetry turns them, or each run has its own mask."""
        self._K, self._runs, self._summaries = autoencoder.K, runs, None
        if are_fixed and autoencoder.refiner is None:
            self._summaries = torch.cat([autoencoder.summaries(e.frames) for e in runs.chunks()])

    def batch(self, size: int, rng: np.random.Generator) -> tuple[Tensor, Int[Tensor, " rank"]]:
        """The ranks are even in their logarithms."""
        K, others = self._K, RANKS_PER_STEP - 1
        shares = (np.arange(others) + rng.random(others)) / others
        drawn = np.unique([*((K + 1) ** shares).astype(int).clip(1, K), K])
        places = rng.integers(len(self._runs), size=size)
        if self._summaries is None:
            given = self._runs.at(places, rng).frames
        else:
            given = self._summaries[sent(places, self._summaries.device)]
        return given, sent(drawn, given.device)


def autoencoder_loss(
    autoencoder: Autoencoder, given: Field | Rows, drawn: Int[Tensor, " rank"]
) -> dict[str, Scalar]:
    """Nested dropout (Rippel and others, 2014), on frames or on their summaries. In logarithms, so
    that every rank counts alike."""
    ranks = drawn.repeat_interleave(len(given))
    if given.ndim == 2:
        latent, rows, mean = autoencoder.latent_of(given), given, torch.zeros_like(given)
        linear, correction = autoencoder.coefficients(latent.repeat(len(drawn), 1), ranks)
        rebuilt = functional.pad(linear + correction, (0, 1))
    else:
        latent, rows = autoencoder.encode(given), autoencoder.rows(given)
        linear, correction = autoencoder.parts(latent.repeat(len(drawn), 1), ranks)
        mean, rebuilt = autoencoder.pod.mean.expand_as(rows), linear + correction
    misses = (torch.cat([mean, rebuilt]).view(-1, *rows.shape) - rows).masked_fill(rows.isnan(), 0)
    return {
        "reconstruction": _typical(misses[1:], autoencoder),
        "orthogonality": _overlap(misses.diff(dim=0).flatten(1)),
    } | (
        {"completion": _completion_error(autoencoder, latent)}
        if autoencoder.completer and autoencoder.K > 1
        else {}
    )


def total_of(terms: dict[str, Scalar]) -> Scalar:
    total = terms["reconstruction"].log() + ORTHOGONALITY * terms["orthogonality"]
    return total + terms["completion"].log() if "completion" in terms else total


def _completion_error(autoencoder: Autoencoder, latent: Latent) -> Scalar:
    """At every rank below K, since no frame has to be decoded for it."""
    ranks = torch.arange(1, autoencoder.K, device=latent.device).repeat_interleave(len(latent))
    whole = autoencoder.completed(latent.repeat(autoencoder.K - 1, 1), ranks).view(
        -1, *latent.shape
    )
    return _typical(whole - latent.detach(), autoencoder)


def _typical(misses: Float[Tensor, "rank batch value"], autoencoder: Autoencoder) -> Scalar:
    """The geometric mean over the ranks of the mean norm."""
    errors: Tensor = misses.norm(dim=2).mean(dim=1) / autoencoder.pod.total.clamp_min(ROUNDING)
    return (errors + ROUNDING).log().mean().exp()


def _overlap(parts: Float[Tensor, "part value"]) -> Scalar:
    """The sum of the squared cosines between sums of neighbouring modes."""
    unit = functional.normalize(parts, dim=1)
    return (unit @ unit.T).triu(1).square().sum()


class Validator:
    """Called at each validation. It sets the autoencoder's gains, and returns its score."""

    def __init__(self, model: Surrogate, autoencoder: Autoencoder, validation: Runs) -> None:
        self._model, self._autoencoder, self._validation = model, autoencoder, validation
        fitting = max(FEWEST_FRAMES, MOST_VALUES // len(autoencoder.pod.mean))
        self._count = min(len(validation), MOST_FRAMES, fitting)
        self._margin = MARGIN / math.sqrt(self._count)
        self.of_pod = self._misses(as_pod=True)[0]
        self.of_ours = self.of_pod

    def __call__(self) -> float:
        """The geometric mean over the ranks of the error, or infinity if POD wins at any."""
        autoencoder, by_gain = self._autoencoder, self._misses()
        helps = (by_gain < (1 - self._margin) * self.of_pod).all(dim=1)
        is_pod = autoencoder.learned.cumsum(0) == 0
        helps[0] = is_pod
        best = by_gain[:, 0].where(helps, torch.inf).argmin(dim=0)
        autoencoder.gains.copy_(autoencoder.gains.new_tensor(GAINS)[best])
        self.of_ours = by_gain.gather(0, best.expand(1, *self.of_pod.shape))[0]
        if not helps.any(dim=0).all():
            return math.inf
        share = self.of_ours[0] / autoencoder.pod.total.clamp_min(ROUNDING)
        return (share + ROUNDING).log().mean().exp().item()

    def free_the_encoder(self) -> None:
        """From the rank on which the autoencoder is far enough ahead to leave POD's coefficients.
        That undoes folds, where two frames have the same first coefficients."""
        is_ahead = (self.of_ours < CLEAR_GAIN * self.of_pod).all(dim=0)
        if (encoder := self._autoencoder.encoder) is not None:
            self._autoencoder.learned.copy_(is_ahead.flip(0).cumprod(0).flip(0))
            encoder.last.weight.data.zero_()
            encoder.last.bias.data.zero_()

    @torch.no_grad()
    def _misses(self, *, as_pod: bool = False) -> Float[Tensor, "gain 3 K"]:
        autoencoder, model, found = self._autoencoder, self._model, []
        for frames in in_batches(self._validation.spread_over(self._count)):
            latent, by_rank = autoencoder.encode(frames, as_pod=as_pod), []
            rows, truth = autoencoder.rows(frames), model.to_physical(frames)
            for rank in range(1, autoencoder.K + 1):
                if as_pod:
                    tried = [autoencoder.pod.mean + latent[:, :rank] @ autoencoder.pod.modes[:rank]]
                else:
                    ranks = torch.full((len(latent),), rank, device=latent.device)
                    linear, correction = autoencoder.parts(latent, ranks)
                    tried = [linear.add(correction, alpha=gain) for gain in GAINS]
                for ours in tried:
                    norm = (ours - rows).masked_fill(rows.isnan(), 0).norm(dim=1)
                    rebuilt = model.to_physical(autoencoder.frames(ours))
                    relative = relative_l2(rebuilt, truth, model).to(norm)
                    by_rank.append(torch.stack([norm, norm**2, relative.nan_to_num(0, 0)]))
            found.append(torch.stack(by_rank))
        means = torch.cat(found, dim=2).mean(dim=2).view(autoencoder.K, -1, 3).permute(1, 2, 0)
        means[:, 1].sqrt_()
        return means
