"""Train OrthoSolver."""

from orthosolver.config.schema import Params
from orthosolver.support.layout import Run
from orthosolver.train_orthosolver import train_orthosolver

from .common import run_stage


def main(params: Params, dataset: str, seed: int) -> None:
    run = Run(dataset, "main", "orthosolver", seed)
    train_orthosolver(params, run, params.model.K, params.loss.drop)


if __name__ == "__main__":
    run_stage(main)
