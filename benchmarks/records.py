"""The studies' records: a JSON file for each part, in reports/studies/STUDY/."""

import json
from pathlib import Path
from typing import Any, TypeAlias

from benchmarks.measure import ROOT
from orthosolver.utils import paths

Record: TypeAlias = dict[str, Any]

FOLDER = ROOT / paths.REPORTS / "studies"


def path_of(study: str, part: str) -> Path:
    return FOLDER / study / f"{part}.json"


def read(study: str, part: str) -> Record:
    """Empty if that part has not run."""
    path = path_of(study, part)
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def read_all(study: str) -> dict[str, Record]:
    return {path.stem: read(study, path.stem) for path in sorted((FOLDER / study).glob("*.json"))}
