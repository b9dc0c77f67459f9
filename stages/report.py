"""Write the metrics, the curves and the report."""

from orthosolver.config.schema import Params
from orthosolver.config.stages import run_stage
from orthosolver.report.document import current_commit
from orthosolver.report.write import write_report
from orthosolver.utils.paths import REPORTS


def main(params: Params) -> None:
    write_report(params, REPORTS, "dvc repro", current_commit())


if __name__ == "__main__":
    run_stage(main)
