"""The tables and pictures of the modes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from orthosolver.config.architectures import title
from orthosolver.report import style
from orthosolver.report.document import (
    Cell,
    Image,
    Line,
    Panel,
    Picture,
    Plane,
    Table,
    log_chart,
    over_seeds,
)
from orthosolver.report.quoted import quoted_correlation
from orthosolver.report.results import Results, Scores
from orthosolver.report.style import has_both_signs, scale
from orthosolver.report.tables import QUOTED, ablation_title, dataset_picture, dataset_table
from orthosolver.utils.paths import without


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


def contributions_picture(results: Results) -> Picture:
    shown, label = results.showcase, style.channel_label(results.data, 0)
    fields = {title: each[shown.case("median"), 0, ..., 0] for title, each in shown.parts().items()}
    panels = [
        style.field_panels(
            results.drawn, {title: each}, label, signed=n > 1 or not shown.is_compact
        )[0]
        for n, (title, each) in enumerate(fields.items())
    ]
    size = 2 if len(results.drawn.grid) == 1 else 3
    rows = (panels[first : first + size] for first in range(0, len(panels), size))
    return dataset_picture(results, "modes", "what each mode adds", *rows)


def factors_picture(results: Results) -> Picture:
    shown, median = results.showcase, results.showcase.case("median")
    assert shown.bases is not None
    assert shown.coefficients is not None
    bases = _panels_by_mode(results, "Basis {}", shown.bases[median], "", shared=False)
    coefficients = _panels_by_mode(
        results, "Coefficient {}", shown.coefficients[median], "", shared=True
    )
    return dataset_picture(results, "factors", "bases and coefficients", bases, coefficients)


def pod_picture(results: Results, ours: str) -> Picture:
    """POD's fixed modes, above ours for two trajectories at the last given frame."""
    shown, data = results.showcase, results.drawn
    assert shown.bases is not None
    assert shown.pod is not None
    fields = {"POD mode {}": (shown.pod[..., 0], data.channels[0])}
    for name in ("median", "worst"):
        fields[f"Our {ours} {{}}, {name} case"] = (shown.bases[shown.case(name), 0], "")
    rows = (
        style.field_panels(
            data, {name.format(k): mode for k, mode in enumerate(modes, 1)}, label, shared=False
        )
        for name, (modes, label) in fields.items()
    )
    return dataset_picture(results, "pod", "POD's modes and ours", *rows)


def spectra_picture(results: Results) -> Picture:
    assert results.showcase.bases is not None
    spectra = results.ours.seeds[0]["spectra"][: results.showcase.bases.shape[2]]
    lines = [Line(f"Mode {k + 1}", range(1, len(s)), s[1:], k) for k, s in enumerate(spectra)][::-1]
    labels = ("The spectrum of each mode", "waves across the domain", "relative power")
    chart = log_chart(*labels, lines, 8, log_x=True)
    return dataset_picture(results, "spectra", "each mode's spectrum", [chart])


def gram_picture(results: Results) -> Picture:
    row = []
    for label, scores in compared_for_collapse(results).values():
        gram = np.mean(scores.each("gram"), axis=0)
        modes = np.arange(1.0, len(gram) + 1)
        plane = Plane("mode", "mode", modes, modes, 1)
        row.append(Image(label, plane, gram, ("viridis", 0, 1), "mean absolute cosine"))
    return dataset_picture(results, "gram", "Gram matrices of the bases", row)


def _panels_by_mode(
    results: Results,
    name: str,
    fields: Float[np.ndarray, "time K *space"],
    label: str,
    *,
    shared: bool,
) -> Sequence[Panel]:
    """In 1D each is an image of space and time, and else it is the first predicted frame."""
    data, titles = results.drawn, [name.format(k + 1) for k in range(fields.shape[1])]
    if len(data.grid) > 1 or len(fields) == 1:
        first = dict(zip(titles, fields[0], strict=True))
        return style.field_panels(data, first, label, shared=shared)
    x, frames = (
        style.coordinates(data, 0, fields.shape[2]),
        np.array(results.showcase.frames, float),
    )
    plane = Plane(style.axis_label(data, 0), "predicted frame", x, frames, 0.8)
    return [
        Image(title, plane, own.T, scale(on_scale, has_both_signs(on_scale)), label)
        for title, own in zip(titles, fields.swapaxes(0, 1), strict=True)
        for on_scale in [fields if shared else own]
    ]
