"""What POD and our modes each store for a frame, and how well each gives that frame back."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from orthosolver.analysis.intervals import defined
from orthosolver.analysis.modes import Decomposition, network_of
from orthosolver.data.prepared import StoredSplit
from orthosolver.forecast.activity import space_mean
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import Cases, cases_of, relative_l2
from orthosolver.forecast.weights import count_weights
from orthosolver.layers.linear_fits import Basis
from orthosolver.model.decomposition import Modes
from orthosolver.support.shapes import Field, PerSample

MOST_SNAPSHOTS, MOST_VALUES = 1024, 2**24
MOST_REBUILT = 200  # test trajectories
RANK_FACTORS = (1, 4, 16)  # times K


def fit_pod(model: Forecaster, train: StoredSplit) -> Basis:
    """From random training frames of those that a rollout reads, normalized as they are stored."""
    data = model.blueprint.data
    (trajectories, _, *shape), frames = train.shape, data.frames_out
    count = min(MOST_SNAPSHOTS, max(2, MOST_VALUES // math.prod(shape)), trajectories * frames)
    chosen = np.random.default_rng(0).choice(trajectories * frames, count, replace=False)
    rank = min(RANK_FACTORS[-1] * model.mode_count, count, math.prod(shape))
    pod = Basis(tuple(shape), rank)
    trajectory, step = np.divmod(chosen, frames)
    pod.fit([torch.from_numpy(train[trajectory, data.frames_in - 1 + step])])
    return pod


def by_pod(pod: Basis, model: Forecaster, cases: Iterable[Cases]) -> list[dict[str, Any]]:
    statistics, K = model.blueprint.data.statistics, model.mode_count
    mean, std = torch.tensor([statistics.mean, statistics.std], dtype=model.mean.dtype)
    errors = {min(factor * K, len(pod.modes)): list[PerSample]() for factor in RANK_FACTORS}
    for history, _, _ in cases:
        frame = history[:, -1].cpu()
        coefficients = pod.encode(((frame - mean) / std).nan_to_num().float())
        for rank, each in errors.items():
            kept = coefficients * (torch.arange(len(pod.modes)) < rank)
            each.append(relative_l2(pod.decode(kept) * std + mean, frame))
    values = pod.mean.numel()
    return [_row(rank, rank, 0, (rank + 1) * values, each) for rank, each in errors.items()]


@torch.no_grad()
def by_rank(model: Forecaster, test: StoredSplit) -> dict[str, Any]:
    """For the compact form: each mode's share, and its errors and POD's on the predicted frames."""
    codec, errors = model.compact.codec, {False: list[Tensor](), True: list[Tensor]()}
    for _, truth, _ in cases_of(model, test, MOST_REBUILT):
        frames = model.normalize(truth).flatten(0, 1)
        for as_pod, found in errors.items():
            codes, ranks = codec.encode(frames, as_pod=as_pod), range(1, codec.K + 1)
            rebuilt = (model.to_physical(codec.decode(codes[:, :k], as_pod=as_pod)) for k in ranks)
            found.append(torch.stack([relative_l2(each.view_as(truth), truth) for each in rebuilt]))
    ours, plain = (torch.cat(each, dim=1).mean(dim=1).tolist() for each in errors.values())
    return {"energy": model.energy.tolist(), "by_rank": ours, "by_rank_of_pod": plain}


def rebuilding_errors(model: Forecaster, found: Decomposition) -> PerSample:
    residuals = found.modes.residuals
    return relative_l2(frame_behind(model, residuals[0] - residuals[-1]), found.frame)


def by_modes(model: Forecaster, modes: Modes, errors: list[PerSample]) -> dict[str, Any]:
    """`modes` are those of any batch."""
    K, parameters = len(modes.bases), count_weights(model)
    coefficients, bases = (K * fields[0][0].numel() for fields in (modes.coefficients, modes.bases))
    return _row(K, coefficients, bases, parameters, errors)


def frame_behind(model: Forecaster, lifted: Field) -> Field:
    """The last frame whose lift is nearest to `lifted`. The lift is linear, so it can be undone."""
    lift, channels = network_of(model).lift, len(model.blueprint.data.channels)
    by_patch, activity = (
        (lifted - lift.bias) @ torch.linalg.pinv(lift.weight).T,
        model.blueprint.activity,
    )
    if activity:
        by_patch, left_out = by_patch.tensor_split([-channels - 1], dim=-1)
    end = model.blueprint.framing.frames_read * channels
    frame = model.on_grid(by_patch, model.blueprint.data.grid)[..., end - channels : end]
    return model.to_physical(activity.together(frame, space_mean(left_out)) if activity else frame)


def _row(
    modes: int, coefficients: int, bases: int, once: int, errors: list[PerSample]
) -> dict[str, Any]:
    counts = {"modes": modes, "coefficients": coefficients, "bases": bases, "once": once}
    return counts | {"error": defined(torch.cat(errors).mean().item())}
