"""The report as GitHub's Markdown."""

import re
from collections.abc import Iterable, Sequence

from tabulate import tabulate

from orthosolver.report.document import Block, Bullets, Heading, Picture, Table, Viewer, cell_text


def markdown_text(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, blocks)) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(level, text):
            return f"{'#' * level} {escape(text)}"
        case Bullets(items):
            return "\n".join(f"- {escape(item)}" for item in items)
        case Table():
            rows = [[escape(cell_text(cell)) for cell in row] for row in block.rows]
            return markdown_table([*map(escape, block.header)], rows, block.labels)
        case Picture():
            return f"![{escape(block.title)}](figures/{block.name}.png)"
        case Viewer():
            return "[index.html](index.html) plays the rollouts and the modes, in a browser."
    return escape(block)


def escape(text: str) -> str:
    """Keep a user's text from being read as Markdown or HTML."""
    return re.sub(r"([\\`*_\[\]<>|&$~#!@]|:(?! ))", r"\\\1", " ".join(text.split()))


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]], labels: int = 1) -> str:
    alignment = ["left"] * labels + ["right"] * (len(header) - labels)
    return tabulate(rows, header, "pipe", disable_numparse=True, colalign=alignment)
