"""Train the `full` profile on a benchmark, test it, and write its pretrained model."""

import argparse
import json
import shutil
from pathlib import Path

import torch

from benchmarks import fresh, study
from orthosolver.api.forecaster import Forecaster, load_forecaster
from orthosolver.config.architectures import LEAN, PAPER
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.evaluation.summary import summarize_file
from orthosolver.surrogate.scoring import relative_l2, rollout_batch_size
from orthosolver.surrogate.storage import read_model
from orthosolver.utils.files import atomic, md5

FRESH_SEED = 29


@torch.no_grad()
def on_fresh_runs(model: Forecaster, dataset: str, count: int) -> dict[str, float]:
    data = model.config.data
    path = fresh.simulated(dataset, count, data.frames_in + data.frames_out, FRESH_SEED)
    histories, truths = fresh.history_and_truth(model, path, data.frames_out)
    size = rollout_batch_size(model.surrogate)
    batches = zip(histories.split(size), truths.split(size), strict=True)
    errors = torch.cat([relative_l2(model.surrogate.rollout(h, t.shape[1]), t) for h, t in batches])
    found = {"median": errors.median(), "99%": errors.quantile(0.99), "worst": errors.max()}
    return {"runs": len(errors), "seed": FRESH_SEED} | {k: v.item() for k, v in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=PUBLISHED)
    parser.add_argument(
        "--files", type=Path, help="also test on this folder's file of that benchmark"
    )
    parser.add_argument(
        "--shipped", action="store_true", help="train nothing, and test the shipped model"
    )
    parser.add_argument("--form", choices=(LEAN, PAPER), default=LEAN)
    parser.add_argument("--fresh", type=int, help="also find the worst of so many new runs")
    flags = parser.parse_args()
    file = flags.files and flags.files / PUBLISHED[flags.dataset].name
    if file and not file.is_file():
        parser.error(f"{file}: no such file")
    if flags.shipped and not (file or flags.fresh):
        parser.error("--shipped needs --files or --fresh")

    shipped = study.PRETRAINED / f"{flags.dataset}.safetensors"
    if flags.shipped:
        record = json.loads(study.record_path("full", flags.dataset).read_text(encoding="utf-8"))
    else:
        full = study.full_profile()
        trained = study.train(study.in_form(full, flags.form), flags.dataset)
        with atomic(shipped) as draft:
            shutil.copyfile(trained.path, draft)
        record = trained.record | {"simulated_test": trained.score("test")}
    if file:
        source = {"file": file.name, "is_published": md5(file) == PUBLISHED[flags.dataset].md5}
        record["file_test"] = (
            source | study.provenance() | summarize_file(read_model(shipped), file)
        )
    if flags.fresh:
        record["fresh"] = study.provenance() | on_fresh_runs(
            load_forecaster(shipped), flags.dataset, flags.fresh
        )
    study.keep("full", flags.dataset, record)


if __name__ == "__main__":
    main()
