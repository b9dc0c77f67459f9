"""`orthosolver predict`: continue each trajectory of a file, a frame in memory at a time."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch

from orthosolver.api.continuation import Continuation
from orthosolver.config.schema import Reading
from orthosolver.data import paraview
from orthosolver.data.io.trajectories import MOST_FRAMES
from orthosolver.data.matching import Matched, open_for
from orthosolver.data.metadata.mesh import Mesh
from orthosolver.data.netcdf import netcdf_writer
from orthosolver.data.predicted import outline_of, with_ends
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.scoring import rollout_batch_size
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.files import require_space
from orthosolver.utils.progress import progress


@torch.inference_mode()
def predict(
    model: Surrogate,
    path: Path,
    reading: Reading,
    out: Path,
    *,
    steps: int,
    after: int | None,
    as_source: bool = False,
    interval: float | None = None,
) -> None:
    """`after` is the last frame that the model is given, and None is each trajectory's last."""
    data, size = model.config.data, rollout_batch_size(model)
    if steps > MOST_FRAMES:
        raise OrthoSolverError(f"--steps: {steps:,} is past the limit of {MOST_FRAMES:,}")
    with open_for(data, model.labels, path, reading) as matched:
        # Beside an offset such as 273.15, float32 would lose small changes.
        doubles = data.doubles or any(each.offset for each in matched.conversions)
        file, dtype = matched.file, np.float64 if doubles else np.float32
        values = steps * len(data.channels) * (3 if interval else 1) + len(data.constant_inputs)
        require_space(out, dtype().itemsize * file.count * math.prod(data.grid) * values)
        continuation = Continuation(model, matched, path, steps, after)
        as_source = as_source or bool(data.mesh_axes)  # a mesh has no axes to put in order
        outline = outline_of(data, matched, continuation.times, as_source=as_source)
        outline = with_ends(outline, len(data.channels), interval) if interval else outline
        if out.suffix.lower() == paraview.SUFFIX:
            mesh = _mesh_for(model, matched, out)
            opened: Any = paraview.series_writer(out, mesh, outline.fields, continuation.times)
        else:
            opened = netcdf_writer(out, outline, dtype, size)
        with opened as writer, progress(f"predict {path.name}", file.count * steps, "frame") as bar:
            for first in range(0, file.count, size):
                runs = slice(first, first + size)
                for step, frame in enumerate(continuation.frames(runs, interval=interval)):
                    own = matched.in_source_units(frame.cpu().numpy())
                    writer.write_frame(first, step, matched.as_source_has_it(own, 1))
                    bar.update(len(frame))
                if outline.inputs:
                    inputs = [file.read_inputs(i, (slice(1),)) for i in range(file.count)[runs]]
                    writer.write_inputs(first, matched.as_source_has_it(np.stack(inputs), 1))
        continuation.warn_of_blow_ups()


def _mesh_for(model: Surrogate, matched: Matched, out: Path) -> Mesh:
    """The file's own, in whose order the values are."""
    mesh = model.maps.mesh if matched.source.mesh is None else matched.source.mesh
    if mesh is None:
        raise OrthoSolverError(f"{out}: is for a model on a mesh; ParaView opens a grid as NetCDF")
    return mesh
