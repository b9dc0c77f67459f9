"""A folder's files as one set of trajectories. They may be runs, frames or variables."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from orthosolver.config.schema import Reading
from orthosolver.data.io.arrays import ONLY_NAME, Arrays, described, squeezed
from orthosolver.data.io.coordinates import fields_among
from orthosolver.data.io.formats import (
    SUFFIXES,
    TABLE_SUFFIXES,
    is_forecast,
    is_store,
    open_arrays,
    open_file,
    refusing_damage,
)
from orthosolver.data.io.groups import read_arrays
from orthosolver.data.io.joining import Member, in_order, joined
from orthosolver.data.io.query import Query
from orthosolver.data.io.trajectories import Trajectories
from orthosolver.data.io.vtk import SERIES_SUFFIXES
from orthosolver.data.metadata.dataset import Metadata
from orthosolver.utils.errors import OrthoSolverError, note, warn


def files_at(path: Path, glob: str | None) -> list[Path]:
    """The file itself, or a folder's in natural order. A Zarr store or an OpenFOAM case counts as
    a file.

    Forecasts that lie among other files are left out.
    """
    if path.is_file() or is_store(path):
        return [path]
    if not path.is_dir():
        raise OrthoSolverError(f"{path}: no such file or folder")
    found = [
        file
        for file in path.glob(glob or "*")
        if is_store(file) or (file.is_file() and (glob or file.suffix.lower() in SUFFIXES))
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]
    if not glob:  # a series has its parts beside it, and a table is likely to be about the data
        found = [file for file in found if file.suffix.lower() in SERIES_SUFFIXES] or found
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
    path: Path, reading: Reading | None = None, model: Metadata | None = None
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
    if len(files) > 1 and query.points:
        of_mesh = [
            Path(each).resolve() for each in (query.points, query.cells) if isinstance(each, str)
        ]
        files = [file for file in files if file.resolve() not in of_mesh]
    if len(files) == 1:
        return stack.enter_context(open_file(files[0], query))
    if query.join == "variables" or are_named_for_variables(files, query):
        sets = sets_of_files(files, path, insist=True)
    else:
        try:
            members = [Member(str(file), partial(open_file, file, query)) for file in files]
            found = joined(members, query.join, path, stack, is_listed=is_listed)
            return found if is_listed else _with_doubt(found, path, files, query)
        except OrthoSolverError:  # as where each file has another variable
            if not (sets := sets_of_files(files, path, insist=False)):
                raise
    members = [Member(str(own[0]), partial(open_together, own, query)) for own in sets]
    found = joined(members, query.join, path, stack, is_listed=is_listed)
    remark = f"{path}: read {', '.join(file.name for file in sets[0])} as variables of the same run"
    return replace(found, remarks=(*found.remarks, *[remark] * (query.join != "variables")))


def _with_doubt(found: Trajectories, path: Path, files: list[Path], query: Query) -> Trajectories:
    if query.join or not may_be_variables(files):
        return found
    remark = f"{path}: read each file as a run; if each is a variable, state `join: variables`"
    return replace(found, remarks=(*found.remarks, remark))


def are_named_for_variables(files: Sequence[Path], query: Query) -> bool:
    """An .npy file does not name its array, so only the user or a model can tell."""
    wanted, names = set(query.wanted), set(map(_name_of, files))
    return _are_npy(files) and len(names) > 1 and bool(wanted) and wanted <= names


def may_be_variables(files: Sequence[Path]) -> bool:
    return _are_npy(files) and not any(re.search(r"\d", file.stem) for file in files)


def sets_of_files(files: Sequence[Path], place: Path, *, insist: bool) -> list[tuple[Path, ...]]:
    """Each set has every variable once. There are none unless the files hold different fields."""
    families: dict[frozenset[str], list[Path]] = {}
    for file in files:
        with _arrays_of(file, by_name=insist) as arrays, refusing_damage(str(file)):
            fields = fields_among(arrays.all())
        rank = max((len(squeezed(array)) for array in fields), default=0)
        names = frozenset(str(array.name) for array in fields if len(squeezed(array)) == rank)
        families.setdefault(names, []).append(file)
    every = [name for names in families for name in names]
    # u_run1 and u_run2 are no two variables.
    are_numbered = len({re.sub(r"\d+", "", name) for name in every}) < len(families)
    if len(families) < 2 or len(set(every)) < len(every) or (are_numbered and not insist):
        if insist:
            raise OrthoSolverError(f"{place}: `join: variables` needs other fields in each file")
        return []
    most = max(families.values(), key=len)
    for own in families.values():
        if len(own) not in (1, len(most)):
            raise OrthoSolverError(
                f"{place}: has {len(most)} files like {most[0].name}, but {len(own)} like "
                f"{own[0].name}; each variable needs the same number"
            )
    return [tuple(own[n % len(own)] for own in families.values()) for n in range(len(most))]


@contextmanager
def open_together(files: Sequence[Path], query: Query) -> Iterator[Trajectories]:
    with ExitStack() as stack:
        parts = [stack.enter_context(_arrays_of(file, by_name=True)) for file in files]
        place = f"{files[0]} with {', '.join(file.name for file in files[1:])}"
        if _are_npy(files) and not query.wanted:
            others = (*query.not_fields, "time", "times", "t")
            names = (name for name in map(_name_of, files) if name not in others)
            query = replace(query, variables=tuple(names))
        with refusing_damage(place):
            found = read_arrays(Arrays.merged(place, parts), query)
        yield found


@contextmanager
def _arrays_of(file: Path, *, by_name: bool) -> Iterator[Arrays]:
    with open_arrays(file) as arrays:
        if by_name and _are_npy([file]):
            only = described(arrays.numeric(ONLY_NAME), _name_of(file))
            arrays = Arrays.of(arrays.place, [only])
        yield arrays


def _are_npy(files: Sequence[Path]) -> bool:
    return all(file.suffix.lower() == ".npy" for file in files)


def _name_of(file: Path) -> str:
    """density, of density_003.npy."""
    return re.sub(r"[_-]\d+$", "", file.stem)
