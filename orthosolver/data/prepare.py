"""Split a dataset, and normalize it with the statistics of its training trajectories."""

import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from orthosolver.config.schema import Data, LocalFile, Size
from orthosolver.data import describing, storing
from orthosolver.data.lengths import without_padding
from orthosolver.data.matching import match, pieces_to_score, reading_for
from orthosolver.data.pieces import Piece, Rule, rule_for, split_pieces
from orthosolver.data.readers import Trajectories, open_trajectories
from orthosolver.data.readers.folders import files_at
from orthosolver.data.regridding import regridded
from orthosolver.data.survey import Survey
from orthosolver.data.time_matching import common_clock
from orthosolver.description.climatology import seasons_for
from orthosolver.description.dataset import Description, Input
from orthosolver.description.maps import Maps
from orthosolver.description.meaning import Meaning
from orthosolver.description.statistics import Statistics
from orthosolver.description.vectors import Vectors
from orthosolver.prepared import window_starts
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.files import atomic_folder, require_space
from orthosolver.support.memory import require_memory
from orthosolver.support.notices import note
from orthosolver.support.progress import progress

MOST_VALUES_PER_TRAJECTORY = 2**28
COPIES_IN_MEMORY = 3  # of a trajectory in float64, while it is checked and normalized


def prepare(
    path: Path,
    folder: Path,
    *,
    name: str,
    origin: str,
    periodic: bool,
    data: Data,
    size: Size,
    vectors: Vectors | None = None,
) -> None:
    """Stream `path` into `folder`. `periodic` and `vectors` hold unless the entry or the file says
    otherwise."""
    entry, test_file = data.local.get(name, LocalFile(str(path))), data.test_files.get(name)
    with ExitStack() as stack:
        source = stack.enter_context(open_trajectories(path, entry))
        source = without_padding(source) if entry.windows == "all" else source
        rule = rule_for(source, entry, name, data, size)
        parts = split_pieces(source, rule, path, with_test=test_file is None)
        wraps = describing.periodic_axes(source, entry, periodic, name)
        alongs = describing.points_to_use(parts["train"][0], path, name, wraps, data, size)
        file = regridded(source, alongs)
        parts = {part: [replace(each, source=file) for each in own] for part, own in parts.items()}
        window = parts["validation"][0].frames
        _check_size(path, len(window) * math.prod(file.grid) * len(file.channels))
        clock = common_clock(piece for own in parts.values() for piece in own)
        ones = (1.0,) * len(file.channels)
        description = Description(
            origin=origin,
            channels=file.channels,
            grid=file.grid,
            strides=tuple(along.read.step for along in alongs),
            periodic=wraps,
            frames_in=data.frames_in,
            frames_out=len(window) - data.frames_in,
            trajectories={},
            statistics=Statistics(ones, ones, ones),
            first_frame=rule.window.first,
            time_stride=window.step,
            inputs=describing.cycles_of(entry, clock, name),
            gap=rule.gap,
            whole_frames=sum(len(each.frames) for each in parts["train"])
            if rule.is_whole
            else None,
            meaning=Meaning(
                axes=describing.axes_of(file, alongs, path),
                clock=clock,
                vectors=vectors if file.vectors is None else file.vectors,
                seasons=seasons_for(clock, _frames_spanned(parts["train"])),
                units=file.units,
                aliases=file.aliases,
                variables=tuple(form.name for form in file.forms),
                fill_value=entry.fill_value,
                mask_name=entry.mask,
            ),
        )
        if test_file is not None:
            _require_apart(Path(test_file), path, entry)
            parts["test"] = _held_out(Path(test_file), entry, description, file, rule, stack)
            description = replace(
                description,
                origin=f"{origin}; tested on the local {Path(test_file).absolute().name}",
            )
        _store(folder, description, parts, name, path)


def _held_out(
    path: Path,
    entry: LocalFile,
    data: Description,
    trained_on: Trajectories,
    rule: Rule,
    stack: ExitStack,
) -> list[Piece]:
    """A file that is for testing alone is held against the training data, as against a model."""
    constant = [
        Input(name, name in trained_on.parameters, 0, 0, False, 0, 0)
        for name in (*trained_on.parameters, *trained_on.static)
    ]
    forcings = [
        Input(name, name in trained_on.uniform, 0, 0, False, 0, 0, changes=True)
        for name in trained_on.forcing
    ]
    _, expected = reading_for(data, entry)
    source = stack.enter_context(open_trajectories(path, entry, expected))
    matched = match(replace(data, inputs=(*constant, *forcings)), source, path)
    return pieces_to_score(matched, data, path, rule.at_most)


def _store(
    folder: Path, data: Description, parts: dict[str, list[Piece]], name: str, path: Path
) -> None:
    file = parts["train"][0].source
    lengths = {part: [len(piece.frames) for piece in own] for part, own in parts.items()}
    counts = len(file.parameters) + len(file.static), len(file.forcing)
    shapes = {part: storing.array_shapes(data, part, own, *counts) for part, own in lengths.items()}
    require_space(folder, sum(4 * math.prod(s) for own in shapes.values() for s in own.values()))
    windows = {
        part: sum(len(window_starts(n, data.frames_in, data.frames_out)) for n in own)
        for part, own in lengths.items()
    }
    with progress(f"preprocess {name}", len(parts["train"]) + sum(map(len, parts.values()))) as bar:
        survey = Survey(replace(data, trajectories=windows), bar.update)
        survey.measure(parts["train"])
        with atomic_folder(folder) as draft:
            for part, pieces in parts.items():
                storing.write_split(draft, part, shapes[part], survey.rows(part, pieces))
            data, always, ever = survey.data, survey.always_masked, survey.ever_masked
            if ever.any():
                data = replace(data, mask="fixed" if (always == ever).all() else "varying")
            weights = describing.weights_of(file, data, always, path)
            mask = always if data.mask == "fixed" else None
            maps = Maps(mask, weights, survey.climatology.coefficients())
            storing.finish(draft, data, maps, lengths["train"])
    if data.mask:
        runs = "every frame" if data.mask == "fixed" else "every frame of some run"
        note(
            f"{path}: {ever.any(axis=-1).sum():,} of {math.prod(data.grid):,} points are "
            f"missing in {runs}, and are taken as a mask"
        )


def _frames_spanned(pieces: list[Piece]) -> int:
    """By the run whose pieces reach furthest."""
    return max(
        (piece.frames[-1] - pieces[0].frames[0]) // piece.frames.step + 1 for piece in pieces
    )


def _require_apart(test_path: Path, path: Path, entry: LocalFile) -> None:
    trained_on = {file.resolve() for file in files_at(path, entry.glob)}
    for file in files_at(test_path, entry.glob):
        if file.resolve() in trained_on:
            raise OrthoSolverError(f"{file}: is in data.test_files, but is also trained on")


def _check_size(path: Path, count: int) -> None:
    advice = "lower the profile's size.points or data.frames_out, or raise a stride"
    if count > MOST_VALUES_PER_TRAJECTORY:
        raise OrthoSolverError(
            f"{path}: a trajectory would have {count:,} values, past the limit of "
            f"{MOST_VALUES_PER_TRAJECTORY:,}; {advice}"
        )
    require_memory(8 * COPIES_IN_MEMORY * count, f"{path}: a trajectory", advice)
