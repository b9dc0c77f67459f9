"""Refuse a wrong params.yaml before anything else runs, and note what later stages depend on."""

from pathlib import Path

from orthosolver.config.schema import Params
from orthosolver.project.check import check_params
from orthosolver.project.code import write_watched
from orthosolver.project.comments import lift_comments
from orthosolver.support.files import write_text
from orthosolver.support.layout import CHECKED, PARAMS

from .common import run_stage


def main(params: Params) -> None:
    lift_comments(PARAMS)
    check_params(params)
    write_watched(params, Path(__file__).parent)
    # Always the same text: it puts this stage first without making any other rerun.
    write_text(CHECKED, "params.yaml passed its checks\n")


if __name__ == "__main__":
    run_stage(main)
