"""Train a baseline on the same data, for the same steps."""

from orthosolver.config.schema import Params
from orthosolver.support.layout import Run
from orthosolver.training.run import train_baseline

from .common import run_stage


def main(params: Params, dataset: str, baseline: str, seed: int) -> None:
    train_baseline(params, Run(dataset, "main", baseline, seed), baseline)


if __name__ == "__main__":
    run_stage(main)
