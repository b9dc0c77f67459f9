"""The ranges of the states and inputs that a model has seen, and how far a run lies outside."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

import torch
from jaxtyping import Float
from torch import Tensor

from orthosolver.data.metadata.dataset import Metadata
from orthosolver.surrogate.base import Surrogate
from orthosolver.transforms.scaling import scaled_input
from orthosolver.utils.shapes import Frames

# The least and the most of each trait of each normalized channel, and then of each scaled input.
Extent: TypeAlias = Float[Tensor, "*batch trait 2"]
TRAITS = ("the range", "the mean", "the roughness")
NARROWEST = 1e-3  # of a range, in deviations, so that rounding is no distance


def names_of(data: Metadata) -> list[str]:
    states = [f"{trait} of {name}" for trait in TRAITS for name in data.channels]
    return states + [each.name for each in data.inputs if not each.is_cycle]


def of_states(frames: Frames) -> Extent:
    """For each run. Anything smoother than what was seen is no harder, so roughness starts at 0."""
    frames = frames.detach().movedim(-1, 1)
    steps = (frames.diff(dim=axis).square().flatten(3).nanmean(3) for axis in range(3, frames.ndim))
    rough = torch.stack([*steps]).nansum(dim=0).sqrt()
    traits = (frames.flatten(2), frames.flatten(3).nanmean(3), torch.cat([0 * rough, rough], -1))
    return torch.cat([_ends(each) for each in traits], dim=1)


def of_runs(data: Metadata, frames: Frames, inputs: Sequence[Tensor], steps: int) -> Extent:
    """`inputs` are checked ones, of which `steps` are used."""
    parts = [of_states(frames)]
    for each, values in zip(data.inputs, inputs, strict=True):
        if not each.is_cycle:
            rank = each.changes + len(data.grid) * (not each.is_parameter)
            values = values.detach() if values.ndim > rank else values.detach()[None]
            values = scaled_input(each, values[:, :steps] if each.changes else values)
            parts.append(_ends(values.reshape(len(values), 1, -1)).expand(len(frames), -1, -1))
    return torch.cat(parts, dim=1)


def as_described(model: Surrogate) -> Extent:
    """What any model's file says of its training data, which sets no limit to the roughness."""
    data = model.config.data
    values = (
        model.normalize(model.scaling.mean.new_tensor(data.ranges).T).T.nan_to_num(-torch.inf).cpu()
    )
    rough = values.new_tensor([0, torch.inf]).expand_as(values)
    inputs = [
        scaled_input(e, values.new_tensor([[e.low, e.high]])) for e in data.inputs if not e.is_cycle
    ]
    return torch.cat([values, values, rough, *inputs]).float()


def around(extents: Iterable[Extent]) -> Extent:
    every = torch.cat([each.reshape(-1, *each.shape[-2:]).float().cpu() for each in extents])
    return torch.stack([every[..., 0].amin(dim=0), every[..., 1].amax(dim=0)], dim=-1)


def distances(runs: Extent, seen: Extent, channels: int) -> Float[Tensor, "batch trait"]:
    """In widths of what was seen. Means may all be alike, so theirs is that of the values. `runs`
    may have the states alone."""
    low, high = seen[: runs.shape[1]].to(runs).unbind(-1)
    widths = (high - low).clamp(min=NARROWEST)
    widths = torch.cat([widths[:channels], widths[:channels], widths[2 * channels :]])
    return (
        (torch.maximum(low - runs[..., 0], runs[..., 1] - high) / widths).nan_to_num().clamp(min=0)
    )


def _ends(values: Float[Tensor, "batch trait value"]) -> Extent:
    least, most = (values.masked_fill(values.isnan(), far) for far in (torch.inf, -torch.inf))
    return torch.stack([least.amin(dim=-1), most.amax(dim=-1)], dim=-1)
