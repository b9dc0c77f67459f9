"""Write everything in reports/ that the pipeline makes."""

from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from orthosolver.config.schema import Params
from orthosolver.evaluation.intervals import defined
from orthosolver.report.document import Picture, Table, flattened
from orthosolver.report.figures import save
from orthosolver.report.formats import csv_text, latex_text, markdown_text
from orthosolver.report.outline import outline
from orthosolver.report.page.html import page_text
from orthosolver.report.quoted import in_paper
from orthosolver.report.results import Results, Scores, read_results
from orthosolver.utils.files import atomic_folder, write_json, write_text

HEADLINE_SKILL = ("skill_persistence", "skill_climatology", "anomaly_correlation")


def write_report(params: Params, folder: Path, command: str, commit: str) -> None:
    every = [read_results(params, dataset, commit) for dataset in params.datasets]
    blocks = outline(params, every, command)
    _write_for_dvc(every, folder)
    with atomic_folder(folder / "figures") as figures, atomic_folder(folder / "tables") as tables:
        for block in flattened(blocks):
            if isinstance(block, Picture):
                save(block, figures)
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


def metrics(results: Results) -> dict[str, Any]:
    """Few enough to read in `dvc metrics diff`, and nothing that depends on the clock."""
    summary: dict[str, Any] = {
        name: {"rel_l2": defined(s.rel_l2)} for name, s in results.models.items()
    }
    if not in_paper(results.dataset):  # a benchmark's mean hides nothing
        for name, scores in results.models.items():
            summary[name] |= {key: scores.skill[key] for key in HEADLINE_SKILL if scores.skill}
    summary |= {name: {"rel_l2": None} for name in results.diverged}
    if (correlation := results.models["orthosolver"].mode_correlation) is not None:
        summary["orthosolver"]["mode_correlation"] = correlation
    summary |= {name: {"rel_l2": defined(s.rel_l2)} for name, s in results.ablations.items()}
    for name, scores in results.runs.items():
        summary[name] |= {"runaways": scores.blow_ups} if scores.blow_ups else {}
        summary[name] |= _reference(scores)
    return summary


def detailed_metrics(results: Results) -> dict[str, Any]:
    """Every figure of every run. Frames count from the first one predicted."""
    frames = range(1, results.data.frames_out + 1)
    return {
        name: {
            "rel_l2": defined(scores.rel_l2),
            "runaways": scores.blow_ups,
            **_reference(scores),
            "rel_l2_by_channel": dict(zip(results.data.channels, scores.by_channel, strict=True)),
            "rel_l2_by_frame": dict(zip_longest(frames, scores.by_frame)),
            **scores.pdebench,
            **scores.skill,
        }
        for name, scores in results.runs.items()
    }


def _reference(scores: Scores) -> dict[str, Any]:
    names = scores.references
    return {"reference": names[0], "reference_seeds": len(names)} if names else {}


def training_curves(every: Sequence[Results], curve: str) -> pd.DataFrame:
    """OrthoSolver's `losses` or `weights` by step, for the first seed."""
    rows = (
        (results.dataset, term, int(step), value)
        for results in every
        for step, values in results.training[curve].items()
        for term, value in values.items()
    )
    return pd.DataFrame(rows, columns=["dataset", "series", "step", "value"])


def error_curves(every: Sequence[Results]) -> pd.DataFrame:
    rows = (
        (results.dataset, name, frame, error)
        for results in every
        for name, scores in results.models.items()
        for frame, error in enumerate(scores.by_frame, start=1)
    )
    return pd.DataFrame(rows, columns=["dataset", "series", "frame", "value"])
