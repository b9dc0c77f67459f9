"""Run the stale trainings side by side. This goes between `dvc repro preprocess` and `dvc
repro`."""

from orthosolver.config.schema import Params
from orthosolver.config.stages import run_stage
from orthosolver.pipeline.parallel import train_in_parallel


def main(params: Params) -> None:
    train_in_parallel(params)


if __name__ == "__main__":
    run_stage(main)
