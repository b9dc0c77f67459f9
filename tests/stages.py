"""The whole pipeline without DVC, in the working folder."""

import json
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

from orthosolver.pipeline.jobs import jobs_on
from orthosolver.report import write
from stages import ablate, download, evaluate, preprocess, report, train


def without_drawing():
    """Drawing takes most of a small report's time."""
    return patch.object(write, "save")


def run_stages(params, draw=False):
    for dataset in params.datasets:
        download.main(params, dataset)
        preprocess.main(params, dataset)
        for job in jobs_on(params, dataset):
            train.main(params, dataset, job.seed, job.model)
        evaluate.main(params, dataset)
        ablate.main(params, dataset)
    with nullcontext() if draw else without_drawing():
        report.main(params)
    metrics = json.loads(Path("reports/metrics.json").read_text())
    return metrics, Path("reports/report.md").read_text()
