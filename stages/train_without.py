"""Train OrthoSolver without a loss term, without all three extra ones, or without DWA."""

from orthosolver.config.schema import Params
from orthosolver.support.layout import Run, without
from orthosolver.train_orthosolver import train_orthosolver

from .common import run_stage


def main(params: Params, dataset: str, term: str, seed: int) -> None:
    run = Run(dataset, "ablations", without(term), seed)
    train_orthosolver(params, run, params.model.K, (*params.loss.drop, term))


if __name__ == "__main__":
    run_stage(main)
