"""`init`, the pipeline without ablations, and `predict`, on files from elsewhere as they are."""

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
from orthosolver.data.prepared import read_split
from orthosolver.forecast.forecaster import Forecaster
from orthosolver.forecast.loading import load
from orthosolver.forecast.scoring import rollout_error
from orthosolver.support import layout
from orthosolver.support.device import describe
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.files import md5, read_record
from orthosolver.training.floors import fitted_floors

NAME = "mine"  # what `init` calls a dataset
KEPT = ("rel_l2", "skill_persistence", "skill_climatology", "anomaly_correlation", "physical_rmse")


def run(folder: Path, *command: object) -> None:
    if subprocess.run([sys.executable, "-m", *map(str, command)], cwd=folder).returncode:
        raise OrthoSolverError(f"{command[0]} {command[1]} failed; its message is above")


def floors(prepared: Path, model: Forecaster) -> dict[str, float]:
    """The lowest test error of each kind of floor, over all its sizes and the frames that it reads.
    To choose on the test split favours the floors, which our model has to match without that."""
    test, lowest = read_split(prepared, "test"), dict[str, float]()
    for frames in {1, min(3, model.blueprint.data.frames_in)}:
        for floor in fitted_floors(prepared, frames, ()):
            error = rollout_error(floor.model, test)
            lowest[floor.shape.kind] = min(lowest.get(floor.shape.kind, math.inf), error)
    return lowest


def measure(file: Path, project: Path) -> dict[str, Any]:
    """A `project` that exists is resumed."""
    start = time.monotonic()
    if not project.exists():
        run(project.parent, "orthosolver", "init", project, "--data", file)
    run(project, "dvc", "exp", "run", "-S", "ablate.K=[]", "-S", "ablate.drop=[]")
    model = layout.Run(NAME, "main", "orthosolver", 0).folder / layout.MODEL_FILE
    run(project, "orthosolver", "predict", model, file, "--steps", 12, "--out", "later.nc")
    metrics = json.loads((project / layout.REPORTS / "detailed_metrics.json").read_text())[NAME]
    scores = project / layout.results_folder(NAME, "main") / layout.SCORES_FILE
    record = read_record(scores, layout.RECORD_VERSION)
    trained = load(project / model)
    return {
        "file": file.name,
        "md5": md5(file),
        "hardware": describe(torch.device("cpu")),
        "minutes": round((time.monotonic() - start) / 60, 1),
        "data": {key: record["data"][key] for key in ("grid", "frames_out", "trajectories")},
        "floor": trained.floor and str(trained.floor.shape),
        "is_floor_alone": bool(trained.floor and not trained.floor.gain),
        "floors": floors(project / layout.prepared_folder(NAME), trained),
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
