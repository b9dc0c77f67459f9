"""What does a forecast look like?"""

from collections.abc import Iterator, Sequence

import numpy as np

from orthosolver.evaluation.skill import REFERENCES
from orthosolver.report import style
from orthosolver.report.document import (
    TRUTH,
    Block,
    Chart,
    Conclusion,
    Detail,
    Heading,
    Line,
    Panel,
    Viewer,
    log_chart,
    number,
)
from orthosolver.report.page.viewer import viewer_content
from orthosolver.report.results import Results
from orthosolver.report.sections.ranking import look_of
from orthosolver.report.tables import dataset_picture

MOST_COMPARED = 4  # models, as images


def forecast(results: Results) -> Iterator[Block]:
    shown, data = results.showcase, results.data
    median, worst = (shown.cases[shown.case(name)] for name in ("median", "worst"))
    steady = ", among the rollouts that did not blow up" * bool(results.ours.blow_ups)
    yield Heading(3, "What does a forecast look like?", "Forecast")
    yield Conclusion(
        f"{results.title(results.own)} has an error of {number(median['error'])} on a typical "
        f"{results.unit}, and of {number(worst['error'])} on its worst{steady}."
    )
    caption = (
        "Below are its best, median and worst rollouts. Each scale stays the same from frame to "
        "frame. The truth and the prediction share one, and the error has its own, so read its "
        "numbers before you judge its size."
    )
    if shown.contributions is not None:
        caption += (
            f" Below those, {shown.whole.lower()} is split into its parts, each on its own scale."
        )
    if len(results.channels) < len(data.channels):
        caption += f" Only the first {len(results.channels)} channels are drawn."
    kept = [*map(len, shown.points)]
    if data.mesh_axes:
        caption += " Each pixel shows the mesh's nearest point."
    elif kept != [*results.drawn.grid]:
        sides = (" x ".join(map(str, each)) for each in (kept, results.drawn.grid))
        caption += (
            " The pictures are thinned to {} of the {} points, and the scores are not.".format(
                *sides
            )
        )
    if np.isnan(shown.truth).any() and len(kept) > 1:
        caption += " Grey is where there is no data."
    yield caption
    yield Viewer(viewer_content(results))
    rows = [row for channel in range(len(results.channels)) for row in _compared(results, channel)]
    about = (
        f"This is the last predicted frame of the median {results.unit}, number {median['number']}"
    )
    about += "".join(f", on {date}" for date in median["dates"][-1:])
    about += ", cut through the middle of the last axis" * (len(results.drawn.grid) == 3)
    picture = dataset_picture(results, "", "truth, prediction and error", *rows)
    yield Detail("The models side by side", [f"{about}.", picture])


def _compared(results: Results, channel: int) -> list[Sequence[Panel]]:
    data, label, best = results.drawn, style.channel_label(results.data, channel), results.ranked[0]
    truth, frames = results.example["truth"][..., channel], results.example
    if truth.ndim > 1:
        names = [name for name in results.ranked if name not in REFERENCES][:MOST_COMPARED]
        fields = {"Truth": truth, results.title(best): frames[best][..., channel]}
        errors = {
            f"Error of {results.title(name)}": frames[name][..., channel] - truth for name in names
        }
        return [
            style.field_panels(data, fields, label),
            style.field_panels(data, errors, label, signed=True),
        ]
    x, across = style.coordinates(data, 0), style.axis_label(data, 0)
    winner = Line(results.title(best), x, frames[best][..., channel], look_of(results, best))
    # The best is drawn last, so that no other hides it.
    misses = [
        Line(
            results.title(name),
            x,
            np.abs(frames[name][..., channel] - truth),
            look_of(results, name),
        )
        for name in reversed(results.ranked)
    ]
    return [
        [
            Chart(
                "The truth and the best model",
                across,
                label,
                [Line("Truth", x, truth, TRUTH), winner],
            ),
            log_chart("Absolute error", across, label, misses, 7),
        ]
    ]
