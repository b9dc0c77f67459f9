"""Simulate, download or find a dataset's file."""

from orthosolver.config.schema import Params
from orthosolver.config.stages import run_stage
from orthosolver.datasets.obtain import obtain


def main(params: Params, dataset: str) -> None:
    obtain(params, dataset)


if __name__ == "__main__":
    run_stage(main)
