"""The report as one HTML file that needs nothing else."""

import base64
import json
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path

from orthosolver.report.document import Block, Bullets, Heading, Picture, Table, Viewer, cell_text
from orthosolver.report.verdicts import FAILS, HOLDS, OPEN

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_VERDICT_CLASSES = {HOLDS: "holds", FAILS: "fails", OPEN: "open"}


def page_text(title: str, blocks: Sequence[Block], figures: Path) -> str:
    """`figures` is the folder that has the pictures' PNG files."""
    style, script = (
        files("orthosolver.report").joinpath(name).read_text(encoding="utf-8")
        for name in ("page.css", "viewer.js")
    )
    body = "\n".join(_block(block, figures) for block in blocks)
    return f"""\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<link rel="icon" href="data:,">
<title>{escape(title)}</title>
<style>
{style}</style>
</head>
<body>
<main>
{body}
</main>
<script type="module">
{script}</script>
</body>
</html>
"""


def _block(block: Block, figures: Path) -> str:
    match block:
        case Heading(level, text):
            return f"<h{level}>{escape(text)}</h{level}>"
        case Bullets(items):
            return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>"
        case Table():
            return _scrolling(block.title, _table(block))
        case Picture():
            png = base64.b64encode((figures / f"{block.name}.png").read_bytes()).decode()
            image = f'<img alt="{escape(block.title)}" src="data:image/png;base64,{png}">'
            return _scrolling(block.title, image)
        case Viewer(content):
            data = escape(json.dumps(content, separators=(",", ":")))
            notice = "<noscript>The viewer needs JavaScript.</noscript>"
            return f'<section class="viewer" data-content="{data}">{notice}</section>'
    return f"<p>{escape(block)}</p>"


def _scrolling(title: str, content: str) -> str:
    """What is wider than a phone scrolls by itself, and the page does not."""
    return f'<div class="wide" role="group" aria-label="{escape(title)}">{content}</div>'


def _table(table: Table) -> str:
    def row(tag: str, cells: Iterable[str]) -> str:
        kinds = (
            (text, _VERDICT_CLASSES.get(text, "words") if n < table.labels else "figure")
            for n, text in enumerate(cells)
        )
        inner = "".join(f'<{tag} class="{kind}">{escape(text)}</{tag}>' for text, kind in kinds)
        return f"<tr>{inner}</tr>"

    body = "\n".join(row("td", map(cell_text, cells)) for cells in table.rows)
    return f"<table><thead>{row('th', table.header)}</thead><tbody>\n{body}\n</tbody></table>"
