"""Rollouts over a stored split, and their errors in the paper's relative L2."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.prepared import StoredSplit
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.history import filtered, truth_in
from orthosolver.surrogate.inputs import name_inputs
from orthosolver.utils.shapes import Field, Frames, PerSample

PATCHES_PER_BATCH = {"cpu": 2**12, "cuda": 2**17}  # on a CPU, few enough to stay in the cache
VALUES_PER_BATCH = 2**25  # so that long rollouts of a small grid go a few at a time

WANTED_FRAMES, FEWEST_RUNS, MOST_WINDOWS = 50, 8, 512

RESOLUTION = 0.2  # of an error; what is left of it without the noise is not known any finer


class Cases(NamedTuple):
    """A batch of trajectories to predict, in physical units."""

    history: Frames
    truth: Frames
    inputs: dict[str, Tensor]


def without_masked(predicted: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """Both, with 0 where the truth is masked. A NaN anywhere else stays, and so is seen."""
    masked = truth.isnan()
    return predicted.masked_fill(masked, 0), truth.masked_fill(masked, 0)


def relative_l2(
    predicted: Frames | Field, truth: Frames | Field, model: Surrogate | None = None
) -> PerSample:
    """Eq. 20 for each sample, over all of its frames, points and channels together. If the `model`
    has a mesh, each point counts by its size."""
    if model is not None:
        predicted, truth = model.as_scored(predicted), model.as_scored(truth)
    predicted, truth = without_masked(predicted, truth)
    miss, size = (torch.linalg.vector_norm(x.flatten(1), dim=1) for x in (predicted - truth, truth))
    ratio: PerSample = miss / size
    return ratio


def rollout_batch_size(model: Surrogate, steps: int | None = None) -> int:
    data = model.config.data
    frames = data.frames_in + (steps or data.frames_out)
    values = frames * math.prod(data.grid) * len(data.channels)
    return max(
        1,
        min(
            PATCHES_PER_BATCH[model.device.type] // model.patches_per_step,
            VALUES_PER_BATCH // values,
        ),
    )


def stored_cases(model: Surrogate, split: StoredSplit, where: slice | np.ndarray) -> Cases:
    data, device = model.config.data, model.device
    mean, std = model.scaling.mean.new_tensor([data.statistics.mean, data.statistics.std])
    frames = torch.tensor(split[where], device=device) * std + mean

    def beside(stored: StoredSplit | None, first_frame: int = 0) -> Tensor | None:
        return (
            None if stored is None else torch.tensor(stored[where][:, first_frame:], device=device)
        )

    later = (beside(each, data.frames_in) for each in (split.forcing, split.dates))
    inputs = name_inputs(data, beside(split.inputs), *later)
    if split.is_recorded:
        return cases_in(model, frames, inputs)
    return Cases(frames[:, : data.frames_in], frames[:, data.frames_in :], inputs)


def cases_in(model: Surrogate, windows: Frames, inputs: dict[str, Tensor]) -> Cases:
    """Of frames as they were recorded."""
    given = model.config.data.frames_in
    return Cases(
        filtered(model, windows[:, :given], inputs), truth_in(model, windows, given), inputs
    )


def cases_of(model: Surrogate, split: StoredSplit, at_most: int | None = None) -> Iterator[Cases]:
    size, count = rollout_batch_size(model), min(len(split), at_most or len(split))
    for first in range(0, count, size):
        yield stored_cases(model, split, slice(first, min(first + size, count)))


@torch.no_grad()
def rollout_error(model: Surrogate, split: StoredSplit, at_most: int | None = None) -> float:
    """The mean relative L2 of free rollouts. It is not finite if any of them is not."""
    errors = [
        relative_l2(model.rollout(history, truth.shape[1], inputs), truth, model)
        for history, truth, inputs in cases_of(model, split, at_most)
    ]
    return torch.cat(errors).double().mean().item()


@dataclass(frozen=True)
class LongCases:
    split: StoredSplit
    starts: Int[np.ndarray, " run"]
    windows: int  # in a row from each start

    @classmethod
    def of(cls, split: StoredSplit, data: Metadata, most_runs: int) -> "LongCases":
        total = min(len(split), MOST_WINDOWS)
        following = np.ones(total, int)
        for i in reversed(range(total - 1)):
            if np.array_equal(split[i, -1], split[i + 1, data.frames_in - 1], equal_nan=True):
                following[i] += following[i + 1]
        enough = np.sort(following)[-min(FEWEST_RUNS, math.ceil(total / 2))]
        windows = min(int(enough), math.ceil(WANTED_FRAMES / data.frames_out))
        starts = np.flatnonzero(following >= windows)
        return cls(split, starts[:: math.ceil(len(starts) / most_runs)], windows)

    def cases(self, model: Surrogate) -> Iterator[Cases]:
        data = model.config.data
        size = rollout_batch_size(model, self.windows * data.frames_out)
        constant = {each.name for each in data.constant_inputs}
        for first in range(0, len(self.starts), size):
            starts = self.starts[first : first + size]
            parts = [stored_cases(model, self.split, starts + n) for n in range(self.windows)]
            inputs = {
                name: own if name in constant else torch.cat([p.inputs[name] for p in parts], dim=1)
                for name, own in parts[0].inputs.items()
            }
            yield Cases(parts[0].history, torch.cat([each.truth for each in parts], dim=1), inputs)


@dataclass(frozen=True)
class Misses:
    """Sums of squares, as shares of that of each run's truth."""

    squares: Float[Tensor, "run frame"]
    noise: Float[Tensor, "run frame"]  # what the noise in the truth accounts for

    @classmethod
    @torch.no_grad()
    def of(cls, model: Surrogate, cases: Iterable[Cases], noise: Sequence[float]) -> "Misses":
        parts = []
        for history, truth, inputs in cases:
            predicted = model.rollout(history, truth.shape[1], inputs).double()
            variances = model.as_scored(predicted.new_tensor(noise) * ~truth.isnan()).square()
            predicted, truth = map(model.as_scored, without_masked(predicted, truth.double()))
            squares = torch.stack([(predicted - truth).square(), variances]).flatten(3).sum(dim=3)
            parts.append(squares / truth.square().flatten(1).sum(dim=1, keepdim=True))
        return cls(*torch.cat(parts, dim=1).cpu())

    @property
    def error(self) -> float:
        """The mean relative L2, which is infinite if a rollout did not stay finite."""
        return _mean_norm(self.squares)

    def on_signal(self, frames: slice = slice(None)) -> float:
        """The error over these frames without the noise, which no forecast can get below."""
        error, noise = (_mean_norm(each[:, frames]) for each in (self.squares, self.noise))
        return math.sqrt(max(error * error - noise * noise, RESOLUTION**2 * error * error))


def _mean_norm(squares: Float[Tensor, "run frame"]) -> float:
    return squares.sum(dim=1).sqrt().mean().nan_to_num(math.inf, math.inf).item()
