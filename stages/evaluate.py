"""Score OrthoSolver, the baselines and persistence on the test split, and analyse the modes."""

from orthosolver.analysis.evaluate import evaluate
from orthosolver.config.schema import Params

from .common import run_stage


def main(params: Params, dataset: str) -> None:
    evaluate(params, dataset)


if __name__ == "__main__":
    run_stage(main)
