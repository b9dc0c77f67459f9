"""Read any file as a trained model needs it: on its grid, and with its channels and inputs."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from jaxtyping import Float

from orthosolver.config.schema import Reading
from orthosolver.data import values
from orthosolver.data.pieces import Piece
from orthosolver.data.readers import Trajectories, open_trajectories
from orthosolver.prepared import Description
from orthosolver.support.errors import OrthoSolverError


@dataclass(frozen=True)
class Matched:
    file: Trajectories
    strides: tuple[int, ...]
    order: list[int]  # of the file's channels

    def frames(
        self, pieces: Sequence[Piece], frames_in: int
    ) -> Float[np.ndarray, "piece time *space channel"]:
        read = [values.read_frames(piece, self.strides, frames_in) for piece in pieces]
        return np.stack(read)[..., self.order]

    def inputs(self, pieces: Sequence[Piece]) -> Float[np.ndarray, "piece *space input"]:
        return np.stack([values.read_inputs(piece, self.strides) for piece in pieces])


@contextmanager
def open_for(data: Description, path: Path, reading: Reading) -> Iterator[Matched]:
    """Inputs go by name. So do channels where the names are the model's, and else by position."""
    parameters = tuple(each.name for each in data.inputs if each.is_parameter)
    static = tuple(each.name for each in data.inputs if not each.is_parameter)
    with open_trajectories(path, replace(reading, parameters=parameters, static=static)) as file:
        if (len(file.grid), len(file.channels)) != (len(data.grid), len(data.channels)):
            raise OrthoSolverError(
                f"{path}: is {len(file.grid)}D with the channels {', '.join(file.channels)}; the "
                f"model takes {len(data.grid)}D with {', '.join(data.channels)}"
            )
        if (file.parameters, file.static) != (parameters, static):
            raise OrthoSolverError(
                f"{path}: gives the inputs {', '.join((*file.parameters, *file.static))}; the "
                f"model takes {', '.join((*parameters, *static))}"
            )
        names = data.channels if set(file.channels) == set(data.channels) else file.channels
        yield Matched(file, _strides(data, file, path), list(map(file.channels.index, names)))


def _strides(data: Description, file: Trajectories, path: Path) -> tuple[int, ...]:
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
    return tuple(strides)
