"""`fit`'s own splits of some data, as the classical models take them."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from orthosolver.api.keywords import Keywords, prepare_for_fit
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.data.prepared import read_maps, read_metadata, read_split
from orthosolver.models.latent import LatentModel


@dataclass(frozen=True)
class Windows:
    """In physical units, with each frame flattened, and without the masked values. Each value is
    times the root of its cell's size, so that a plain norm is the weighted one."""

    frames: Float[np.ndarray, "window time value"]
    parameters: Float[np.ndarray, "window parameter"]


@dataclass(frozen=True)
class Splits:
    data: Metadata
    train: Windows  # of whole runs, or from the last frame that is given
    validation: Windows
    test: Windows


def splits_of(source: Any, reading: dict[str, Any]) -> Splits:
    """Just as `fit` makes them."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "prepared")
        prepare_for_fit(source, Keywords.of(reading, LatentModel), folder, None)
        data = read_metadata(folder)
        stored = [read_split(folder, name) for name in ("train", "validation", "test")]
        live = ~np.isnan(stored[0][0][0]).ravel()
        sizes = np.asarray(read_maps(folder).weights) if data.mesh_axes else np.ones(data.grid)
        roots = np.sqrt(sizes).repeat(len(data.channels))[live]
        runs = stored[0].end_to_end()
        first = 0 if data.whole_frames else data.frames_in - 1
        train = runs[:].reshape(len(np.asarray(runs.lengths)), -1, *runs.shape[1:])[:, first:]

        def windows(frames: np.ndarray, inputs: Any) -> Windows:
            physical = frames.astype(float) * data.statistics.std + data.statistics.mean
            given = inputs[:].reshape(len(frames), -1, inputs.shape[-1])[:, 0] if inputs else None
            parameters = np.zeros((len(frames), 0)) if given is None else given.astype(float)
            return Windows(physical.reshape(*frames.shape[:2], -1)[..., live] * roots, parameters)

        held_out = (windows(each[:], each.inputs) for each in stored[1:])
        return Splits(data, windows(train, runs.inputs), *held_out)


def error(
    predicted: Float[np.ndarray, "window time value"], truth: Float[np.ndarray, "window time value"]
) -> float:
    """The mean over windows of the relative L2, and infinite if any blew up."""
    with np.errstate(all="ignore"):
        missed, size = (np.linalg.norm(each, axis=(1, 2)) for each in (predicted - truth, truth))
    return float(np.nan_to_num((missed / size).mean(), nan=np.inf, posinf=np.inf))
