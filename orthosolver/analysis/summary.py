"""All that is reported of one model on one set of trajectories, from a split or from any file."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from orthosolver.analysis.intervals import interval_95
from orthosolver.analysis.scores import score_model
from orthosolver.config.schema import Reading
from orthosolver.data.matching import Matched, open_for
from orthosolver.data.pieces import all_pieces
from orthosolver.data.readers.trajectories import MOST_TRAJECTORIES
from orthosolver.data.window import Window
from orthosolver.forecast.arguments import name_inputs
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import Cases, rollout_batch_size
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.progress import progress


def headline(errors: Sequence[float]) -> dict[str, Any]:
    return {
        "rel_l2": fmean(errors),
        "rel_l2_interval": interval_95(errors),
        "rel_l2_worst": max(errors),
    }


def summarize(model: Forecaster, cases: Iterable[Cases], label: str) -> dict[str, Any]:
    """docs/metrics.md lists the entries."""
    scores = score_model(model, cases, label)
    errors = scores["by_trajectory"]
    return {
        **headline(errors),
        "trajectories": len(errors),
        "mode_correlation": scores.get("mode_correlation"),
        **scores["pdebench"],
        "rel_l2_by_channel": dict(
            zip(model.blueprint.data.channels, scores["by_channel"], strict=True)
        ),
        "rel_l2_by_frame": dict(enumerate(scores["by_frame"], start=1)),
    }


def summarize_file(model: Forecaster, path: Path, reading: Reading | None = None) -> dict[str, Any]:
    """Every trajectory, at the frames and on the grid that the model was trained on."""
    with open_for(model.blueprint.data, path, reading or Reading()) as matched:
        return summarize(model, _cases(model, matched, path), str(path))


def _cases(model: Forecaster, matched: Matched, path: Path) -> Iterator[Cases]:
    data, size, file = model.blueprint.data, rollout_batch_size(model), matched.file
    window = Window(data.first_frame, data.time_stride, data.frames_in, data.frames_out)
    if file.frames < window.frames_needed:
        raise OrthoSolverError(
            f"{path}: has {file.frames} frames, but the model needs {window.frames_needed}: "
            f"{data.frames_in} in and {data.frames_out} out, from frame {data.first_frame} at "
            f"stride {data.time_stride}"
        )
    pieces = all_pieces(file, window, path, in_time=data.gap is not None, at_most=MOST_TRAJECTORIES)
    with progress(f"evaluate {path.name}", len(pieces)) as bar:
        for first in range(0, len(pieces), size):
            batch = pieces[first : first + size]
            frames = torch.from_numpy(matched.frames(batch, data.frames_in)).to(model.mean)
            inputs = name_inputs(torch.from_numpy(matched.inputs(batch)).to(model.mean), data)
            yield Cases(frames[:, : data.frames_in], frames[:, data.frames_in :], inputs)
            bar.update(len(batch))
