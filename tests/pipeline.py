"""The whole pipeline without DVC, in the working folder."""

import json
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

from orthosolver.report import drawing
from stages import (
    ablate,
    download,
    evaluate,
    preprocess,
    report,
    train,
    train_baseline,
    train_k,
    train_without,
)


def without_drawing():
    """Drawing takes most of a small report's time."""
    return patch.object(drawing, "save")


def run_stages(params, draw=False):
    for dataset in params.datasets:
        download.main(params, dataset)
        preprocess.main(params, dataset)
        for seed in params.seeds:
            train.main(params, dataset, seed)
            for stage, variants in [
                (train_baseline, params.baselines),
                (train_k, params.ablate.K),
                (train_without, params.ablate.drop),
            ]:
                for variant in variants:
                    stage.main(params, dataset, variant, seed)
        evaluate.main(params, dataset)
        ablate.main(params, dataset)
    with nullcontext() if draw else without_drawing():
        report.main(params)
    metrics = json.loads(Path("reports/metrics.json").read_text())
    return metrics, Path("reports/report.md").read_text()
