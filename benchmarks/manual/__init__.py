"""Make the tables of the README and the manual from the studies' records."""

import re
from pathlib import Path

from benchmarks.manual.tables import TABLES, verdicts_as_csv
from benchmarks.measure import ROOT
from orthosolver.utils import paths
from orthosolver.utils.files import write_text

PAGES = (ROOT / "README.md", ROOT / "docs" / "results.md", ROOT / "reports/studies/README.md")
_PLACE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def texts() -> dict[Path, str]:
    """What each file holds when it is up to date."""

    def filled(page: Path) -> str:
        text = page.read_text(encoding="utf-8")
        return _PLACE.sub(lambda found: f"{found[1]}\n{TABLES[found[2]]()}\n\n{found[3]}", text)

    return {page: filled(page) for page in PAGES} | {paths.STUDY_VERDICTS: verdicts_as_csv()}


def renew() -> None:
    for path, text in texts().items():
        if text != path.read_text(encoding="utf-8"):
            write_text(path, text)
