import json
import subprocess
import sys

import pandas as pd
import pytest
import torch

import orthosolver
from orthosolver.utils.paths import MODEL_FILE, TRAINING_FILE, Run
from stages import train
from tests.helpers import ROOT, prepare_waves
from tests.repository import ENVIRONMENT

RUN = Run("waves", "main", "orthosolver", 0)
TRAIN = "train"
STAGE = ("-m", "stages.train", "--dataset", "waves", "--seed", "0")
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def python(*arguments):
    environment = ENVIRONMENT | {"PYTHONPATH": str(ROOT), "GLOO_SOCKET_IFNAME": LOOPBACK}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def results():
    record = json.loads((RUN.folder / TRAINING_FILE).read_text())
    return orthosolver.load(RUN.folder / MODEL_FILE).state_dict(), record


def test_two_processes_match_one_at_the_same_global_batch(project):
    settings = {
        f"{TRAIN}.steps": 20,
        f"{TRAIN}.input_noise": 0.05,
        f"{TRAIN}.symmetries": ["shift"],
        # SOAP would magnify rounding, in the directions that a gradient does not span.
        f"{TRAIN}.optimizer": "adamw",
        "objective.every": 2,  # so that there are steps of both kinds
        "objective.weights.mi": 1,
        "objective.club": {
            "width": 8,
            "lr": 0.03,
            "steps": 2,
            "share_of_points": 0.5,
        },
    }
    prepare_waves(project(settings))
    train.main(project(settings), "waves", 0)
    alone, alone_record = results()

    project(settings | {f"{TRAIN}.processes": 2})
    finished = python(*STAGE)
    assert finished.returncode == 0, finished.stderr
    together, record = results()
    assert "in each of 2 processes" in record["hardware"]
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=0)
    # The `mi` curve follows the CLUB estimator, and the weights follow DWA.
    for curve in ("losses", "weights"):
        ours, expected = (pd.DataFrame(each[curve]) for each in (record, alone_record))
        pd.testing.assert_frame_equal(ours, expected, rtol=1e-3)
        assert ours.loc["mi"].nunique() >= 5


def test_torchrun_must_start_as_many_processes_as_params_says(project, monkeypatch):
    params = project()
    prepare_waves(params)
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "a run")
    monkeypatch.setenv("WORLD_SIZE", "4")
    with pytest.raises(orthosolver.OrthoSolverError, match="is 1, but torchrun started 4"):
        train.main(params, "waves", 0)
