"""Split a dataset, and normalize it with the statistics of its training trajectories."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from orthosolver.config.schema import Data, LocalFile, Reading, Size
from orthosolver.data import describing, imperfect, prepared
from orthosolver.data.fingerprints import read_prints, remembered
from orthosolver.data.io import Segment, Trajectories, open_trajectories
from orthosolver.data.io.folders import files_at
from orthosolver.data.io.formats import require_truth
from orthosolver.data.labels import kept_labels
from orthosolver.data.matching import open_for, segments_to_score
from orthosolver.data.metadata.dataset import Maps, Metadata, Vectors
from orthosolver.data.metadata.restorer import Restorer
from orthosolver.data.prepared import window_starts
from orthosolver.data.regridding import regridded
from orthosolver.data.repeats import TooFewRunsError, kept_apart
from orthosolver.data.scan import Scan
from orthosolver.data.segments import rule_for, split_segments
from orthosolver.data.values import GapsError, dates_of
from orthosolver.data.windows import without_padding
from orthosolver.utils.errors import OrthoSolverError, note
from orthosolver.utils.files import atomic_folder, require_space
from orthosolver.utils.memory import require_memory
from orthosolver.utils.progress import progress

MOST_VALUES_PER_TRAJECTORY = 2**28
COPIES_IN_MEMORY = 3  # of a trajectory in float64, while it is checked and normalized

Result = TypeVar("Result")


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
    parameters: tuple[str, ...] = (),
) -> None:
    """`vectors` and `parameters` are those of a benchmark."""
    reading = Reading(parameters=parameters) if parameters else data.local.get(name)
    with open_trajectories(path, reading) as source:

        def prepare_with(entry: LocalFile) -> None:
            prepare_source(
                source,
                path,
                folder,
                name=name,
                origin=origin,
                periodic=periodic,
                data=replace(data, local={name: entry}),
                size=size,
                vectors=vectors,
            )

        in_time_if_need_be(data.local.get(name, LocalFile(str(path))), prepare_with)


def in_time_if_need_be(entry: LocalFile, prepare_with: Callable[[LocalFile], Result]) -> Result:
    """Runs that turn out to be too few, since they repeat each other, are split in time."""
    try:
        return prepare_with(entry)
    except TooFewRunsError as error:
        if entry.split is not None:
            raise
        try:
            return prepare_with(replace(entry, split="time"))
        except OrthoSolverError as second:
            raise OrthoSolverError(f"{error}. A split in time fails too: {second}") from None


def prepare_source(
    source: Trajectories,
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
    """Stream `source`, which `path` names, into `folder`. `periodic` and `vectors` hold unless the
    entry or the file says otherwise."""
    entry, test_file = data.local.get(name, LocalFile(str(path))), data.test_files.get(name)
    require_truth(source)
    with ExitStack() as stack:
        rule = rule_for(source, entry, name, data, size)
        is_periodic = describing.periodic_axes(source, entry, periodic, name)
        parts = split_segments(source, rule, path, with_test=test_file is None)
        axis_maps = describing.points_to_use(parts["train"][0], path, name, is_periodic, data, size)
        frame = math.prod(along.points for along in axis_maps) * len(source.channels)
        _check_size(path, len(parts["validation"][0].frames) * frame)
        # Already here, since finding where padded runs end takes a look at each.
        require_space(folder, 4 * frame * sum(len(p.frames) for own in parts.values() for p in own))
        if rule.is_whole and (trimmed := without_padding(source)) is not source:
            parts = split_segments(trimmed, rule, path, with_test=test_file is None)
        file = regridded(parts["train"][0].source, axis_maps)
        parts = {part: [replace(each, source=file) for each in own] for part, own in parts.items()}
        vectors = vectors if file.vectors is None else file.vectors
        metadata = describing.describe(
            parts, rule, axis_maps, is_periodic, entry, name, origin, vectors
        )
        if test_file is not None:
            _require_apart(Path(test_file), path, entry)
            held_out = stack.enter_context(
                open_for(metadata, file.grid_labels, Path(test_file), entry)
            )
            require_truth(held_out.source)
            parts["test"] = segments_to_score(held_out, metadata, test_file, rule.at_most)
            metadata = replace(
                metadata,
                origin=f"{origin}; tested on the local {Path(test_file).absolute().name}",
            )
        apart = kept_apart(parts, rule, path, may_split_in_time=entry.split is None)
        if rule.is_whole:
            frames = sum(len(each.frames) for each in apart["train"])
            metadata = replace(metadata, whole_frames=frames)
        noise = entry.noise if name in data.local else 0  # a benchmark is used as it is
        try:
            _store(folder, metadata, apart, name, path, imperfect.for_noise(apart["train"], noise))
        except GapsError:
            if name not in data.local or not (restorer := imperfect.for_gaps(apart, noise)):
                raise
            _store(folder, metadata, apart, name, path, restorer, has_gaps=True)


def _store(
    folder: Path,
    data: Metadata,
    recorded: dict[str, list[Segment]],
    name: str,
    path: Path,
    restorer: Restorer | None,
    *,
    has_gaps: bool = False,
) -> None:
    file, parts = recorded["train"][0].source, recorded
    if restorer:
        parts = {
            part: imperfect.restored(own, restorer, has_gaps) for part, own in recorded.items()
        }
    kept = [*parts] if restorer else []  # as recorded too
    lengths = {part: [len(segment.frames) for segment in own] for part, own in parts.items()}
    shapes = {part: prepared.array_shapes(data, part, own) for part, own in lengths.items()}
    sizes = [*(s for own in shapes.values() for s in own.values()), *(shapes[p][""] for p in kept)]
    require_space(folder, 4 * sum(map(math.prod, sizes)))
    windows = {
        part: sum(len(window_starts(n, data.frames_in, data.frames_out)) for n in own)
        for part, own in lengths.items()
    }
    with progress(f"preprocess {name}", len(parts["train"]) + sum(map(len, parts.values()))) as bar:
        scan = Scan(replace(data, trajectories=windows), bar.update)
        scan.measure(parts["train"])
        with atomic_folder(folder) as draft:
            for part, segments in parts.items():
                prepared.write_split(draft, part, shapes[part], scan.rows(part, segments))
            for part in kept:
                shape = {"_recorded": shapes[part][""]}
                prepared.write_split(draft, part, shape, scan.recorded(recorded[part]))
            if restorer:  # which a model must know again as they are in the file
                scan.trained = remembered(map(read_prints, recorded["train"]), scan.data)
            data, always, ever = scan.data, scan.always_masked, scan.ever_masked
            if ever.any():
                data = replace(data, mask="fixed" if (always == ever).all() else "varying")
            weights = describing.weights_of(file, data, always, path)
            data = replace(data, weighted=weights is not None)
            mask = always if data.mask == "fixed" else None
            maps = Maps(
                mask,
                weights,
                scan.climatology.coefficients(),
                scan.trained,
                kept_labels(file)[1],
                file.mesh,
                restorer=restorer,
            )
            dates = map(dates_of, parts.get("test", ())) if data.is_dated else ()
            prepared.finish(draft, data, maps, lengths["train"], list(dates))
    if has_gaps:
        note(f"{path}: has gaps, which are filled for training, and left out of the scores")
    if restorer and restorer.noise.any():
        pairs = zip(data.channels, restorer.std * restorer.noise**0.5, strict=True)
        found = ", ".join(f"{deviation:.2g} in {each}" for each, deviation in pairs if deviation)
        note(f"{path}: has noise of {found}, which is taken out for training; `noise: 0` keeps it")
    if data.mask:
        runs = "every frame" if data.mask == "fixed" else "every frame of some run"
        note(
            f"{path}: {ever.any(axis=-1).sum():,} of {math.prod(data.grid):,} points are "
            f"missing in {runs}, and are taken as a mask"
        )


def _require_apart(test_path: Path, path: Path, entry: LocalFile) -> None:
    trained_on = {file.resolve() for file in files_at(path, entry.glob)}
    for file in files_at(test_path, entry.glob):
        if file.resolve() in trained_on:
            raise OrthoSolverError(f"{file}: is in data.test_files, but is also trained on")


def _check_size(path: Path, count: int) -> None:
    advice = "lower size.points or data.frames_out, or raise a stride"
    if count > MOST_VALUES_PER_TRAJECTORY:
        raise OrthoSolverError(
            f"{path}: a trajectory would have {count:,} values, past the limit of "
            f"{MOST_VALUES_PER_TRAJECTORY:,}; {advice}"
        )
    require_memory(8 * COPIES_IN_MEMORY * count, f"{path}: a trajectory", advice)
