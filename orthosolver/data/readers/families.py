"""A folder with a file for each variable, or a series of files for each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from orthosolver.data.readers.arrays import ONLY_NAME, Arrays, described, squeezed
from orthosolver.data.readers.coordinates import fields_among
from orthosolver.data.readers.groups import read_arrays
from orthosolver.data.readers.query import Query
from orthosolver.data.readers.recognize import open_arrays, refusing_damage
from orthosolver.data.readers.trajectories import Trajectories
from orthosolver.support.errors import OrthoSolverError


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
            names = (name for name in map(_name_of, files) if name not in query.not_fields)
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
