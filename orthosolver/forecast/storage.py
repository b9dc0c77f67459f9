"""Write a trained model as one safetensors file.

The tensors are each channel's `mean`, `std` and `step` (the RMS change between frames), and those
under `network.`, `floor.`, `maps.` (the mask, cell weights, climatology, coordinates, and digests
of the frames that it trained on) and `calibration.`. A channel in `log_channels` has the statistics
of its logarithm.

The JSON has `format_version`, a `sha256` of all the rest, and the fields of a `Blueprint`. An older
file lacks some of them, and opens with their defaults: the data's `forms`, `labels` and `lag` came
in version 12; `knees`, `first_change`, `confined`, the framing's `positive` and the units of inputs
in 11; `symmetries`, `velocity`, `extra_damping` and the activity's `damps_at_rest` in 10;
`activity` in 9; `invariants` and `damping` in 8; `floor` in 7; the checksum and the data's
`meaning` in 6; `own_class` in 5; and the data's `inputs` and `gap` in 4.
"""

from dataclasses import asdict
from pathlib import Path

import torch

from orthosolver.forecast.calibration import Calibration
from orthosolver.forecast.networks import NetworkClass
from orthosolver.forecast.stepper import Stepper
from orthosolver.forecast.tensor_files import write_tensors
from orthosolver.support.errors import OrthoSolverError

FORMAT_VERSION = 12
MAPS = "maps."  # starts the names of the tensors that describe the data, and are no weights


def save(model: Stepper, path: Path, calibration: Calibration | None = None) -> None:
    if path.is_dir():
        raise OrthoSolverError(f"{path}: is a folder; give the name of a file")
    # Copies, since safetensors refuses the shared weights that a user's network may have.
    tensors = {name: each.cpu().contiguous().clone() for name, each in model.state_dict().items()}
    tensors |= {MAPS + name: torch.tensor(each) for name, each in model.maps.present().items()}
    tensors |= calibration.tensors() if calibration else {}
    write_tensors(path, FORMAT_VERSION, asdict(model.blueprint), tensors)


def require_as_built(model: Stepper, kind: NetworkClass | None, path: object) -> None:
    """Refuse a model that a user's loop has changed so that its file would be of no use."""
    with torch.random.fork_rng(devices=[]):
        built = Stepper(model.blueprint, kind).state_dict()
    present = model.state_dict()
    for name in (*built, *present):
        if name not in built or name not in present or built[name].shape != present[name].shape:
            raise OrthoSolverError(
                f"{path}: not written, since {name} is not as the model's settings build it, so "
                "the file would not open; change weights in place, and leave the layers as they are"
            )
        if not present[name].isfinite().all() and built[name].isfinite().all():
            raise OrthoSolverError(f"{path}: not written, since {name} has NaN or infinite values")
