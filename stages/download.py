"""Simulate, download or find a dataset's file."""

from orthosolver.config.schema import Params
from orthosolver.sources.obtain import obtain

from .common import run_stage


def main(params: Params, dataset: str) -> None:
    obtain(params, dataset)


if __name__ == "__main__":
    run_stage(main)
