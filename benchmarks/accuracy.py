"""Train the `full` profile on a benchmark, test it, and write its pretrained model."""

import argparse
import json
import shutil
from pathlib import Path

from benchmarks import study
from orthosolver.datasets.benchmarks import PUBLISHED
from orthosolver.evaluation.summary import summarize_file
from orthosolver.surrogate.storage import read_model
from orthosolver.utils.files import atomic, md5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=PUBLISHED)
    parser.add_argument(
        "--files", type=Path, help="also test on this folder's file of that benchmark"
    )
    parser.add_argument(
        "--shipped", action="store_true", help="train nothing, and only test on that file again"
    )
    flags = parser.parse_args()
    file = flags.files and flags.files / PUBLISHED[flags.dataset].name
    if file and not file.is_file():
        parser.error(f"{file}: no such file")
    if flags.shipped and not file:
        parser.error("--shipped needs --files")

    shipped = study.PRETRAINED / f"{flags.dataset}.safetensors"
    if flags.shipped:
        record = json.loads(study.record_path("full", flags.dataset).read_text(encoding="utf-8"))
    else:
        trained = study.train(study.full_profile(), flags.dataset)
        with atomic(shipped) as draft:
            shutil.copyfile(trained.path, draft)
        record = trained.record | {"simulated_test": trained.score("test")}
    if file:
        source = {"file": file.name, "is_published": md5(file) == PUBLISHED[flags.dataset].md5}
        record["file_test"] = (
            source | study.provenance() | summarize_file(read_model(shipped), file)
        )
    study.keep("full", flags.dataset, record)


if __name__ == "__main__":
    main()
