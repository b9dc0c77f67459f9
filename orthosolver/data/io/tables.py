"""A pandas table as an xarray Dataset, by its index, and a result as such a table again.

A long table has a row for each time and point, and a column for each variable. A wide one has a row
for each time, and a column for each point.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from orthosolver.config.schema import SPACE
from orthosolver.data.io.arrays import ONLY_NAME
from orthosolver.data.io.dates import as_numbers
from orthosolver.data.io.dimensions import role_by_name
from orthosolver.utils.errors import OrthoSolverError

Pandas: TypeAlias = "pd.DataFrame | pd.Series[Any]"
Levels: TypeAlias = "dict[str, pd.Index[Any]]"  # by dimension, the label of each row or column

_KEYS = (
    "time",
    "sample",
    *SPACE,
    "level",
    "channel",
)  # in the order that columns are tried as keys
LEAST_FILLED = 0.02  # of the grid that the keys span; the rest is masked


def is_table(source: object) -> bool:
    """One with no labels at all is only an array."""
    if not isinstance(source, pd.DataFrame | pd.Series):
        return False
    return not all(_only_counts(each) and each[:1].tolist() == [0] for each in source.axes)


@dataclass(frozen=True, eq=False)
class Table:
    dataset: xr.Dataset
    source: Pandas
    rows: Levels
    columns: Levels  # none in a long table
    moved: list[Hashable]  # the source's columns that became its index

    @classmethod
    def of(
        cls, source: Pandas, place: str, apart: Sequence[str] = (), *, is_data: bool = True
    ) -> "Table":
        """`apart` names columns of a wide table that are no points. An index of no known name is
        taken for time and columns for space, if this `is_data` and not an input."""
        frame = (
            source.to_frame(source.name or ONLY_NAME) if isinstance(source, pd.Series) else source
        )
        if frame.empty:
            raise OrthoSolverError(f"{place}: the table is empty")
        frame, moved = _with_keys(frame)
        is_by_column = frame.columns.nlevels == 1 and _role("", frame.columns, place) == "time"
        rows = _levels(
            frame.index, ["x" if is_by_column else "time"] if is_data else ["index"], place
        )
        has_space = any(_role(name, rows[name], place) in (*SPACE, "level") for name in rows)
        columns: Levels = {}
        beside = frame[[name for name in frame.columns if name in apart]]
        if (
            isinstance(source, pd.Series)
            or (has_space and frame.columns.inferred_type == "string" and not is_by_column)
            or (not is_data and frame.shape[1] == 1)
        ):
            beside = frame
        else:
            frame = frame.drop(columns=beside.columns)
            unnamed = (
                ["time"]
                if has_space and "time" not in rows
                else [a for a in SPACE if a not in rows]
            )
            columns = _levels(frame.columns, unnamed if is_data else ["columns"], place)
        coordinates, places = _grid(rows, place)
        variables = {}
        for name in beside.columns:
            if (values := _numbers(beside[[name]], place, may_be_text=not columns)) is not None:
                variables[str(name)] = _reduced(
                    _filled(values[:, 0], coordinates, places), beside.shape[1] > 1
                )
        if columns:
            across, at = _grid(columns, place)
            places = (*(each[:, None] for each in places), *at)
            coordinates |= across
            values = _numbers(frame, place, may_be_text=False)
            variables[ONLY_NAME] = _filled(np.asarray(values), coordinates, places)
        dataset = xr.Dataset(variables, coordinates)
        for levels, role in ((rows, "T"), (columns, "X")) if is_data and columns else ():
            unknown = [name for name in levels if not _role(name, levels[name], place)]
            if len(unknown) == 1 and not has_space:
                dataset[unknown[0]].attrs["axis"] = role
        return cls(dataset, source, rows, columns, moved)

    def answer(self, result: xr.Dataset, time: str) -> Pandas:
        """`result` has these dimensions, with other times."""
        keys = [*self.rows, *self.columns]
        names = [name for name in result.data_vars if name in self.dataset.data_vars]
        if time not in keys:  # the table was a single frame
            return result[names].to_dataframe()
        frame = result[names].to_dataframe(dim_order=keys).reset_index()
        if "valid_time" in frame.columns and "valid_time" not in keys:
            frame[time] = frame["valid_time"]
        table: Any = frame.set_index(keys)[names]
        if self.columns:
            table = table[ONLY_NAME].unstack(list(self.columns), sort=False)
        sides = zip((self.rows, self.columns), self.source.axes, strict=False)
        for axis, (levels, given) in enumerate(side for side in sides if side[0]):
            others = {name: each for name, each in levels.items() if name != time}
            own = table.axes[axis].to_frame()
            if len(others) == len(levels):
                wanted = (
                    pd.MultiIndex.from_arrays([*others.values()])
                    if len(others) > 1
                    else next(iter(others.values()))
                )
                table = table.reindex(wanted, axis=axis)
            elif others:  # as over land, the source may lack rows
                known = pd.MultiIndex.from_frame(own[list(others)]).isin(
                    pd.MultiIndex.from_arrays([*others.values()])
                )
                table = table.loc(axis=axis)[known]
            if axis or not self.moved:
                table.axes[axis].names = given.names
        if isinstance(self.source, pd.Series):
            return table.iloc[:, 0].rename(self.source.name)  # type: ignore[no-any-return]
        if self.moved:
            table.index.names = self.moved
            table = table.reset_index()
        return table  # type: ignore[no-any-return]


def _only_counts(index: "pd.Index[Any]") -> bool:
    return isinstance(index, pd.RangeIndex) and index.name is None and index.step == 1


def _with_keys(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[Hashable]]:
    """An index that says nothing gives way to the columns that tell the rows apart."""
    if (
        frame.index.names != [None]
        or frame.index.dtype.kind not in "iu"
        or frame.columns.nlevels > 1
    ):
        return frame, []
    roles = {name: role_by_name(name) for name in frame.columns}
    dated = [name for name in frame.columns[:1] if _role("", pd.Index(frame[name]), "") == "time"]
    keys: list[Hashable] = []
    for role in _KEYS:
        # `t` beside `time` is a temperature.
        options = sorted(
            (name for name in roles if roles[name] == role), key=lambda n: -len(str(n))
        )
        for name in (options or dated * (role == "time"))[: None if role == "sample" else 1]:
            is_single = role == "sample" and frame[name].nunique() == 1
            if not keys or is_single or frame.duplicated(keys).any():
                keys.append(name)
    keys = [name for name in frame.columns if name in keys]
    return (frame.set_index(keys), keys) if keys else (frame, [])


def _role(name: str, labels: "pd.Index[Any]", place: str) -> str:
    if role := role_by_name(name):
        return role
    is_text = labels.inferred_type == "string"
    few = xr.Variable("", labels[:1] if is_text else labels)
    try:
        return "time" if "units" in as_numbers(few, name, place).attrs else ""
    except OrthoSolverError:  # one date alone may be ambiguous
        return "time"


def _levels(index: "pd.Index[Any]", unnamed: Sequence[str], place: str) -> Levels:
    """Those that have no name are time if they are dates, and else take one of `unnamed`."""
    levels, free = {}, [name for name in unnamed if name not in index.names]
    for number, name in enumerate(index.names):
        labels = index.get_level_values(number).infer_objects()
        if name is None and _role("", labels, place):
            name = "time"
        elif name is None and index.nlevels > 1 and labels.inferred_type == "string":
            name = "variable"
        elif name is None and not (
            index.nlevels == 1 or len(free) >= index.names[number:].count(None)
        ):
            raise OrthoSolverError(
                f"{place}: name the levels of its index, as sample, time, x, y or z"
            )
        levels[str(free.pop(0) if name is None else name)] = labels
    return levels


def _grid(levels: Levels, place: str) -> tuple[dict[str, "pd.Index[Any]"], tuple[np.ndarray, ...]]:
    """The values along each dimension, and where each row lies among them."""
    coordinates, places = {}, []
    for name, labels in levels.items():
        if labels.hasnans:
            raise OrthoSolverError(
                f"{place}: its `{name}` is missing in row {labels.isna().argmax() + 1:,}"
            )
        own, role = labels.unique(), _role(name, labels, place)
        numbers = as_numbers(xr.Variable(name, own), name, place).values
        if role in SPACE and (odd := _odd_among_numbers(own)) is not None:
            raise OrthoSolverError(f"{place}: `{name}` has '{odd}' among its numbers")
        keeps_order = role in ("sample", "channel") or (
            role != "time" and own.is_monotonic_decreasing
        )
        if numbers.dtype.kind in "fiu" and not keeps_order:
            own = own[np.argsort(numbers)]
        elif role == "time" and numbers.dtype.kind not in "fiu" and len(levels) > 1:
            raise OrthoSolverError(
                f"{place}: `{name}` has {own[0]!r}, which is no number and no date"
            )
        coordinates[name] = (pd.Index(own.tolist()) if own.dtype == "category" else own).rename(
            name
        )
        places.append(own.get_indexer(labels))
    rows = pd.MultiIndex.from_arrays(places)
    if rows.has_duplicates:
        twice = ", ".join(
            f"{name} = {each[int(rows.duplicated().argmax())]}" for name, each in levels.items()
        )
        raise OrthoSolverError(
            f"{place}: has several entries for {twice}; name what tells them apart as sample, "
            "time, x, y or z, or make it part of the index"
        )
    sizes = [len(each) for each in coordinates.values()]
    if len(rows) < LEAST_FILLED * math.prod(sizes):
        counts = " by ".join(
            f"{n:,} values of {name}" for name, n in zip(levels, sizes, strict=True)
        )
        raise OrthoSolverError(
            f"{place}: its {len(rows):,} rows do not lie on a grid: they have {counts}"
        )
    _require_common_start(levels, places, place)
    return coordinates, tuple(places)


def _odd_among_numbers(labels: "pd.Index[Any]") -> object:
    """Points have either names or numbers. None if these do."""
    is_number = np.isfinite(pd.to_numeric(labels.to_numpy(object), errors="coerce").astype(float))
    return labels[int(is_number.argmin())] if 0.5 < is_number.mean() < 1 else None


def _require_common_start(levels: Levels, places: Sequence[np.ndarray], place: str) -> None:
    by_role = {
        _role(name, levels[name], place): own for name, own in zip(levels, places, strict=True)
    }
    if {"sample", "time"} <= set(by_role) and pd.Series(by_role["time"]).groupby(
        by_role["sample"]
    ).min().any():
        raise OrthoSolverError(
            f"{place}: its runs start at different times; give a table for each run"
        )


def _numbers(frame: pd.DataFrame, place: str, *, may_be_text: bool) -> np.ndarray | None:
    """None for a column that has only text, or dates."""
    for name, column in frame.items():
        if column.dtype.kind in "fiubc":
            continue
        is_wrong = pd.to_numeric(column.astype(object), errors="coerce").isna() & column.notna()
        if (
            may_be_text
            and (column.dtype.kind in "mM" or is_wrong.sum() == column.count())
            and not column.astype(str).str.match(r"\W?\d[\d.,' ]*\S{0,4}$").all()
        ):
            return None
        if is_wrong.any():
            raise OrthoSolverError(
                f"{place}: the column `{name}` has {column[is_wrong].iloc[0]!r} in row "
                f"{is_wrong.argmax() + 1:,}, which is no number"
            )
    is_complex = any(each.kind == "c" for each in frame.dtypes)
    return frame.astype(complex if is_complex else float).to_numpy()


def _filled(
    values: np.ndarray, coordinates: dict[str, "pd.Index[Any]"], places: tuple[np.ndarray, ...]
) -> xr.Variable:
    grid = np.full([len(each) for each in coordinates.values()], np.nan, values.dtype)
    grid[places] = values
    return xr.Variable(list(coordinates), grid)


def _reduced(variable: xr.Variable, may_reduce: bool) -> xr.Variable:
    """A long table repeats a parameter at every point, and the terrain at every time."""
    for axis in reversed(range(variable.ndim)) if may_reduce else ():
        low, high = (end.reduce(variable.values, axis) for end in (np.fmin, np.fmax))
        if variable.shape[axis] > 1 and np.array_equal(low, high, equal_nan=True):
            variable = xr.Variable(variable.dims[:axis] + variable.dims[axis + 1 :], low)
    return variable
