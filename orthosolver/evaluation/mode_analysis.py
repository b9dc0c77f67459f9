"""What a model's modes hold and do, and how well they give a frame back beside POD's."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from orthosolver.data.prepared import StoredSplit
from orthosolver.evaluation import information, modes
from orthosolver.evaluation.intervals import defined
from orthosolver.evaluation.modes import Decomposition
from orthosolver.evaluation.scores import mean_error
from orthosolver.models.modes import Modes
from orthosolver.nn.modules import count_weights
from orthosolver.nn.patches import from_patches
from orthosolver.nn.pod import Basis
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.compact import CompactSurrogate
from orthosolver.surrogate.field import FieldSurrogate
from orthosolver.surrogate.scoring import Cases, cases_of, relative_l2
from orthosolver.utils.shapes import Field, PerSample

MOST_ANALYSED = 200  # test trajectories, since each mode costs a further rollout of them

MOST_SNAPSHOTS, MOST_VALUES = 1024, 2**24
MOST_REBUILT = 200  # test trajectories
RANK_FACTORS = (1, 4, 16)  # times K


class ModeAnalysis:
    def __init__(self, model: FieldSurrogate, test: StoredSplit) -> None:
        self._model, self._test, self._count = model, test, min(len(test), MOST_ANALYSED)
        self._left, self._generator = self._count, torch.Generator().manual_seed(0)
        self._parts: dict[str, list[Tensor]] = {}
        self._modes = Modes([], [], [])

    def observe(self, found: Decomposition) -> None:
        count = min(self._left, len(found.frame))
        if not count:
            return
        self._left -= count
        self._modes = found.modes.mapped(lambda each: each[:count])
        fields = (each[:count] for each in (found.frame, found.contributions, found.taken))
        found = Decomposition(self._modes, found.roots, *fields)
        parts = {
            "places": information.sample_places(found, self._count, self._generator),
            "energy": modes.energy_shares(found.modes),
            "rebuilt": rebuilding_errors(self._model, found),
        }
        if self._model.mesh is None:
            parts["spectra"] = modes.spectra(found.contributions, self._model.config.data)
        for name, values in parts.items():
            self._parts.setdefault(name, []).append(values)

    def result(self, errors: list[float | None]) -> dict[str, Any]:
        """`errors` are those of the test trajectories with all modes on."""
        model, parts, spectra = self._model, self._parts, self._parts.get("spectra")
        return {
            "information": information.information_by_mode(torch.cat(parts["places"], dim=1)),
            "energy": torch.cat(parts["energy"]).mean(dim=0).tolist(),
            "spectra": torch.cat(spectra).mean(dim=0).nan_to_num().tolist() if spectra else None,
            "all_on": mean_error(errors[: self._count]),
            "switched_off": [
                modes.error_without(model, mode, cases_of(model, self._test, self._count))
                for mode in range(model.mode_count)
            ],
            "compression": by_modes(model, self._modes, parts["rebuilt"]),
        }


def fit_pod(model: Surrogate, train: StoredSplit) -> Basis:
    """From random training frames of those that a rollout reads, normalized as they are stored."""
    data = model.config.data
    (trajectories, _, *shape), frames = train.shape, data.frames_out
    count = min(MOST_SNAPSHOTS, max(2, MOST_VALUES // math.prod(shape)), trajectories * frames)
    chosen = np.random.default_rng(0).choice(trajectories * frames, count, replace=False)
    rank = min(RANK_FACTORS[-1] * model.mode_count, count, math.prod(shape))
    pod = Basis(tuple(shape), rank)
    trajectory, step = np.divmod(chosen, frames)
    pod.fit([torch.from_numpy(train[trajectory, data.frames_in - 1 + step])])
    return pod


def by_pod(pod: Basis, model: Surrogate, cases: Iterable[Cases]) -> list[dict[str, Any]]:
    statistics, K = model.config.data.statistics, model.mode_count
    mean, std = torch.tensor([statistics.mean, statistics.std], dtype=model.scaling.mean.dtype)
    errors = {min(factor * K, len(pod.modes)): list[PerSample]() for factor in RANK_FACTORS}
    for history, _, _ in cases:
        frame = history[:, -1].cpu()
        coefficients = pod.encode(((frame - mean) / std).nan_to_num().float())
        for rank, each in errors.items():
            kept = coefficients * (torch.arange(len(pod.modes)) < rank)
            each.append(relative_l2(pod.decode(kept) * std + mean, frame, model))
    values = pod.mean.numel()
    return [_row(rank, rank, 0, (rank + 1) * values, each) for rank, each in errors.items()]


@torch.no_grad()
def by_rank(model: CompactSurrogate, test: StoredSplit) -> dict[str, Any]:
    """For the compact form: each mode's share, and its errors and POD's on the predicted frames."""
    autoencoder, errors = model.autoencoder, {False: list[Tensor](), True: list[Tensor]()}
    for _, truth, _ in cases_of(model, test, MOST_REBUILT):
        frames = model.normalize(truth).flatten(0, 1)
        for as_pod, found in errors.items():
            latent, ranks = autoencoder.encode(frames, as_pod=as_pod), range(1, autoencoder.K + 1)
            rebuilt = (
                model.to_physical(autoencoder.decode(latent[:, :k], as_pod=as_pod)) for k in ranks
            )
            found.append(
                torch.stack([relative_l2(each.view_as(truth), truth, model) for each in rebuilt])
            )
    ours, plain = (torch.cat(each, dim=1).mean(dim=1).tolist() for each in errors.values())
    return {"energy": model.network.energy.tolist(), "by_rank": ours, "by_rank_of_pod": plain}


def rebuilding_errors(model: FieldSurrogate, found: Decomposition) -> PerSample:
    return relative_l2(frame_behind(model, found.taken), found.frame, model)


def by_modes(model: FieldSurrogate, modes: Modes, errors: list[PerSample]) -> dict[str, Any]:
    """`modes` are those of any batch."""
    K, parameters = len(modes.bases), count_weights(model)
    coefficients, bases = (K * fields[0][0].numel() for fields in (modes.coefficients, modes.bases))
    return _row(K, coefficients, bases, parameters, errors)


def frame_behind(model: FieldSurrogate, lifted: Field) -> Field:
    """The last frame whose lift is nearest to `lifted`. The lift is linear, so it can be undone."""
    lift, channels = model.modal_network.lift, len(model.config.data.channels)
    by_patch, amplitude = (
        (lifted - lift.bias) @ torch.linalg.pinv(lift.weight).T,
        model.config.amplitude,
    )
    if amplitude:
        by_patch, left_out = by_patch.tensor_split([-channels - 1], dim=-1)
    end = model.config.encoding.frames_read * channels
    frame = from_patches(by_patch, model.patch, model.grid)[..., end - channels : end]
    frame = frame * model.config.encoding.headroom
    return model.to_physical(
        amplitude.frame_from(frame, model.grid.mean(left_out)) if amplitude else frame
    )


def _row(
    modes: int, coefficients: int, bases: int, once: int, errors: list[PerSample]
) -> dict[str, Any]:
    counts = {"modes": modes, "coefficients": coefficients, "bases": bases, "once": once}
    return counts | {"error": defined(torch.cat(errors).mean().item())}
