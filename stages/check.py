"""Refuse a wrong params.yaml before anything else runs, and write the later stages' plans."""

from pathlib import Path

from orthosolver.config.schema import Params
from orthosolver.config.stages import run_stage
from orthosolver.pipeline.check import check_params, lift_comments
from orthosolver.pipeline.plans import write_plans
from orthosolver.utils.paths import PARAMS


def main(params: Params) -> None:
    lift_comments(PARAMS)
    check_params(params)
    write_plans(params, Path(__file__).parent)


if __name__ == "__main__":
    run_stage(main)
