"""The report's tables, as frames of text."""

from collections.abc import Iterable

import pandas as pd

from orthosolver.config.schema import Params
from orthosolver.report.quoted import quoted_error
from orthosolver.report.results import TITLES, Results, Scores
from orthosolver.support.layout import with_modes, without

NOT_APPLICABLE = "n/a"


def results_table(results: Results) -> pd.DataFrame:
    ours = ("OrthoSolver", "orthosolver", results.models["orthosolver"])
    return _table(results, [ours])


def modes_table(params: Params, results: Results) -> pd.DataFrame:
    names = {K: with_modes(K) for K in sorted(params.ablate.K)}
    return _table(
        results, [(f"K = {K}", name, results.ablations[name]) for K, name in names.items()]
    )


def losses_table(params: Params, results: Results) -> pd.DataFrame:
    rows = [("OrthoSolver", "orthosolver", results.models["orthosolver"])]
    for term in params.ablate.drop:
        name = without(term)
        rows.append((f"without {term_title(term)}", name, results.ablations[name]))
    return _table(results, rows)


def term_title(term: str) -> str:
    return "MI" if term == "mi" else term


def _table(results: Results, rows: Iterable[tuple[str, str, Scores]]) -> pd.DataFrame:
    """`rows` of (label, run's name, scores), and the baselines and persistence below them."""
    peers = [(TITLES[n], n, scores) for n, scores in results.models.items() if n != "orthosolver"]
    return pd.DataFrame(
        {
            "Model": label,
            "Test error": _number(scores.rel_l2)
            + ("" if scores.spread is None else f" ± {_number(scores.spread)}"),
            "Worst trajectory": _number(scores.worst),
            "Validation error": _number(scores.validation),
            "Mode correlation": _number(scores.mode_correlation),
            "Parameters": f"{scores.parameters:,}",
            "Paper (quoted)": quoted_error(results.dataset, name) or NOT_APPLICABLE,
        }
        for label, name, scores in (*rows, *peers)
    )


def _number(value: float | None) -> str:
    return NOT_APPLICABLE if value is None else f"{value:#.3g}".rstrip(".")
