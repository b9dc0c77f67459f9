"""MkDocs hooks: the gallery, the commands' help, and the studies that the manual links to."""

import ast
import contextlib
import io
import re
import runpy
import tempfile
from pathlib import Path

import matplotlib
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

from orthosolver import cli

ROOT = Path(__file__).parent.parent
EXAMPLES = sorted((ROOT / "docs" / "examples").glob("*.py"))


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for path in (ROOT / "reports" / "studies").rglob("*"):
        if path.suffix in (".md", ".png"):
            name = path.relative_to(ROOT).as_posix()
            files.append(File.generated(config, name, abs_src_path=str(path)))
    matplotlib.use("agg")
    for script in EXAMPLES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            runpy.run_path(str(script))
            picture = Path(f"{script.stem}.png").read_bytes()
        files.append(File.generated(config, f"examples/{script.stem}.png", content=picture))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    """Links are written for the repository, in which reports/ lies beside docs/ and not inside."""
    if page.file.src_uri.startswith("reports/"):
        return markdown.replace("../docs/", "../")
    markdown = markdown.replace("../reports/", "reports/")
    if "<!-- help -->" in markdown:
        names = re.findall(r"^    (\w+) ", _help(), re.MULTILINE)
        pages = (f"## {name}\n\n```text\n{_help(name)}```" for name in names)
        return markdown.replace("<!-- help -->", "\n\n".join(pages))
    return markdown.replace("<!-- gallery -->", "\n\n".join(map(_example, EXAMPLES)))


def _example(script: Path) -> str:
    text = script.read_text(encoding="utf-8")
    title, about = (ast.get_docstring(ast.parse(text)) or "").split("\n\n", 1)
    code = text.split('"""', 2)[2].strip()
    return f"## {title}\n\n{about}\n\n![{title}]({script.stem}.png)\n\n```python\n{code}\n```"


def _help(*command: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        cli.main([*command, "--help"])
    return text.getvalue()
