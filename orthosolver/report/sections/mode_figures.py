"""Pictures of the modes."""

from collections.abc import Sequence

import numpy as np
from jaxtyping import Float

from orthosolver.report import space
from orthosolver.report.document import Picture
from orthosolver.report.panels import Image, Line, Panel, Plane, log_chart
from orthosolver.report.results import Results
from orthosolver.report.sections.mode_tables import compared_for_collapse
from orthosolver.report.style import has_both_signs, scale
from orthosolver.report.tables import dataset_picture


def contributions_picture(results: Results) -> Picture:
    shown, label = results.showcase, space.channel_label(results.data, 0)
    assert shown.contributions is not None
    added = shown.contributions[shown.case("median"), ..., 0]
    row = _by_mode(results, "Mode {} adds", added, label, shared=True)
    return dataset_picture(results, "modes", "what each mode adds", row)


def factors_picture(results: Results) -> Picture:
    shown, median = results.showcase, results.showcase.case("median")
    assert shown.bases is not None
    assert shown.coefficients is not None
    bases = _by_mode(results, "Basis {}", shown.bases[median], "", shared=False)
    coefficients = _by_mode(results, "Coefficient {}", shown.coefficients[median], "", shared=True)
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
        space.field_panels(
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


def _by_mode(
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
        return space.field_panels(data, first, label, shared=shared)
    x, frames = (
        space.coordinates(data, 0, fields.shape[2]),
        np.array(results.showcase.frames, float),
    )
    plane = Plane(space.axis_label(data, 0), "predicted frame", x, frames, 0.8)
    return [
        Image(title, plane, own.T, scale(on_scale, has_both_signs(on_scale)), label)
        for title, own in zip(titles, fields.swapaxes(0, 1), strict=True)
        for on_scale in [fields if shared else own]
    ]
