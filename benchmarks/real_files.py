"""`init`, `dvc repro` and `predict` on files from elsewhere, with no conversion and no setting."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from benchmarks import study
from orthosolver.support import layout
from orthosolver.support.device import describe
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.files import md5, read_record

NAME = "mine"  # what `init` calls a dataset
KEPT = ("rel_l2", "skill_persistence", "skill_climatology", "anomaly_correlation", "physical_rmse")


def run(folder: Path, *command: object) -> None:
    if subprocess.run([sys.executable, "-m", *map(str, command)], cwd=folder).returncode:
        raise OrthoSolverError(f"{command[0]} {command[1]} failed; its message is above")


def measure(file: Path, project: Path) -> dict[str, Any]:
    """A `project` that exists is resumed."""
    start = time.monotonic()
    if not project.exists():
        run(project.parent, "orthosolver", "init", project, "--data", file)
    run(project, "dvc", "repro")
    model = layout.Run(NAME, "main", "orthosolver", 0).folder / layout.MODEL_FILE
    run(project, "orthosolver", "predict", model, file, "--steps", 12, "--out", "later.nc")
    metrics = json.loads((project / layout.REPORTS / "detailed_metrics.json").read_text())[NAME]
    scores = project / layout.results_folder(NAME, "main") / layout.SCORES_FILE
    record = read_record(scores, layout.RECORD_VERSION)
    return {
        "file": file.name,
        "md5": md5(file),
        "hardware": describe(torch.device("cpu")),
        "minutes": round((time.monotonic() - start) / 60, 1),
        "data": {key: record["data"][key] for key in ("grid", "frames_out", "trajectories")},
        "test": {name: {key: metrics[name][key] for key in KEPT} for name in record["runs"]},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE")
    parser.add_argument("--folder", type=Path, help="keep the projects here, to resume or to read")
    flags = parser.parse_args()
    provenance = study.provenance()
    with tempfile.TemporaryDirectory() as temporary:
        folder = (flags.folder or Path(temporary)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        for file in flags.files:
            record = measure(file.absolute(), folder / file.stem)
            study.keep("real_files", file.stem, provenance | record)


if __name__ == "__main__":
    main()
