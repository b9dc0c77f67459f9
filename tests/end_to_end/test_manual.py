"""The manual builds, and its code runs. The tutorials and the example of a user's own model have
tests of their own."""

import re
import shlex
import sys

import pytest

import orthosolver
from orthosolver.cli.flags import parser
from tests.helpers import ROOT
from tests.repository import run

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
RUN_HERE = ("index.md", "how-to/sensors.md", "how-to/long-rollouts.md", "how-to/train.md")


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_site_builds_strictly_with_the_whole_api_and_every_example(tmp_path):
    run(ROOT, "mkdocs", "build", "--strict", "--site-dir", str(tmp_path))
    api = (tmp_path / "reference" / "api.html").read_text()
    assert [name for name in orthosolver.__all__ if f'id="orthosolver.{name}"' not in api] == []
    assert "--as-source" in (tmp_path / "reference" / "commands.html").read_text()
    pictures = [tmp_path / "examples" / f"{s.stem}.png" for s in DOCS.glob("examples/*.py")]
    assert min(picture.stat().st_size for picture in pictures) > 10_000


def test_the_python_of_the_guides_runs_without_dvc(tmp_path):
    code = [block for page in RUN_HERE for block in blocks(DOCS / page, "python")]
    program = "\n".join(["import sys; sys.modules['dvc'] = None", *code])
    assert float(run(tmp_path, sys.executable, "-c", program).split()[0]) < 0.01


def test_no_page_has_python_that_no_test_runs():
    pages = {p.relative_to(DOCS).as_posix() for p in DOCS.rglob("*.md") if blocks(p, "python")}
    tutorials = {
        f"tutorials/{name}.md"
        for name in ("array", "from-pod", "mesh", "sea-temperature", "sensors")
    }
    assert pages == {*RUN_HERE, *tutorials, "how-to/compare.md"}


@pytest.mark.parametrize(
    "line",
    sorted(
        {
            line
            for page in PAGES
            for line in "".join(blocks(page, "sh")).splitlines()
            if line.startswith("orthosolver ")
        }
    ),
)
def test_each_command_in_the_manual_has_flags_that_exist(line):
    assert callable(parser().parse_args(shlex.split(line, comments=True)[1:]).run)
