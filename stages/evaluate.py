"""Score OrthoSolver, the baselines and persistence on the test split."""

from orthosolver.analysis.evaluate import evaluate
from orthosolver.config.schema import Params

from .common import run_stage


def main(params: Params, dataset: str) -> None:
    evaluate(params, dataset)


if __name__ == "__main__":
    run_stage(main)
