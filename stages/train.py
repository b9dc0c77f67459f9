"""Train OrthoSolver, a baseline, or an ablation: a number of modes, or a loss to leave out."""

from orthosolver.config.schema import Params
from orthosolver.config.stages import run_stage
from orthosolver.pipeline.jobs import Job
from orthosolver.pipeline.training import run_job


def main(params: Params, dataset: str, seed: int, model: str = "orthosolver") -> None:
    run_job(params, Job(dataset, model, seed))


if __name__ == "__main__":
    run_stage(main)
