"""A table as LaTeX, for the booktabs package."""

from collections.abc import Iterable

from orthosolver.report.document import Table, cell_text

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
        rf"\caption{{{escape(f'{table.title}. {table.provenance}')}}}",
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


def escape(text: str) -> str:
    return " ".join(text.split()).translate(_ESCAPES)


def _row(cells: Iterable[str]) -> str:
    return " & ".join(map(escape, cells)) + r" \\"
