"""Write the metrics, the curves and the report."""

from orthosolver.config.schema import Params
from orthosolver.report.write import write_report

from .common import run_stage


def main(params: Params) -> None:
    write_report(params)


if __name__ == "__main__":
    run_stage(main)
