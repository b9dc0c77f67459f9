"""Train on APEBench's problems, and score by its metric. Runs that have a record are skipped."""

import argparse
import shutil
from itertools import product

from benchmarks import study
from benchmarks.apebench.page import publish
from benchmarks.apebench.runs import NETWORKS, model_path, train_and_test
from benchmarks.apebench.scenarios import PROBLEMS
from benchmarks.measure import ROOT
from orthosolver.utils import paths
from orthosolver.utils.files import atomic

FOLDER = ROOT / paths.REPORTS / "studies" / "apebench"
SEEDS = {1: (0, 1, 2), 2: (0,), 3: (0,)}  # by dimension


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=PROBLEMS, default=[*PROBLEMS])
    parser.add_argument("--models", nargs="+", choices=NETWORKS, default=[*NETWORKS])
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS[1])
    parser.add_argument("--again", action="store_true", help="also those that have a record")
    flags = parser.parse_args()
    for network, seed, name in product(flags.models, flags.seeds, flags.only):
        is_done = (FOLDER / name / f"{network}-{seed}.json").exists() and not flags.again
        if is_done or seed not in SEEDS[PROBLEMS[name].dimensions]:
            continue
        record = train_and_test(name, network, seed)
        if (network, seed) == ("orthosolver", 0):
            with atomic(study.PRETRAINED / f"apebench_{name}.safetensors") as draft:
                shutil.copyfile(model_path(name, network, seed), draft)
        study.keep(f"{FOLDER.name}/{name}", f"{network}-{seed}", record)
    publish(FOLDER)


if __name__ == "__main__":
    main()
