"""What DVC reads: metrics to diff, and curves to plot."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import pandas as pd

from orthosolver.analysis.intervals import defined
from orthosolver.report.quoted import in_paper
from orthosolver.report.results import Results, Scores

HEADLINE_SKILL = ("skill_persistence", "skill_climatology", "anomaly_correlation")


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
        summary[name] |= {"runaways": scores.runaways} if scores.runaways else {}
        summary[name] |= _reference(scores)
    return summary


def detailed_metrics(results: Results) -> dict[str, Any]:
    """Every figure of every run. Frames count from the first one predicted."""
    frames = range(1, results.data.frames_out + 1)
    return {
        name: {
            "rel_l2": defined(scores.rel_l2),
            "runaways": scores.runaways,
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
