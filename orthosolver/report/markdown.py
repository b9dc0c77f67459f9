"""The report as GitHub's Markdown."""

import re
from collections.abc import Iterable, Sequence

from tabulate import tabulate

from orthosolver.report.document import (
    Block,
    Bullets,
    Conclusion,
    Heading,
    Picture,
    Plain,
    Table,
    Terms,
    Viewer,
    cell_text,
    flattened,
)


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
