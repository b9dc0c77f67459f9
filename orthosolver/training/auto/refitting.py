"""Filter and refit in turns: a model that trained on a record with gaps or noise restores that
record better than its statistics alone did, and the next model trains on the result."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from orthosolver.data import prepared as stored
from orthosolver.data.prepared import StoredSplit, read_split
from orthosolver.surrogate.base import Surrogate
from orthosolver.surrogate.history import with_dynamics
from orthosolver.surrogate.inputs import name_inputs
from orthosolver.surrogate.scoring import Misses, cases_of
from orthosolver.training.auto.selection import FEWEST_STEPS, Candidate, Selection
from orthosolver.utils.errors import DivergedError
from orthosolver.utils.scratch import temporary_folder

TURNS = 2
CLEARLY_WORSE = 1.1  # since the error of a filtered history hides most of a gain
OWN_ERRORS = (None, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
HISTORIES, FIRST_FRAMES = 16, 3
STRETCH, RUN_UP = 256, 24  # frames that are filtered together, and those before them


def refitted(selection: Selection, best: Candidate, turns: int) -> Candidate:
    """With no `turns`, the model only learns to filter."""
    if not (validation := read_split(selection.prepared, "validation")).recorded:
        return best
    error = _with_own_error(best.trained.model, validation)
    for _ in range(turns if best.trained.record["plan"]["steps"] >= FEWEST_STEPS else 0):
        model = best.trained.model
        if model.config.own_error is None or model.reference_name or model.config.is_compact:
            break
        with temporary_folder() as temporary:
            _revise(model, selection.prepared, folder := Path(temporary, "prepared"))
            try:
                other = selection.retrained(best, folder)
            except DivergedError:
                break
        found = _with_own_error(other.trained.model, validation)
        if found > CLEARLY_WORSE * error or other.is_stable < best.is_stable:
            break
        best, error = other, found
    return best


def _with_own_error(model: Surrogate, validation: StoredSplit) -> float:
    """Chosen by the first frames after some recorded histories. Returns its error on those."""
    restorer = model.maps.restorer
    assert restorer is not None
    noise = (restorer.std * restorer.noise**0.5).tolist()

    def error_with(own_error: float | None) -> float:
        model.configure(own_error=own_error)
        cases = cases_of(model, validation.as_recorded(), HISTORIES)
        return Misses.of(model, cases, noise).on_signal(slice(FIRST_FRAMES))

    errors = {
        each: error_with(each)
        for each in ([None] if model.config.data.inputs_change else OWN_ERRORS)
    }
    model.configure(own_error=min(errors, key=errors.__getitem__))
    return min(errors.values())


def _revise(model: Surrogate, prepared: Path, folder: Path) -> None:
    """A copy, whose training and validation frames the `model` has filtered."""
    shutil.copytree(
        prepared, folder, ignore=shutil.ignore_patterns("test*", "train.npy", "validation.npy")
    )
    for name in ("train", "validation"):
        split = read_split(prepared, name)
        rows = ({"": each} for each in _filtered(model, split.as_recorded().end_to_end()))
        stored.write_split(folder, name, {"": split.stored_shape}, rows)
    stored.write_checksums(folder)


def _filtered(model: Surrogate, recorded: StoredSplit) -> Iterator[np.ndarray]:
    data, lengths, restorer = model.config.data, np.asarray(recorded.lengths), model.maps.restorer
    assert restorer is not None
    mean, std = data.statistics.mean, data.statistics.std
    for run, (end, length) in enumerate(zip(lengths.cumsum(), lengths, strict=True)):
        constant = torch.from_numpy(recorded.inputs[run : run + 1]) if recorded.inputs else None
        for first in range(end - length, end, STRETCH):
            start = max(end - length, first - RUN_UP)
            found = np.stack(
                restorer.restored(
                    recorded[start : min(end, first + STRETCH)] * np.array(std) + mean
                )
            )
            frames, deviations = torch.from_numpy(found)[:, None].to(model.device)
            frames = with_dynamics(model, frames, deviations, name_inputs(data, constant))
            yield (frames[0, first - start :].cpu().numpy() - mean) / std
