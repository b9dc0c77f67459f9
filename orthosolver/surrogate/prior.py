"""What a model knows before any reading: how its states vary, and how far its step errs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.ensemble import EnsembleSurrogate
from orthosolver.utils.errors import OrthoSolverError

STORED_AS = "prior."  # starts the names of its tensors in a model's file


@dataclass(frozen=True)
class Prior:
    """All is as a `State` has its values. In a field form the states are random mixtures with the
    mean and the covariance of the training frames, so that a model's file has none of those."""

    states: Float[Tensor, "sample frame *values"]
    errors: Float[Tensor, "sample *values"]  # of one step, on validation data
    missed: Float[Tensor, " channel"]  # by a state, of a normalized value of a validation frame
    # Over which a frame's anomalies stay correlated, in points, or in a mesh's coordinates. It is
    # infinite if a few modes hold them.
    length: Float[Tensor, ""]

    def tensors(self) -> dict[str, Tensor]:
        return {STORED_AS + name: each.cpu().contiguous() for name, each in vars(self).items()}

    @classmethod
    def among(cls, tensors: Mapping[str, Tensor], model: Surrogate) -> "Prior | None":
        own = {n.removeprefix(STORED_AS): e for n, e in tensors.items() if n.startswith(STORED_AS)}
        prior = cls(**own) if own else None
        shapes = (model.values_shape, model.values_shape, model.scaling.std.shape, ())
        if prior and shapes != (
            prior.states.shape[2:],
            prior.errors.shape[1:],
            prior.missed.shape,
            prior.length.shape,
        ):
            raise ValueError("its prior is not for this model")
        return prior

    def to(self, like: Tensor) -> "Prior":
        return Prior(self.states.to(like), self.errors.to(like), self.missed.to(like), self.length)


def prior_of(model: Surrogate) -> Prior:
    if isinstance(model, EnsembleSurrogate):
        raise OrthoSolverError("an ensemble takes no readings; give them to one of its members")
    if model.prior is None:
        raise OrthoSolverError(
            "this model does not know how its states vary, or how far it errs; first give it some "
            "runs with orthosolver.calibrate, or with --calibrate"
        )
    return model.prior.to(model.scaling.std)


def mixtures(rows: Tensor, count: int, generator: torch.Generator) -> Tensor:
    """So many samples about 0, whose covariance is the mean square of `rows`."""
    weights = torch.randn(count, len(rows), generator=generator)
    if count > 1:  # which then add nothing to a mean
        weights = (weights - weights.mean(dim=0)) * math.sqrt(count / (count - 1))
    return combined(weights / math.sqrt(len(rows)), rows)


def combined(weights: Float[Tensor, "sum row"], rows: Tensor) -> Tensor:
    """A masked value counts as 0."""
    sums = weights.to(rows) @ rows.nan_to_num().flatten(1)
    return sums.view(len(weights), *rows.shape[1:])
