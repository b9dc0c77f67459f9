"""Write everything in reports/ that the pipeline makes."""

from collections.abc import Sequence
from pathlib import Path

from orthosolver.config.schema import Params
from orthosolver.report import drawing
from orthosolver.report.document import Picture, Table, flattened
from orthosolver.report.latex import latex_text
from orthosolver.report.markdown import markdown_text
from orthosolver.report.metrics import detailed_metrics, error_curves, metrics, training_curves
from orthosolver.report.outline import outline
from orthosolver.report.page.html import page_text
from orthosolver.report.results import Results, read_results
from orthosolver.report.spreadsheet import csv_text
from orthosolver.support.files import atomic_folder, write_json, write_text


def write_report(params: Params, folder: Path, command: str, commit: str) -> None:
    every = [read_results(params, dataset, commit) for dataset in params.datasets]
    blocks = outline(params, every, command)
    _write_for_dvc(every, folder)
    with atomic_folder(folder / "figures") as figures, atomic_folder(folder / "tables") as tables:
        for block in flattened(blocks):
            if isinstance(block, Picture):
                drawing.save(block, figures)
            elif isinstance(block, Table):
                write_text(tables / f"{block.name}.csv", csv_text(block))
                write_text(tables / f"{block.name}.tex", latex_text(block))
    write_text(folder / "report.md", markdown_text(blocks))
    write_text(folder / "index.html", page_text(blocks))


def _write_for_dvc(every: Sequence[Results], folder: Path) -> None:
    for name, gather in {"metrics": metrics, "detailed_metrics": detailed_metrics}.items():
        write_json(folder / f"{name}.json", {results.dataset: gather(results) for results in every})
    curves = {
        "loss_terms": training_curves(every, "losses"),
        "dwa_weights": training_curves(every, "weights"),
        "error_per_frame": error_curves(every),
    }
    for name, curve in curves.items():
        text = curve.to_csv(index=False, float_format="%.6g", lineterminator="\n")
        write_text(folder / "curves" / f"{name}.csv", text)
