"""`init`, the pipeline, and `predict`, on files from elsewhere as they are."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch

from benchmarks import study
from orthosolver.api.forecaster import Forecaster, load_forecaster
from orthosolver.data.prepared import read_split
from orthosolver.surrogate.scoring import rollout_error
from orthosolver.training.references import fitted_references
from orthosolver.utils import paths
from orthosolver.utils.devices import describe
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.files import md5, read_record

NAME = "mine"  # what `init` calls a dataset
KEPT = ("rel_l2", "skill_persistence", "skill_climatology", "anomaly_correlation", "physical_rmse")


def run(folder: Path, *command: object) -> None:
    if subprocess.run([sys.executable, "-m", *map(str, command)], cwd=folder).returncode:
        raise OrthoSolverError(f"{command[0]} {command[1]} failed; its message is above")


def references(prepared: Path, model: Forecaster) -> dict[str, float]:
    """The lowest test error of each kind of reference forecast, over its sizes and frames read.
    To choose on the test split favours them, which our model has to match without that."""
    test, lowest = read_split(prepared, "test"), dict[str, float]()
    for frames in {1, min(3, model.config.data.frames_in)}:
        for reference in fitted_references(prepared, frames, ()):
            error = rollout_error(reference.model, test)
            lowest[reference.shape.kind] = min(lowest.get(reference.shape.kind, math.inf), error)
    return lowest


def measure(file: Path, project: Path) -> dict[str, Any]:
    """A `project` that exists is resumed."""
    start = time.monotonic()
    if not project.exists():
        run(project.parent, "orthosolver", "init", project, "--data", file)
    run(project, "dvc", "repro")
    model = paths.Run(NAME, "main", "orthosolver", 0).folder / paths.MODEL_FILE
    run(project, "orthosolver", "predict", model, file, "--steps", 12, "--out", "later.nc")
    metrics = json.loads((project / paths.REPORTS / "detailed_metrics.json").read_text())[NAME]
    scores = project / paths.results_folder(NAME, "main") / paths.SCORES_FILE
    record = read_record(scores, paths.RECORD_VERSION)
    trained = load_forecaster(project / model)
    return {
        "file": file.name,
        "md5": md5(file),
        "hardware": describe(torch.device("cpu")),
        "minutes": round((time.monotonic() - start) / 60, 1),
        "data": {key: record["data"][key] for key in ("grid", "frames_out", "trajectories")},
        "floor": trained.config.reference and str(trained.config.reference),
        "is_floor_alone": bool(trained.reference),
        "floors": references(project / paths.prepared_folder(NAME), trained),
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
