"""Train the compact form and its peers on each problem, and on any files from elsewhere."""

import argparse
from pathlib import Path

from benchmarks import study
from benchmarks.compact import measures, ordered
from benchmarks.compact.page import publish
from benchmarks.compact.problems import PROBLEMS, from_elsewhere
from benchmarks.measure import ROOT
from orthosolver.utils import paths

NAME = "compact"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = [*PROBLEMS, *(f"ordered_{name}" for name in ordered.DATASETS)]
    parser.add_argument("files", type=Path, nargs="*", metavar="FILE")
    parser.add_argument("--only", nargs="*", choices=parts, default=parts, help="and the files")
    flags = parser.parse_args()
    problems = PROBLEMS | {path.stem: from_elsewhere(path) for path in flags.files}
    for name in (*flags.only, *(path.stem for path in flags.files)):
        if name in problems:
            study.keep(NAME, name, measures.measure(name, problems[name]))
        else:
            study.keep(NAME, name, ordered.measure(name.removeprefix("ordered_")))
    publish(ROOT / paths.REPORTS / "studies" / NAME)


if __name__ == "__main__":
    main()
