"""Refuse a wrong params.yaml before anything else runs, and note what each dataset asks for."""

from orthosolver.check import check_params
from orthosolver.config.schema import Params
from orthosolver.sources.request import write_requests
from orthosolver.support.files import write_text
from orthosolver.support.layout import CHECKED

from .common import run_stage


def main(params: Params) -> None:
    check_params(params)
    write_requests(params)
    # Always the same text: it puts this stage first without making any other rerun.
    write_text(CHECKED, "params.yaml passed its checks\n")


if __name__ == "__main__":
    run_stage(main)
