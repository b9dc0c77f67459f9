"""The report as GitHub's Markdown, and its tables as LaTeX for booktabs and as CSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from tabulate import tabulate

from orthosolver.report.document import (
    Block,
    Bullets,
    Cell,
    Conclusion,
    Heading,
    Picture,
    Plain,
    Spread,
    Table,
    Terms,
    Viewer,
    cell_text,
    flattened,
)

_ESCAPES = str.maketrans(
    {each: f"\\{each}" for each in "&%$#_{}"}
    | {each: f"{{{each}}}" for each in "[]*"}  # after a row's end, these would be its arguments
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)
LONGEST_LINE = 30  # characters, past which a column wraps


def markdown_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, flattened(blocks))) + "\n"


def _block(block: Plain) -> str:
    match block:
        case Heading(level, text):
            return f"{'#' * level} {escape(text)}"
        case Conclusion(text):
            return f"**{escape(text)}**"
        case Terms(meanings):
            return "\n".join(f"- **{escape(k)}**: {escape(v)}" for k, v in meanings.items())
        case Bullets(items):
            return "\n".join(f"- {escape(item)}" for item in items)
        case Table():
            rows = [[escape(cell_text(cell)) for cell in row] for row in block.rows]
            return markdown_table([*map(escape, block.header)], rows, block.labels)
        case Picture():
            return f"![{escape(block.title)}](figures/{block.name}.png)"
        case Viewer():
            return (
                "The page `index.html`, which is written beside this file, plays them in a browser."
            )
    return escape(block)


def escape(text: str) -> str:
    """Keep a user's text from being read as Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&$~#!@]|:(?! ))", r"\\\1", " ".join(text.split()))


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]], labels: int = 1) -> str:
    alignment = ["left"] * labels + ["right"] * (len(header) - labels)
    return tabulate(rows, header, "pipe", disable_numparse=True, colalign=alignment)


def latex_text(table: Table) -> str:
    rows = [[cell_text(cell) for cell in row] for row in table.rows]
    lengths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    columns = ["l"] * table.labels + ["r"] * (len(lengths) - table.labels)
    wrapped = (
        r"p{0.3\linewidth}" if length > LONGEST_LINE else column
        for column, length in zip(columns, lengths, strict=True)
    )
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize",
        rf"\caption{{{_latex_escaped(f'{table.title}. {table.provenance}')}}}",
        rf"\begin{{tabular}}{{{''.join(wrapped)}}}",
        r"\toprule",
        _row(table.header),
        r"\midrule",
        *map(_row, rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex_escaped(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(_latex_escaped, cells)) + r" \\"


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
