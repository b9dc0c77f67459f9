"""Can I trust it?"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from orthosolver.evaluation.long_run import CORRELATED
from orthosolver.evaluation.scores import LEVEL
from orthosolver.evaluation.skill import REFERENCES
from orthosolver.report.document import (
    TRUTH,
    Block,
    Bullets,
    Cell,
    Chart,
    Conclusion,
    Detail,
    Heading,
    Line,
    Panel,
    counted,
    log_chart,
)
from orthosolver.report.results import Results
from orthosolver.report.sections.ranking import look_of
from orthosolver.report.style import channel_label
from orthosolver.report.tables import dataset_picture, dataset_table

_STATISTICS = """\
A chaotic flow cannot be followed for long, but a good model still has the truth's statistics. \
These are of the later half of each rollout. The spectrum's error is the largest relative one \
among the wavenumbers that hold over a millionth of the energy. The distributions' distance is 0 \
if they are equal, and 1 if they have no value in common. The drift is how far the mean over \
space has moved by the last frame."""
_COLUMNS = {
    "spectrum_error": "Spectrum's error",
    "distribution_error": "Distributions' distance",
    "mean_drift": "Drift of the mean",
    "true_mean_drift": "The truth's drift",
}


def trust(results: Results) -> Iterator[Block]:
    ours, frames = results.ours, results.showcase.frames[-1]
    long_run, bars = ours.seeds[0]["long_run"], ours.seeds[0].get("coverage")
    rollouts = counted(ours.by_trajectory.size, f"{results.split} rollout")
    sentence = f"{ours.blow_ups or 'None'} of {results.title(results.own)}'s {rollouts} blew up"
    if ours.references:
        sentence = f"{ours.blow_ups or 'None'} of the model's {rollouts} blew up"
    if bars:
        held = fmean(bars["by_frame"])
        sentence += f", and its {LEVEL:.0%} error bars held {held:.0%} of the true values"
    yield Heading(3, "Can I trust it?", "Trust")
    yield Conclusion(f"{sentence}.")
    yield Bullets(list(_cautions(results, frames, long_run["correlated_frames"], bars)))
    yield dataset_picture(
        results, "trust", "correlation and error bars", _by_frame(results, long_run, bars)
    )
    yield f"The grey line marks a correlation of {CORRELATED}" + (
        f", and the {LEVEL:.0%} that the error bars should hold." if bars else "."
    )
    rows: list[list[Cell]] = [
        [name, *(long_run[key][name] for key in _COLUMNS)] for name in results.data.channels
    ]
    caption, header = "statistics of the rollouts", ["Channel", *_COLUMNS.values()]
    charts = [_statistics(results, long_run, n) for n in range(len(results.channels))]
    table = dataset_table(results, "statistics", caption, header, rows)
    picture = dataset_picture(results, "statistics", caption, *charts)
    yield Detail("Spectrum, distribution and drift", [_STATISTICS, table, picture])


def _cautions(
    results: Results, frames: int, correlated: int, bars: dict[str, Any] | None
) -> Iterator[str]:
    if correlated < frames:
        yield (
            f"The correlation with the truth falls under {CORRELATED} at frame {correlated + 1}. "
            "After that, use the forecast for its statistics and not for its details."
        )
    else:
        yield (
            f"The correlation with the truth stays over {CORRELATED} for all "
            f"{counted(frames, 'frame')}. Longer rollouts were not tested here; "
            "orthosolver report MODEL FILE --steps N does that."
        )
    if (usual := _of_climatology(results)) and min(usual) >= CORRELATED:
        anomalies = results.ours.skill.get("anomaly_correlation")
        yield (
            f"Climatology alone stays over {CORRELATED} too, so that says little here."
            + (
                ""
                if anomalies is None
                else f" With it taken away, the correlation is {anomalies:.2f}."
            )
        )
    if results.ours.blow_ups:
        yield "The rollouts that blew up count in every error, which is infinite if one of them is."
    if not bars:
        yield "This model has no error bars. The function orthosolver.calibrate gives it some."
    elif bars["calibrated"] < frames:
        yield f"The error bars are extrapolated after frame {bars['calibrated']}."
    if len(results.ours.seeds) > 1:
        yield "The correlation, the error bars and the statistics are those of the first seed."
    elif len(results.models.keys() - set(REFERENCES)) > 1:
        yield "Each model was trained once. Training again can move an error by about a tenth."


def _of_climatology(results: Results) -> list[float]:
    """Its correlation with the truth at each frame, where it was scored."""
    scores = results.models.get("climatology")
    return scores.seeds[0]["correlation"] if scores else []


def _by_frame(
    results: Results, long_run: dict[str, Any], bars: dict[str, Any] | None
) -> Sequence[Panel]:
    def chart(name: str, label: str, values: list[float], level: float) -> Chart:
        x = range(1, len(values) + 1)
        lines = [Line("", x, [level] * len(x), TRUTH), Line("", x, values, 0, len(x) == 1)]
        return Chart(name, "predicted frame", label, lines, y_range=(min(0, *values), 1.05))

    values = [*long_run["correlation_by_frame"].values()]
    charts = [chart("Correlation with the truth", "correlation", values, CORRELATED)]
    if usual := _of_climatology(results):
        (level, own), x = charts[0].lines, range(1, len(usual) + 1)
        other = Line("Climatology", x, usual, look_of(results, "climatology"), len(x) == 1)
        lines = [level, other, replace(own, name=results.title(results.own))]
        charts[0] = replace(charts[0], lines=lines, y_range=(min(0, *usual, *values), 1.05))
    if bars:
        charts.append(chart("True values inside the error bars", "share", bars["by_frame"], LEVEL))
    return charts


def _statistics(results: Results, long_run: dict[str, Any], channel: int) -> Sequence[Panel]:
    name, label = results.channels[channel], channel_label(results.data, channel)
    shares = long_run["distribution"][name]
    looks = {"truth": ("Truth", TRUTH), "predicted": (results.title(results.own), 0)}
    edges = np.array(shares["edges"])
    centres = np.append(edges, 2 * edges[-1] - edges[-2]) - (edges[1] - edges[0]) / 2
    counts = [Line(n, centres, shares[key], look) for key, (n, look) in looks.items()]
    values = Chart(f"Values of {name}", label, "share of the domain", counts)
    if not long_run["spectrum"]:  # as on a mesh
        return [values]
    spectra, across = long_run["spectrum"][name], "waves across the domain"
    powers = [
        Line(n, range(1, len(spectra[k])), spectra[k][1:], look) for k, (n, look) in looks.items()
    ]
    return [log_chart(f"Spectrum of {name}", across, "power", powers, 10, log_x=True), values]
