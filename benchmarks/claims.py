"""Test the paper's claims with three seeds, and write whole reports to reports/studies/."""

import argparse
import contextlib
from dataclasses import replace
from pathlib import Path
from typing import get_args

from benchmarks import study
from benchmarks.leaderboard.protocol import SEEDS, SMALL_PROFILE, SMALL_STEPS
from benchmarks.measure import ROOT
from orthosolver.config.params import load_params
from orthosolver.config.schema import Ablate, Ablation, Params
from orthosolver.pipeline.parallel import run_jobs, stale_jobs
from orthosolver.report.verdicts import SWEEP
from orthosolver.report.write import write_report
from orthosolver.utils import paths
from orthosolver.utils.files import write_text
from stages import (
    ablate,
    download,
    evaluate,
    preprocess,
)

COMMAND = "python -m benchmarks.claims"


def studies(params: Params) -> dict[str, Params]:
    """Advection is there to set beside POD, and so has no ablations."""
    params = replace(params, profile=SMALL_PROFILE, seeds=SEEDS, train={"steps": SMALL_STEPS})
    params = study.in_form(params, "paper")
    dropped = tuple(each for each in get_args(Ablation) if each != "prediction")
    return {
        "claims": replace(
            params,
            datasets=("burgers", "ns1d"),
            baselines=("fno", "ffno", "transolver"),
            ablate=Ablate(tuple(SWEEP), dropped, equal_weights=True),
        ),
        "advection": replace(
            params, datasets=("advection",), baselines=("linear_filter",), ablate=Ablate((), ())
        ),
    }


def run_study(params: Params, work: Path, reports: Path, jobs: int) -> None:
    """The pipeline's stages, in `work`. What is there already is not made again."""
    commit = study.provenance()["commit"]
    work.mkdir(parents=True, exist_ok=True)
    with contextlib.chdir(work):
        for dataset in params.datasets:
            made = Path(f"{dataset}.{study.data_key(params, dataset)}")
            if not made.exists():
                for earlier in Path().glob(f"{dataset}.*"):
                    earlier.unlink()
                download.main(params, dataset)
                preprocess.main(params, dataset)
                made.touch()
        run_jobs(params, stale_jobs(params), jobs, [])
        for dataset in params.datasets:
            evaluate.main(params, dataset)
            ablate.main(params, dataset)
        write_report(params, reports, COMMAND, commit)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    jobs = parser.parse_args().jobs
    for name, params in studies(load_params(ROOT / paths.PARAMS)).items():
        work, reports = name, paths.REPORTS / "studies" / name
        run_study(params, study.WORK / work, ROOT / reports, jobs)
        print(f"Wrote {reports}")
    # Every report cites these beside a claim that its own run does not settle.
    verdicts = ROOT / paths.REPORTS / "studies" / "claims" / "tables" / "verdicts.csv"
    write_text(paths.STUDY_VERDICTS, verdicts.read_text(encoding="utf-8"))


if __name__ == "__main__":
    main()
