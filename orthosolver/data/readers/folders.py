"""Join a folder's files into one set of trajectories."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from orthosolver.config.schema import Reading
from orthosolver.data.readers import families
from orthosolver.data.readers.forecasts import is_forecast
from orthosolver.data.readers.joining import Member, joined
from orthosolver.data.readers.ordering import natural
from orthosolver.data.readers.query import Expected, Query
from orthosolver.data.readers.recognize import SUFFIXES, is_zarr, open_file
from orthosolver.data.readers.trajectories import Trajectories
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.notices import note, warn


def files_at(path: Path, glob: str | None) -> list[Path]:
    """The file itself, or a folder's in natural order. A Zarr store counts as a file.

    Forecasts that lie among other files are left out.
    """
    if path.is_file() or is_zarr(path):
        return [path]
    if not path.is_dir():
        raise OrthoSolverError(f"{path}: no such file or folder")
    found = [
        file
        for file in path.glob(glob or "*")
        if is_zarr(file) or (file.is_file() and (glob or file.suffix.lower() in SUFFIXES))
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not found:
        wanted = f"matches {glob}" if glob else f"ends in {', '.join(SUFFIXES)}"
        raise OrthoSolverError(f"{path}: no file in this folder {wanted}")
    found.sort(key=lambda file: natural(file.as_posix()))
    forecasts = dict.fromkeys(filter(is_forecast, found))
    if len(forecasts) in (0, len(found)):
        return found
    others = f", as are {len(forecasts) - 1:,} more" * (len(forecasts) > 1)
    note(f"{next(iter(forecasts))}: is a forecast, so it is left out of the folder's data{others}")
    return [file for file in found if file not in forecasts]


def split_glob(path: Path) -> tuple[Path, str | None]:
    """runs/*.npy as the folder and the pattern. A path that exists is never a pattern."""
    wild = [i for i, part in enumerate(path.parts) if re.search(r"[*?[]", part)]
    wild = [i for i in wild if not Path(*path.parts[: i + 1]).exists()]
    if not wild:
        return path, None
    return Path(*path.parts[: wild[0]]), "/".join(path.parts[wild[0] :])


@contextmanager
def open_trajectories(
    path: Path, reading: Reading | None = None, expected: Expected | None = None
) -> Iterator[Trajectories]:
    query = Query.of(reading, expected)
    files = files_at(path, query.glob)
    with ExitStack() as stack:
        if len(files) == 1:
            found = stack.enter_context(open_file(files[0], query))
        else:
            found = _read_folder(path, files, query, stack)
        for remark in found.remarks:
            warn(remark)
        yield found


def _read_folder(path: Path, files: list[Path], query: Query, stack: ExitStack) -> Trajectories:
    if query.join == "variables" or families.are_named_for_variables(files, query):
        sets = families.sets_of_files(files, path, insist=True)
    else:
        try:
            members = [Member(str(file), partial(open_file, file, query)) for file in files]
            return _with_doubt(joined(members, query.join, path, stack), path, files, query)
        except OrthoSolverError:  # as where each file has another variable
            if not (sets := families.sets_of_files(files, path, insist=False)):
                raise
    members = [Member(str(own[0]), partial(families.open_together, own, query)) for own in sets]
    found = joined(members, query.join, path, stack)
    remark = f"{path}: read {', '.join(file.name for file in sets[0])} as variables of the same run"
    return replace(found, remarks=(*found.remarks, *[remark] * (query.join != "variables")))


def _with_doubt(found: Trajectories, path: Path, files: list[Path], query: Query) -> Trajectories:
    if query.join or not families.may_be_variables(files):
        return found
    remark = f"{path}: read each file as a run; if each is a variable, state `join: variables`"
    return replace(found, remarks=(*found.remarks, remark))
