"""The page's markup."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from orthosolver.report.document import (
    Block,
    Bullets,
    Conclusion,
    Detail,
    Heading,
    Part,
    Picture,
    Table,
    Terms,
    Viewer,
    cell_text,
    flattened,
)
from orthosolver.report.page.viewer import palettes, panel_content
from orthosolver.report.verdicts import FAILS, HOLDS

STYLE, SCRIPTS = "page.css", ("plots.js", "viewer.js", "page.js")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_VERDICT_CLASSES = {HOLDS: "holds", FAILS: "fails"}
MOST_COLUMNS_ON_A_PHONE = 3


def page_text(blocks: Sequence[Block]) -> str:
    from plotly.offline import get_plotlyjs  # only the page needs it

    title = next(each.text for each in flattened(blocks) if isinstance(each, Heading))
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
{asset(STYLE)}</style>
</head>
<body data-palettes="{_json(palettes())}">
<nav aria-label="Sections"></nav>
<main>
<noscript><p>The pictures need JavaScript.</p></noscript>
{_blocks(blocks)}
</main>
<script>{get_plotlyjs()}</script>
<script type="module">
{"".join(map(asset, SCRIPTS))}</script>
</body>
</html>
"""


def asset(name: str) -> str:
    return files("orthosolver.report.page").joinpath(name).read_text(encoding="utf-8")


def _blocks(blocks: Iterable[Block]) -> str:
    return "\n".join(map(_block, blocks))


def _block(block: Block) -> str:
    match block:
        case Heading(level, text, short):
            return f'<h{level} data-short="{escape(short)}">{escape(text)}</h{level}>'
        case Conclusion(text):
            return f'<p class="conclusion">{escape(text)}</p>'
        case Terms(meanings):
            pairs = (f"<dt>{escape(k)}</dt><dd>{escape(v)}</dd>" for k, v in meanings.items())
            return f"<dl>{''.join(pairs)}</dl>"
        case Bullets(items):
            return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>"
        case Table():
            return _table(block)
        case Picture():
            rows = (_json([panel_content(panel) for panel in row]) for row in block.rows)
            inner = "".join(f'<div class="panels" data-panels="{row}"></div>' for row in rows)
            return f'<figure aria-label="{escape(block.title)}">{inner}</figure>'
        case Viewer(content):
            return f'<div class="viewer" data-content="{_json(content)}"></div>'
        case Detail(title, inside):
            return f"<details><summary>{escape(title)}</summary>{_blocks(inside)}</details>"
        case Part(dataset, inside):
            heading = f"<h2>{escape(dataset)}</h2>"
            return f'<section data-dataset="{escape(dataset)}">{heading}{_blocks(inside)}</section>'
    return f"<p>{escape(block)}</p>"


def _json(content: object) -> str:
    return escape(json.dumps(content, separators=(",", ":")))


def _table(table: Table) -> str:
    """On a phone, each row of a wide table becomes a card, whose lines have the columns' names."""

    def row(tag: str, texts: Iterable[str]) -> str:
        cells = []
        for n, (name, text) in enumerate(zip(table.header, texts, strict=True)):
            kind = _VERDICT_CLASSES.get(text, "words") if n < table.labels else "figure"
            kind = "command" if name == "Command" and tag == "td" else kind
            cells.append(f'<{tag} class="{kind}" data-name="{escape(name)}">{escape(text)}</{tag}>')
        return f"<tr>{''.join(cells)}</tr>"

    body = "\n".join(row("td", map(cell_text, cells)) for cells in table.rows)
    is_wide = len(table.header) + table.labels - 1 > MOST_COLUMNS_ON_A_PHONE
    return (
        f'<div class="table{" cards" * is_wide}"><table aria-label="{escape(table.title)}">'
        f"<thead>{row('th', table.header)}</thead><tbody>\n{body}\n</tbody></table></div>"
    )
