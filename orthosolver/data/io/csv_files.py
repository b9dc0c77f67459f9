"""The arrays of a CSV file: a table with a header, or a bare matrix of numbers."""

import csv
import re
from pathlib import Path
from typing import Any

import pandas as pd

from orthosolver.data.io.arrays import ONLY_NAME, Arrays, at_hand
from orthosolver.data.io.query import Query
from orthosolver.data.io.tables import Table
from orthosolver.data.io.xarrays import dataset_arrays
from orthosolver.utils.errors import OrthoSolverError, one_line
from orthosolver.utils.memory import require_memory

BYTES_PER_BYTE = 6  # of the file, while it is parsed
_WITH_UNITS = r"(.*\S)\s*[(\[]([^()\[\]]+)[)\]]"


def csv_arrays(path: Path, query: Query) -> Arrays:
    header, body = _read(path)
    if not any(isinstance(name, str) for name in header):
        matrix = pd.concat([pd.DataFrame([header], columns=body.columns), body]).apply(
            pd.to_numeric, errors="coerce"
        )
        return Arrays.of(str(path), [at_hand(str(path), ONLY_NAME, matrix.to_numpy(float))])
    table, units = _named(header, body, path)
    first, *others = table.columns
    if first == "" or not any(isinstance(name, str) for name in others):
        table = table.set_index(first).rename_axis(first or None)
    dataset = Table.of(table, str(path), query.not_fields).dataset
    for name in units.keys() & dataset.variables.keys():
        dataset[name].attrs["units"] = units[name]
    return dataset_arrays(dataset, str(path))


def csv_table(path: Path) -> tuple[pd.DataFrame, dict[str, str]]:
    """And the units that the names of its columns give."""
    return _named(*_read(path), path)


def _read(path: Path) -> tuple[list[Any], pd.DataFrame]:
    require_memory(
        BYTES_PER_BYTE * path.stat().st_size, str(path), "save it as NetCDF, which is read in parts"
    )
    try:
        return _cells(path)
    except (ValueError, csv.Error) as error:
        raise OrthoSolverError(
            f"{path}: not a table in UTF-8 with one row of names ({one_line(error)})"
        ) from None


def _named(
    header: list[Any], body: pd.DataFrame, path: Path
) -> tuple[pd.DataFrame, dict[str, str]]:
    found = [re.fullmatch(_WITH_UNITS, name) if isinstance(name, str) else None for name in header]
    names = [own[1] if own else name for own, name in zip(found, header, strict=True)]
    table = body.set_axis(pd.Index(names, dtype=object), axis=1)
    if table.columns.has_duplicates:
        raise OrthoSolverError(
            f"{path}: has two columns named `{table.columns[table.columns.duplicated()][0]}`"
        )
    return table, {own[1]: own[2].strip() for own in found if own}


def _cells(path: Path) -> tuple[list[Any], pd.DataFrame]:
    """The first row, and the others. Empty rows and columns are left out."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        number, first = next((each for each in enumerate(file) if _is_row(each[1])), (0, ""))
    separator = max("\t;,", key=lambda each: first.count(each) > 0)
    options: Any = {"sep": separator, "skipinitialspace": True, "encoding": "utf-8-sig"}
    names = next(csv.reader([first], delimiter=separator, skipinitialspace=True))
    body = pd.read_csv(path, header=None, skiprows=number + 1, low_memory=False, **options)
    body = body.dropna(how="all").reset_index(drop=True)
    names += [""] * (body.shape[1] - len(names))
    kept = [n for n in body.columns if names[n].strip() or body[n].notna().any()]
    if len(kept) < sum(map(bool, map(str.strip, names))) or "" in [
        names[n].strip() for n in kept[1:]
    ]:
        raise ValueError(
            f"line {number + 1} has {sum(map(bool, names))} names for {len(kept)} columns"
        )
    header = [
        _as_numbers(pd.Series([names[n].strip()]), separator)[0] if names[n].strip() else ""
        for n in kept
    ]
    return header, body[kept].apply(_as_numbers, separator=separator)


def _is_row(line: str) -> bool:
    """A title or a comment above the table is none."""
    return len(re.findall(r'[^\t;,]*[^\s;,"][^\t;,]*', line)) > 1 and not line.startswith("#")


def _as_numbers(column: "pd.Series[Any]", separator: str) -> "pd.Series[Any]":
    """Where commas do not separate the cells, they may be decimal commas. Text stays as it is."""
    if column.dtype.kind in "fiub":
        return column
    texts = (
        column.astype("string")
        .str.normalize("NFKC")
        .str.replace("\N{MINUS SIGN}", "-")
        .str.strip()
        .replace("", None)
    )
    has_decimal_commas = separator != "," and not texts.str.contains(".", regex=False).any()
    numbers = pd.to_numeric(
        texts.str.replace(",", ".") if has_decimal_commas else texts, errors="coerce"
    )
    return numbers.astype(float) if numbers.count() == texts.count() else texts.astype(object)
