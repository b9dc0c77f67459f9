"""Test the paper's claims with three seeds, and write whole reports to reports/studies/."""

import argparse
import contextlib
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import get_args

from benchmarks import study
from benchmarks.leaderboard.protocol import SEEDS, SMALL_PROFILE, SMALL_STEPS
from benchmarks.measure import ROOT
from benchmarks.pools import workers
from orthosolver.config.load import load_params
from orthosolver.config.schema import Ablate, Ablation, Params
from orthosolver.report.verdicts import SWEEP
from orthosolver.report.write import write_report
from orthosolver.support import layout
from orthosolver.support.files import atomic
from orthosolver.support.layout import Run, with_modes, without
from stages import (
    ablate,
    download,
    evaluate,
    preprocess,
    train,
    train_baseline,
    train_k,
    train_without,
)

COMMAND = "python -m benchmarks.claims"


def studies(params: Params) -> dict[str, Params]:
    """Advection is there to set beside POD, and so has no ablations."""
    profile = params.profiles[SMALL_PROFILE]
    recipe = replace(profile.train, values=profile.train.values | {"steps": SMALL_STEPS})
    profiles = {SMALL_PROFILE: replace(profile, train=recipe)}
    params = replace(params, profile=SMALL_PROFILE, profiles=profiles, seeds=SEEDS)
    dropped = tuple(each for each in get_args(Ablation) if each != "prediction")
    return {
        "claims": replace(
            params,
            datasets=("burgers", "ns1d"),
            baselines=("fno", "ffno", "transolver"),
            ablate=Ablate(tuple(SWEEP), dropped),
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
            if not layout.prepared_folder(dataset).exists():
                download.main(params, dataset)
                preprocess.main(params, dataset)
            with workers(jobs) as pool:
                left = [job for run, job in _trainings(params, dataset) if not run.folder.exists()]
                for started in [pool.submit(job) for job in left]:
                    started.result()
            _copy_main_into_sweep(params, dataset)
            evaluate.main(params, dataset)
            ablate.main(params, dataset)
        write_report(params, reports, COMMAND, commit)


def _trainings(params: Params, dataset: str) -> Iterator[tuple[Run, Callable[[], None]]]:
    for seed in params.seeds:
        yield Run(dataset, "main", "orthosolver", seed), partial(train.main, params, dataset, seed)
        for name in params.baselines:
            job = partial(train_baseline.main, params, dataset, name, seed)
            yield Run(dataset, "main", name, seed), job
        for K in sorted(set(params.ablate.K) - {params.model.K}):
            job = partial(train_k.main, params, dataset, K, seed)
            yield Run(dataset, "ablations", with_modes(K), seed), job
        for term in params.ablate.drop:
            job = partial(train_without.main, params, dataset, term, seed)
            yield Run(dataset, "ablations", without(term), seed), job


def _copy_main_into_sweep(params: Params, dataset: str) -> None:
    """Training it again would give the same weights."""
    for seed in params.seeds if params.model.K in params.ablate.K else ():
        with atomic(Run(dataset, "ablations", with_modes(params.model.K), seed).folder) as draft:
            shutil.copytree(Run(dataset, "main", "orthosolver", seed).folder, draft)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    jobs = parser.parse_args().jobs
    for name, params in studies(load_params(ROOT / layout.PARAMS)).items():
        work, reports = f"{name}-{study.digest(repr(params))}", layout.REPORTS / "studies" / name
        run_study(params, study.WORK / work, ROOT / reports, jobs)
        print(f"Wrote {reports}")


if __name__ == "__main__":
    main()
