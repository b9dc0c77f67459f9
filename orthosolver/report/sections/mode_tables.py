"""The tables about the modes."""

from collections.abc import Sequence
from typing import Any

from orthosolver.config.architectures import title
from orthosolver.report.document import Cell, Table, over_seeds
from orthosolver.report.quoted import quoted_correlation
from orthosolver.report.results import Results, Scores
from orthosolver.report.tables import QUOTED, ablation_title, dataset_table
from orthosolver.support.layout import without


def compared_for_collapse(results: Results) -> dict[str, tuple[str, Scores]]:
    """By run, with a title: OrthoSolver, and its ablations that lack the orthogonality loss."""
    runs = {"orthosolver": (title("orthosolver"), results.ours)}
    for dropped in ("orthogonality", "all_three"):
        if (scores := results.ablations.get(without(dropped))) and not scores.references:
            runs[without(dropped)] = (ablation_title(dropped), scores)
    return runs


def correlation_table(results: Results) -> Table:
    rows: list[list[Cell]] = [
        [
            label,
            over_seeds(scores.each("mode_correlation")),
            over_seeds(scores.each("effective_rank")),
            quoted_correlation(results.dataset, name),
        ]
        for name, (label, scores) in compared_for_collapse(results).items()
    ]
    rows += [
        [f"{title(name)}'s slices", slices, None, quoted_correlation(results.dataset, name)]
        for name, scores in results.models.items()
        if (slices := over_seeds(scores.each("slice_correlation"))) is not None
    ]
    header = ["Model", "Correlation", "Effective rank", QUOTED]
    return dataset_table(results, "correlation", "correlation between modes", header, rows)


def roles_table(results: Results) -> Table:
    ours = results.ours
    errors = [
        "blew up" if error is None else error for error in _by_mode(ours.each("switched_off"))
    ]
    rows: list[list[Cell]] = [["None", None, over_seeds(ours.each("all_on"))]]
    rows += _numbered(_by_mode(ours.each("energy")), errors)
    header = ["Switched off", "Its share of the energy", "Test error"]
    return dataset_table(results, "roles", "each mode, switched off", header, rows)


def information_table(results: Results) -> Table:
    titles = {"neighbours": "Nearest neighbours", "shuffled": "The same, shuffled", "club": "CLUB"}
    seeds = results.ours.each("information")
    rows = _numbered(*(_by_mode([seed[key] for seed in seeds]) for key in titles))
    caption = "information between the input and each basis, in nats"
    return dataset_table(results, "information", caption, ["Basis", *titles.values()], rows)


def storage_table(results: Results) -> Table:
    def row(label: str, seeds: Sequence[dict[str, Any]]) -> list[Cell]:
        counts = [seeds[0][key] for key in ("modes", "coefficients", "bases", "once")]
        return [label, *counts, over_seeds([seed["error"] for seed in seeds])]

    rows = [row("POD", [each]) for each in results.pod]
    rows.append(row(title("orthosolver"), results.ours.each("compression")))
    header = ["Method", "Modes", "Coefficients, a frame", "Bases, a frame", "Stored once", "Error"]
    caption = "numbers stored, and the error of a frame rebuilt from them"
    return dataset_table(results, "storage", caption, header, rows)


def _by_mode(by_seed: Sequence[Sequence[float | None]]) -> list[Cell]:
    return [over_seeds(values) for values in zip(*by_seed, strict=True)]


def _numbered(*columns: Sequence[Cell]) -> list[list[Cell]]:
    return [[f"Mode {k}", *row] for k, row in enumerate(zip(*columns, strict=True), start=1)]
