"""Train OrthoSolver with another number of modes."""

from orthosolver.config.schema import Params
from orthosolver.support.layout import Run, with_modes
from orthosolver.train_orthosolver import train_orthosolver

from .common import run_stage


def main(params: Params, dataset: str, K: int, seed: int) -> None:
    train_orthosolver(params, Run(dataset, "ablations", with_modes(K), seed), K, params.loss.drop)


if __name__ == "__main__":
    run_stage(main)
