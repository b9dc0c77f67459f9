"""Score OrthoSolver, the baselines and persistence on the test split, and analyse the modes."""

from orthosolver.config.schema import Params
from orthosolver.config.stages import run_stage
from orthosolver.pipeline.evaluation import evaluate


def main(params: Params, dataset: str) -> None:
    evaluate(params, dataset)


if __name__ == "__main__":
    run_stage(main)
