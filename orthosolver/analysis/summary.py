"""All that is reported of one model on one set of trajectories, from a split or from any file."""

import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch

from orthosolver.analysis.intervals import interval_95
from orthosolver.analysis.scores import Pairs, score_model
from orthosolver.data.prepare import check_values
from orthosolver.data.readers import Trajectories, open_trajectories
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import rollout_batch_size
from orthosolver.prepared import Description
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.progress import progress
from orthosolver.support.shapes import Frames


def summarize(model: Forecaster, pairs: Pairs, label: str) -> dict[str, Any]:
    """docs/metrics.md lists the entries."""
    scores = score_model(model, pairs, label)
    errors = scores["by_trajectory"]
    return {
        "rel_l2": fmean(errors),
        "rel_l2_interval": interval_95(errors),
        "rel_l2_worst": max(errors),
        "trajectories": len(errors),
        "mode_correlation": scores.get("mode_correlation"),
        **scores["pdebench"],
        "rel_l2_by_channel": dict(
            zip(model.blueprint.data.channels, scores["by_channel"], strict=True)
        ),
        "rel_l2_by_frame": dict(enumerate(scores["by_frame"], start=1)),
    }


def summarize_file(model: Forecaster, path: Path) -> dict[str, Any]:
    """Every trajectory, at the frames and on the grid that the model was trained on."""
    with open_trajectories(path) as file:
        return summarize(model, _pairs(model, file, path), str(path))


def _pairs(model: Forecaster, file: Trajectories, path: Path) -> Iterator[tuple[Frames, Frames]]:
    data, size = model.blueprint.data, rollout_batch_size(model)
    strides, frames = _strides(data, file, path), _frames(data, file, path)
    selection = (
        slice(frames.start, frames.stop, frames.step),
        *(slice(0, None, s) for s in strides),
    )

    def read(index: int) -> np.ndarray:
        values, place = file.read(index, selection), f"{path}: trajectory {index}"
        check_values(values, frames, data.frames_in, file.channels, place)
        return values

    with progress(f"evaluate {path.name}", file.count) as bar:
        for first in range(0, file.count, size):
            values = np.stack([read(i) for i in range(first, min(first + size, file.count))])
            batch = torch.from_numpy(values).to(model.mean)
            yield batch[:, : data.frames_in], batch[:, data.frames_in :]
            bar.update(len(batch))


def _strides(data: Description, file: Trajectories, path: Path) -> list[int]:
    if (len(file.grid), len(file.channels)) != (len(data.grid), len(data.channels)):
        raise OrthoSolverError(
            f"{path}: is {len(file.grid)}D with the channels {', '.join(file.channels)}; the model "
            f"takes {len(data.grid)}D with {', '.join(data.channels)}"
        )
    strides = []
    for points, wanted, trained in zip(file.grid, data.grid, data.strides, strict=True):
        if math.ceil(points / trained) == wanted:
            strides.append(trained)
        elif points % wanted == 0:
            strides.append(points // wanted)
        else:
            raise OrthoSolverError(
                f"{path}: no stride takes its grid {file.grid} to the model's {data.grid}"
            )
    return strides


def _frames(data: Description, file: Trajectories, path: Path) -> range:
    count = data.frames_in + data.frames_out
    frames = range(data.first_frame, data.first_frame + count * data.time_stride, data.time_stride)
    if frames[-1] >= file.frames:
        raise OrthoSolverError(
            f"{path}: has {file.frames} frames, but the model needs {frames[-1] + 1}: "
            f"{data.frames_in} in and {data.frames_out} out, from frame {data.first_frame} at "
            f"stride {data.time_stride}"
        )
    return frames
