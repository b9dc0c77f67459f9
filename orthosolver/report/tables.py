"""The report's tables, as frames of text."""

import pandas as pd

from orthosolver.config.architectures import title
from orthosolver.config.schema import Params
from orthosolver.report.quoted import in_paper, quoted_error
from orthosolver.report.results import Results
from orthosolver.support.layout import with_modes, without

NOT_APPLICABLE = "n/a"
PDEBENCH_TITLES = {
    "rmse": "RMSE",
    "nrmse": "nRMSE",
    "conservation": "Conservation",
    "maximum": "Maximum",
    "boundary": "Boundary",
    "fourier_low": "Fourier low",
    "fourier_middle": "Fourier middle",
    "fourier_high": "Fourier high",
}


def results_table(results: Results) -> pd.DataFrame:
    return _table(results, {"orthosolver": title("orthosolver")})


def channels_table(results: Results) -> pd.DataFrame:
    rows = ([title(name), *map(number, s.by_channel)] for name, s in results.models.items())
    return pd.DataFrame(rows, columns=["Model", *results.data.channels])


def pdebench_table(results: Results) -> pd.DataFrame:
    return pd.DataFrame(
        {"Model": title(name)}
        | {PDEBENCH_TITLES[metric]: number(value) for metric, value in scores.pdebench.items()}
        for name, scores in results.models.items()
    )


def modes_table(params: Params, results: Results) -> pd.DataFrame:
    return _table(results, {with_modes(K): f"K = {K}" for K in sorted(params.ablate.K)})


def losses_table(params: Params, results: Results) -> pd.DataFrame:
    dropped = {without(term): f"without {term_title(term)}" for term in params.ablate.drop}
    return _table(results, {"orthosolver": title("orthosolver"), **dropped})


def term_title(term: str) -> str:
    return "MI" if term == "mi" else term


def _table(results: Results, labels: dict[str, str]) -> pd.DataFrame:
    """A row for each run that `labels` names, and the baselines and persistence below them."""
    peers = {name: title(name) for name in results.models if name != "orthosolver"}
    runs = results.models | results.ablations
    rows = ((label, name, runs[name]) for name, label in (labels | peers).items())
    scored = [
        {
            "Model": label,
            "Test error": number(scores.rel_l2)
            + ("" if scores.spread is None else f" ± {number(scores.spread)}"),
            "Worst trajectory": number(scores.worst),
            "Validation error": number(scores.validation),
            "Mode correlation": number(scores.mode_correlation),
            "Parameters": f"{scores.parameters:,}",
            "Paper (quoted)": quoted_error(results.dataset, name),
        }
        for label, name, scores in rows
    ]
    diverged = [
        {
            "Model": title(n),
            "Test error": "diverged",
            "Paper (quoted)": quoted_error(results.dataset, n),
        }
        for n in results.diverged
    ]
    table = pd.DataFrame(scored + diverged).fillna(NOT_APPLICABLE)
    return table if in_paper(results.dataset) else table.drop(columns="Paper (quoted)")


def number(value: float | None) -> str:
    return NOT_APPLICABLE if value is None else f"{value:#.3g}".rstrip(".")
