"""Score the models with other K, and with a loss term dropped, on the test split."""

from orthosolver.config.schema import Params
from orthosolver.config.stages import run_stage
from orthosolver.pipeline.evaluation import evaluate_ablations


def main(params: Params, dataset: str) -> None:
    evaluate_ablations(params, dataset)


if __name__ == "__main__":
    run_stage(main)
