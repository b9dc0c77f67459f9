"""Write the metrics, the curves and the report."""

from orthosolver.config.schema import Params
from orthosolver.report.provenance import current_commit
from orthosolver.report.write import write_report
from orthosolver.support.layout import REPORTS

from .common import run_stage


def main(params: Params) -> None:
    write_report(params, REPORTS, "dvc repro", current_commit())


if __name__ == "__main__":
    run_stage(main)
