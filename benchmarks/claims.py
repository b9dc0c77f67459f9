"""Test the paper's claims at three seeds, on its own architecture and on the lean form. Each part
also writes the pipeline's whole report."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import records, runner, study
from benchmarks.measure import ROOT
from benchmarks.records import Record
from orthosolver.config.architectures import LEAN, PAPER
from orthosolver.config.params import load_params
from orthosolver.config.schema import EXTRA_TERMS, Ablate, Params
from orthosolver.pipeline.parallel import stale_jobs
from orthosolver.pipeline.training import run_job
from orthosolver.report.results import read_results
from orthosolver.report.sections.claims import judgements
from orthosolver.report.verdicts import CLAIMS, SWEEP
from orthosolver.report.write import write_report
from orthosolver.utils import paths
from stages import ablate, evaluate

COMMAND = "python -m benchmarks.claims"
DATASETS, SEEDS = ("burgers",), (0, 1, 2)
# The paper's networks, frames and losses, on a coarser grid and in a run that a CPU can make. SOAP
# takes that run much nearer to convergence than the paper's AdamW does.
SHORTENED = {
    "profile": "paper",
    "size": {"trajectories": 500, "points": 128},
    "train": {"steps": 500, "batch_size": 4, "validations": 1}
    | {"optimizer": "soap", "lr": 0.003, "warmup": 0.03},
    "objective": {"dwa": {"period": 40}},
}


def settings(form: str, dataset: str) -> Params:
    params = replace(
        load_params(ROOT / paths.PARAMS),
        datasets=(dataset,),
        seeds=SEEDS,
        baselines=("fno", "ffno"),
        ablate=Ablate(tuple(SWEEP), (*EXTRA_TERMS, "all_three"), equal_weights=form == LEAN),
    )
    if form == PAPER:
        return study.in_form(replace(params, **SHORTENED), PAPER)  # type: ignore[arg-type]
    return replace(params, baselines=(*params.baselines, "resnet"))


def judged(params: Params, reports: Path) -> Record:
    """By the pipeline's stages. A training that is up to date is not made again."""
    (dataset,), commit = params.datasets, runner.provenance()["commit"]
    with study.workspace(params, dataset):
        for job in stale_jobs(params):
            run_job(params, job)
        evaluate.main(params, dataset)
        ablate.main(params, dataset)
        write_report(params, reports, COMMAND, commit)
        results = read_results(params, dataset, commit)
    found = zip(CLAIMS, judgements(params, results), strict=True)
    return {
        "errors": {name: scores.errors for name, scores in results.runs.items()},
        "claims": {claim.text: {"verdict": v, "why": why} for claim, (v, why) in found},
    }


def part(form: str, dataset: str) -> Record:
    return judged(settings(form, dataset), records.FOLDER / "claims" / f"{form}_{dataset}")


def main() -> None:
    parts = {f"{f}_{name}": partial(part, f, name) for name in DATASETS for f in (PAPER, LEAN)}
    runner.run("claims", parts, runner.parser(__doc__).parse_args())


if __name__ == "__main__":
    main()
