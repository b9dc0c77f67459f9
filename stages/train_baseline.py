"""Train a baseline on the same data, for the same steps."""

from orthosolver.config.schema import Params
from orthosolver.support.layout import Run
from orthosolver.training.objective import Objective
from orthosolver.training.run import train_network

from .common import run_stage


def main(params: Params, dataset: str, baseline: str, seed: int) -> None:
    run = Run(dataset, "main", baseline, seed)
    train_network(params, run, baseline, None, lambda network, _: Objective(network))


if __name__ == "__main__":
    run_stage(main)
