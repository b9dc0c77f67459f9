"""What `Forecaster` does in the compact form. Frames are in physical units."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.compact.ranks import by_rank
from orthosolver.compact.shapes import CodeFrames
from orthosolver.forecast.arguments import Inputs, as_tensor, checked_inputs
from orthosolver.forecast.guard import guard_frames, require_as_trained
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.shapes import Field, Frames

if TYPE_CHECKING:
    from orthosolver.forecast.forecaster import Forecaster

VALUES_AT_ONCE = 2**20


def frames_after(
    model: "Forecaster", recent: Frames, inputs: Sequence[Tensor], every: int
) -> Iterator[Field]:
    network, masked = model.compact, recent[:, -1].isnan()
    recent = model.completed(recent, inputs)
    for codes in network.codes_after(
        _codes(model, recent), inputs, model.blueprint.confined, every
    ):
        frame = model.to_physical(network.codec.decode(codes[:, : network.mode_count]))
        yield frame.masked_fill(masked, torch.nan) if model.blueprint.data.mask else frame


def encode(model: "Forecaster", frames: Frames) -> CodeFrames:
    codec, data = model.compact.codec, model.blueprint.data
    frames = guard_frames(frames, data, model.maps.mask, model.positive)
    return _codes(model, model.normalize(frames)) * codec.unit


def decode(
    model: "Forecaster", coefficients: Tensor | np.ndarray
) -> Float[Tensor, "*batch_and_space channel"]:
    codec, codes = model.compact.codec, _accepted(model, coefficients, least=0)
    rows = codes.reshape(codes.shape[:-1].numel(), codes.shape[-1])
    size = max(1, VALUES_AT_ONCE // len(codec.pod.mean))
    frames = _masked(model, model.to_physical(torch.cat([*map(codec.decode, rows.split(size))])))
    return frames.view(*codes.shape[:-1], *frames.shape[1:])


def evolve(
    model: "Forecaster", coefficients: Tensor | np.ndarray, steps: int, inputs: Inputs
) -> CodeFrames:
    network, data = model.compact, model.blueprint.data
    codes, frames = _accepted(model, coefficients, least=network.codec.K), network.solver.frames
    if codes.ndim != 3 or codes.shape[1] < frames or not len(codes):
        raise OrthoSolverError(
            f"coefficients has shape {tuple(codes.shape)}; this model takes (batch, time of at "
            f"least {frames}, {network.codec.K})"
        )
    like = codes.new_zeros(()).expand(len(codes), 1, *data.grid, 1)
    checked = checked_inputs(inputs, data, like, steps)
    for each, values in zip(data.inputs, checked, strict=True):
        if values.isinf().any() or (values.isnan().any() and (each.is_parameter or not data.mask)):
            raise OrthoSolverError(f"inputs has NaN or infinite values in {each.name}")
    require_as_trained(checked, data)
    later = network.codes_after(codes[:, -frames:], checked, model.blueprint.confined)
    return torch.stack([*islice(later, steps)], dim=1) * network.codec.unit


def decompose(model: "Forecaster", recent: Frames, inputs: Sequence[Tensor]) -> dict[str, Tensor]:
    """The fields of `Decomposed`."""
    network, codes = model.compact, _codes(model, model.completed(recent, inputs))
    latest, masked = codes[:, -1], recent[:, -1:].isnan()
    now, following = (
        model.to_physical(by_rank(network.codec, each)).masked_fill(masked, torch.nan)
        for each in (latest, next(network.codes_after(codes, inputs, model.blueprint.confined)))
    )
    return {
        "bases": now.diff(dim=1),
        "coefficients": latest * network.codec.unit,
        "contributions": following.diff(dim=1),
        "base": following[:, 0],
    }


def _codes(model: "Forecaster", normalized: Frames) -> CodeFrames:
    codes = model.compact.codec.encode(normalized.flatten(0, 1))
    return torch.unflatten(codes, 0, (-1, normalized.shape[1]))


def _masked(model: "Forecaster", frames: Field) -> Field:
    if model.maps.mask is None:
        return frames
    return frames.masked_fill(torch.tensor(model.maps.mask, device=frames.device), torch.nan)


def _accepted(model: "Forecaster", coefficients: Tensor | np.ndarray, least: int) -> Tensor:
    """In the codec's own units."""
    codec, values = model.compact.codec, as_tensor(coefficients)
    if not values.ndim or not least <= values.shape[-1] <= codec.K:
        raise OrthoSolverError(
            f"coefficients has shape {tuple(values.shape)}; its last axis must hold "
            f"{'all' if least else 'the first of the'} {codec.K} numbers of a frame"
        )
    if not values.isfinite().all():
        raise OrthoSolverError("coefficients has NaN or infinite values")
    return values.to(codec.unit) / codec.unit
