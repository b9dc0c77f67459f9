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
from orthosolver.utils.shapes import Field, Latent, Scalar

RANKS_PER_STEP = 4  # of which one is K
ORTHOGONALITY = 4

# By rank: the mean norm of what is missed, its RMS, and the mean relative L2 in physical units.
Misses: TypeAlias = Float[Tensor, "3 K"]

MOST_FRAMES = 2048
GAINS = (0.0, 0.5, 1.0)
MARGIN = 0.5  # by which a correction must beat POD on one frame, over the root of their count
CLEAR_GAIN = 0.85  # of POD's error
ROUNDING = 1e-6  # of a frame's usual norm


def frames_and_ranks(
    autoencoder: Autoencoder, runs: Runs, size: int, rng: np.random.Generator
) -> tuple[Field, Int[Tensor, " rank"]]:
    """A batch. The ranks are even in their logarithms."""
    shares = (np.arange(RANKS_PER_STEP - 1) + rng.random(RANKS_PER_STEP - 1)) / (RANKS_PER_STEP - 1)
    drawn = np.unique(
        [*((autoencoder.K + 1) ** shares).astype(int).clip(1, autoencoder.K), autoencoder.K]
    )
    frames = runs.at(rng.integers(len(runs), size=size), rng).frames
    return frames, sent(drawn, frames.device)


def autoencoder_loss(
    autoencoder: Autoencoder, frames: Field, drawn: Int[Tensor, " rank"]
) -> dict[str, Scalar]:
    """Nested dropout (Rippel and others, 2014). In logarithms, so that every rank counts alike."""
    ranks = drawn.repeat_interleave(len(frames))
    latent = autoencoder.encode(frames)
    linear, correction = autoencoder.parts(latent.repeat(len(drawn), 1), ranks)
    rows = autoencoder.rows(frames)
    rebuilt = torch.cat([autoencoder.pod.mean.expand_as(rows), linear + correction]).view(
        -1, *rows.shape
    )
    misses = (rebuilt - rows).masked_fill(rows.isnan(), 0)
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
        self._margin = MARGIN / math.sqrt(min(len(validation), MOST_FRAMES))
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
        autoencoder, physical, found = self._autoencoder, self._model.to_physical, []
        for frames in in_batches(self._validation.spread_over(MOST_FRAMES)):
            latent, rows, by_rank = (
                autoencoder.encode(frames, as_pod=as_pod),
                autoencoder.rows(frames),
                [],
            )
            for rank in range(1, autoencoder.K + 1):
                ranks = torch.full((len(latent),), rank, device=latent.device)
                linear, correction = autoencoder.parts(latent, ranks, as_pod=as_pod)
                for gain in GAINS[: 1 if as_pod else None]:
                    ours = linear + gain * correction
                    norm = (ours - rows).masked_fill(rows.isnan(), 0).norm(dim=1)
                    rebuilt = physical(ours.view_as(frames) / autoencoder.weights)
                    relative = relative_l2(rebuilt, physical(frames)).to(norm)
                    by_rank.append(torch.stack([norm, norm**2, relative.nan_to_num(0, 0)]))
            found.append(torch.stack(by_rank))
        means = torch.cat(found, dim=2).mean(dim=2).view(autoencoder.K, -1, 3).permute(1, 2, 0)
        means[:, 1].sqrt_()
        return means
