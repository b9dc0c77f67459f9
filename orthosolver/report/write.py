"""Write everything in reports/ that the pipeline makes."""

from orthosolver.config.schema import Params
from orthosolver.report.figures import example_figure
from orthosolver.report.markdown import report_text
from orthosolver.report.metrics import detailed_metrics, error_curves, metrics, training_curves
from orthosolver.report.results import read_results
from orthosolver.support.files import atomic_folder, write_json, write_text
from orthosolver.support.layout import REPORTS


def write_report(params: Params) -> None:
    every = [read_results(dataset) for dataset in params.datasets]
    for file, gather in {
        "metrics.json": metrics,
        "detailed_metrics.json": detailed_metrics,
    }.items():
        write_json(REPORTS / file, {results.dataset: gather(results) for results in every})
    curves = {
        "loss_terms": training_curves(every, "losses"),
        "dwa_weights": training_curves(every, "weights"),
        "error_per_frame": error_curves(every),
    }
    for name, curve in curves.items():
        text = curve.to_csv(index=False, float_format="%.6g", lineterminator="\n")
        write_text(REPORTS / "curves" / f"{name}.csv", text)
    with atomic_folder(REPORTS / "figures") as draft:
        for results in every:
            example_figure(results).savefig(draft / f"{results.dataset}.png", dpi=110)
    write_text(REPORTS / "report.md", report_text(params, every))
