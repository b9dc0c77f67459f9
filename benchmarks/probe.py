"""Run every training of the pipeline for a few steps on a little data, and
write a digest of each result. Two versions of the code that compute alike write the same."""

import argparse
import contextlib
import tempfile
from dataclasses import replace
from pathlib import Path

import safetensors.torch

from orthosolver.config.params import load_params
from orthosolver.config.schema import Params
from orthosolver.pipeline.jobs import Job, jobs_on
from orthosolver.pipeline.training import run_job
from orthosolver.utils import paths
from orthosolver.utils.digests import digest
from orthosolver.utils.files import read_record, write_json
from orthosolver.utils.progress import without_progress
from stages import download, preprocess

TRAJECTORIES = 10
# Enough for the optimizer to renew its basis, and for the loss weights to move.
SHORT = {"steps": 12, "epochs": None, "validations": 2, "compile": False, "processes": 1}
DWA_PERIOD = 3


def shrunk(params: Params) -> Params:
    return replace(
        params,
        size=params.size | {"trajectories": TRAJECTORIES},
        train=params.train | SHORT,
        objective=params.objective | {"dwa": {"period": DWA_PERIOD}},
    )


def numbers(params: Params, job: Job) -> str:
    """Of the weights and the validation errors. It works in the current folder."""
    params, run = shrunk(params), job.run
    if not paths.prepared_folder(run.dataset).exists():
        download.main(params, run.dataset)
        preprocess.main(params, run.dataset)
    run_job(params, job)
    record = read_record(run.folder / paths.TRAINING_FILE, paths.RECORD_VERSION)
    if "diverged" in record:
        return "diverged"
    weights = safetensors.torch.load_file(run.folder / paths.MODEL_FILE)
    values = {name: each.numpy().tobytes().hex() for name, each in weights.items()}
    return digest([values, record["validation"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out, params = parser.parse_args().out.absolute(), load_params(paths.PARAMS)
    jobs = [job for dataset in params.datasets for job in jobs_on(params, dataset)]
    with without_progress(), tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_json(out, {job.stage: numbers(params, job) for job in jobs})


if __name__ == "__main__":
    main()
