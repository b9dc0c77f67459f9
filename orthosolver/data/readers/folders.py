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
from orthosolver.data.readers.ordering import in_order
from orthosolver.data.readers.query import Query
from orthosolver.data.readers.recognize import SUFFIXES, TABLE_SUFFIXES, is_zarr, open_file
from orthosolver.data.readers.trajectories import Trajectories
from orthosolver.description.dataset import Description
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
    if not glob:  # a table beside other data is more likely to be about it
        found = [file for file in found if file.suffix.lower() not in TABLE_SUFFIXES] or found
    if not found:
        wanted = f"matches {glob}" if glob else f"ends in {', '.join(SUFFIXES)}"
        raise OrthoSolverError(f"{path}: no file in this folder {wanted}")
    found = [found[number] for number in in_order([file.as_posix() for file in found])]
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
    path: Path, reading: Reading | None = None, model: Description | None = None
) -> Iterator[Trajectories]:
    query = Query.of(reading, model)
    with ExitStack() as stack:
        found = read_files(path, files_at(path, query.glob), query, stack)
        for remark in found.remarks:
            warn(remark)
        yield found


def read_files(
    path: Path, files: list[Path], query: Query, stack: ExitStack, *, is_listed: bool = False
) -> Trajectories:
    """`path` names them all in messages. `is_listed` if the user chose their order."""
    if len(files) == 1:
        return stack.enter_context(open_file(files[0], query))
    if query.join == "variables" or families.are_named_for_variables(files, query):
        sets = families.sets_of_files(files, path, insist=True)
    else:
        try:
            members = [Member(str(file), partial(open_file, file, query)) for file in files]
            found = joined(members, query.join, path, stack, is_listed=is_listed)
            return found if is_listed else _with_doubt(found, path, files, query)
        except OrthoSolverError:  # as where each file has another variable
            if not (sets := families.sets_of_files(files, path, insist=False)):
                raise
    members = [Member(str(own[0]), partial(families.open_together, own, query)) for own in sets]
    found = joined(members, query.join, path, stack, is_listed=is_listed)
    remark = f"{path}: read {', '.join(file.name for file in sets[0])} as variables of the same run"
    return replace(found, remarks=(*found.remarks, *[remark] * (query.join != "variables")))


def _with_doubt(found: Trajectories, path: Path, files: list[Path], query: Query) -> Trajectories:
    if query.join or not families.may_be_variables(files):
        return found
    remark = f"{path}: read each file as a run; if each is a variable, state `join: variables`"
    return replace(found, remarks=(*found.remarks, remark))
