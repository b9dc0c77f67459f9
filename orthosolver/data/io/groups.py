"""A file whose fields are in groups: one for each trajectory, each frame or each split."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from fnmatch import fnmatchcase

from orthosolver.data.io.arrays import MOST_NAMES_SHOWN, Arrays, squeezed
from orthosolver.data.io.joining import Member, in_order, joined, pattern_of
from orthosolver.data.io.meshes import along_mesh, mesh_in, on_mesh
from orthosolver.data.io.plain import read_plain
from orthosolver.data.io.query import Query, as_stated
from orthosolver.data.io.trajectories import Trajectories
from orthosolver.utils.errors import OrthoSolverError, suggest

_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "validation")


def read_arrays(arrays: Arrays, query: Query) -> Trajectories:
    """From the groups that hold the fields, or else from the file as a whole."""

    def read(own: Arrays) -> Trajectories:
        mesh, its_arrays = mesh_in(own, query)
        found = read_plain(own if mesh is None else along_mesh(own, mesh, its_arrays), query)
        found = as_stated(found, query, own.place)
        return found if mesh is None else on_mesh(found, mesh, own.place)

    if not (groups := _groups(arrays, query)):
        return read(arrays)

    def opener(group: str) -> Callable[[], nullcontext[Trajectories]]:
        return lambda: nullcontext(read(arrays.within(group, groups[group])))

    names = list(groups)
    members = [
        Member(f"{arrays.place}, group {group}", opener(group), _split(group))
        for group in (names[number] for number in in_order(names))
    ]
    return joined(members, query.join, arrays.place, ExitStack())


def _groups(arrays: Arrays, query: Query) -> dict[str, list[str]]:
    """The names in each group to read. Groups are joined on their own only where they are numbered
    or named for splits, since `density/data` and `pressure/data` are not two runs."""
    if not query.group and query.variables and all(name in arrays for name in query.variables):
        return {}
    inside: dict[str, list[str]] = {}
    for name in arrays.names():
        parts = name.split("/")
        for depth in range(1, len(parts)):
            inside.setdefault("/".join(parts[:depth]), []).append("/".join(parts[depth:]))
    if query.group:
        pattern = query.group.strip("/")
        same_depth = [group for group in inside if group.count("/") == pattern.count("/")]
        if not (found := [g for g in same_depth if g == pattern or fnmatchcase(g, pattern)]):
            advice = suggest(pattern, inside, MOST_NAMES_SHOWN)
            raise OrthoSolverError(f"{arrays.place}: has no group `{query.group}`; {advice}")
        return {group: inside[group] for group in found}
    wanted = set(query.variables)
    holding = [group for group, names in inside.items() if wanted and wanted <= set(names)]
    found = holding or ([] if wanted else _series(arrays, inside))
    if not (found or wanted) and query.join in ("runs", "frames"):
        outermost = [group for group in inside if "/" not in group]
        found = outermost if len({frozenset(inside[g]) for g in outermost}) < len(outermost) else []
    if len(holding) > 1 and not query.join and len(set(map(_pattern, holding))) > 1:
        raise OrthoSolverError(
            f"{arrays.place}: the groups {', '.join(holding[:MOST_NAMES_SHOWN])} each have "
            f"`{query.variables[0]}`; name one as the `group`, or take all with `join: runs`"
        )
    return {group: inside[group] for group in found}


def _series(arrays: Arrays, inside: dict[str, list[str]]) -> list[str]:
    """The deepest groups that are numbered alike or named for splits, unless the fields are
    elsewhere."""
    by_pattern: dict[str, list[str]] = {}
    for group in inside:
        if _pattern(group.rpartition("/")[2]) != group.rpartition("/")[2]:
            by_pattern.setdefault(_pattern(group), []).append(group)
    series = [
        groups
        for groups in by_pattern.values()
        if (len(groups) > 1 or _split(groups[0]))
        and set.intersection(*(set(inside[g]) for g in groups))
    ]
    if not series:
        return []
    groups = max(series, key=lambda groups: (groups[0].count("/"), len(groups)))
    within = {f"{group}/{name}" for group in groups for name in inside[group]}

    def rank(names: list[str]) -> int:
        return max((len(squeezed(each)) for each in arrays.among(names)), default=0)

    outside = rank([name for name in arrays.names() if name not in within])
    return groups if rank([f"{groups[0]}/{name}" for name in inside[groups[0]]]) >= outside else []


def _pattern(group: str) -> str:
    parts = ("#" if part.lower() in _SPLITS else part for part in group.split("/"))
    return pattern_of("/".join(parts))


def _split(group: str) -> str | None:
    return next(filter(None, (_SPLITS.get(part.lower()) for part in group.split("/"))), None)
