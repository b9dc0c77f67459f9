"""A table as CSV: figures as numbers, a spread in a column of its own, and the provenance."""

import csv
import io
from collections.abc import Iterator

from orthosolver.report.document import Cell, Spread, Table


def csv_text(table: Table) -> str:
    text = io.StringIO()
    rows = zip(*_columns(table), strict=True)
    csv.writer(text, lineterminator="\n").writerows(map(_field, row) for row in rows)
    return text.getvalue()


def _columns(table: Table) -> Iterator[list[Cell]]:
    for name, *cells in zip(table.header, *table.rows, strict=True):
        yield [name, *cells]
        if any(isinstance(cell, Spread) for cell in cells):
            deviations = (cell.deviation if isinstance(cell, Spread) else None for cell in cells)
            yield [f"{name}, deviation over seeds", *deviations]
    for key, value in vars(table.provenance).items():
        yield [key, *[value] * len(table.rows)]


def _field(cell: Cell) -> str:
    match cell:
        case None:
            return ""
        case int():
            return str(cell)
        case str():  # a spreadsheet would run text that starts as a formula does
            text = " ".join(cell.split())
            return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
    return f"{cell.mean if isinstance(cell, Spread) else cell:.6g}"
