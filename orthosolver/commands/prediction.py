"""`orthosolver predict`: continue each trajectory of a file, a frame in memory at a time."""

import math
from itertools import islice
from pathlib import Path

import torch

from orthosolver.config.schema import Reading
from orthosolver.data.matching import open_for
from orthosolver.data.netcdf import netcdf_writer
from orthosolver.data.pieces import Piece
from orthosolver.data.readers.folders import files_at
from orthosolver.data.readers.trajectories import MOST_FRAMES
from orthosolver.forecast.arguments import name_inputs
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.scoring import rollout_batch_size
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.files import require_output, require_space
from orthosolver.support.progress import progress


@torch.inference_mode()
def predict(
    model: Forecaster, path: Path, reading: Reading, out: Path, *, steps: int, after: int | None
) -> None:
    """`after` is the last frame that the model is given, and None is the file's last."""
    data, size = model.blueprint.data, rollout_batch_size(model)
    require_output(out, files_at(path, reading.glob))
    if steps > MOST_FRAMES:
        raise OrthoSolverError(f"--steps: {steps:,} is past the limit of {MOST_FRAMES:,}")
    with open_for(data, path, reading) as matched:
        file = matched.file
        given = _given_frames(model, file.frames, after, path)
        times = range(given[-1] + given.step, given[-1] + (steps + 1) * given.step, given.step)
        values = steps * len(data.channels) + len(data.inputs)
        require_space(out, 4 * file.count * math.prod(data.grid) * values)
        points = {
            axis: range(0, length, stride)
            for axis, length, stride in zip(file.axes, file.grid, matched.strides, strict=True)
        }
        with (
            netcdf_writer(out, data, file.count, times, points) as writer,
            progress(f"predict {path.name}", file.count * steps, "frame") as bar,
        ):
            for first in range(0, file.count, size):
                pieces = [Piece(file, i, given) for i in range(file.count)[first : first + size]]
                stacked = matched.inputs(pieces)
                writer.write_inputs(first, stacked)
                inputs = name_inputs(torch.from_numpy(stacked), data)
                history = matched.frames(pieces, len(given))
                try:
                    start = model.start(history, inputs)
                except OrthoSolverError as error:
                    raise OrthoSolverError(f"{path}: {error}") from None
                for step, frame in enumerate(islice(model.frames_after(*start), steps)):
                    if broken := (~frame.isfinite()).flatten(1).any(dim=1).nonzero().tolist():
                        raise OrthoSolverError(
                            f"{file.name_of(first + broken[0][0])}: the rollout turned NaN or "
                            f"infinite at step {step + 1}; ask for fewer --steps"
                        )
                    writer.write_frame(first, step, frame.cpu().numpy())
                    bar.update(len(pieces))


def _given_frames(model: Forecaster, available: int, after: int | None, path: Path) -> range:
    count, stride = model.blueprint.network.frames_read, model.blueprint.data.time_stride
    last = available - 1 if after is None else after
    if last >= available:
        raise OrthoSolverError(f"{path}: has frames 0 to {available - 1}, and --after is {last}")
    if last < (reach := (count - 1) * stride):
        raise OrthoSolverError(
            f"{path}: has {last + 1} frames to start from, but the model needs {reach + 1}: it "
            f"reads {count} at stride {stride}"
        )
    return range(last - reach, last + 1, stride)
