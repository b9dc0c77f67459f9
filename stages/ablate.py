"""Score the models with other K, and with a loss term dropped, on the test split."""

from orthosolver.analysis.ablations import evaluate_ablations
from orthosolver.config.schema import Params

from .common import run_stage


def main(params: Params, dataset: str) -> None:
    evaluate_ablations(params, dataset)


if __name__ == "__main__":
    run_stage(main)
