"""What do the modes show, in the compact form?"""

from collections.abc import Iterator
from dataclasses import replace
from statistics import fmean

from orthosolver.report.document import Block, Cell, Conclusion, Detail, counted, number, over_seeds
from orthosolver.report.panels import Line, log_chart
from orthosolver.report.results import Results
from orthosolver.report.sections.mode_figures import pod_picture
from orthosolver.report.sections.modes import HEADING
from orthosolver.report.tables import dataset_picture, dataset_table

_MODES = """\
POD's modes are the same for every frame. Ours follow the frame, which here is the last given one \
of two test trajectories. Mode k is what the k-th number adds to the frame that the numbers before \
it give."""
_RANKS = """\
An error here is that of the true test frames, rebuilt from their first numbers. It says nothing \
about forecasts. A share is of the variance of the training frames."""
_COLUMNS = {"energy": "Share of the variance", "by_rank": "Error", "by_rank_of_pod": "POD's error"}


def compact_modes(results: Results) -> Iterator[Block]:
    if results.ours.references:
        return
    by_rank = [list(zip(*results.ours.each(key), strict=True)) for key in _COLUMNS]
    shares, ours, plain = ([*map(fmean, each)] for each in by_rank)
    ranks = range(1, len(ours) + 1)
    energy = [Line("", ranks, shares, is_dots=True)]
    errors = [Line("POD", ranks, plain, 1), Line("OrthoSolver", ranks, ours)]
    charts = [
        log_chart("Each mode's share", "mode", "share of the variance", energy, 9),
        log_chart("A rebuilt frame", "modes used", "error", errors, 9),
    ]
    rows: list[list[Cell]] = [
        [k, *map(over_seeds, row)] for k, *row in zip(ranks, *by_rank, strict=True)
    ]
    table = dataset_table(results, "ranks", "errors by rank", ["Rank", *_COLUMNS.values()], rows)
    yield HEADING
    yield Conclusion(
        f"With {counted(len(ours), 'number')} for a frame, OrthoSolver rebuilds it with an error "
        f"of {number(ours[-1])}, and POD with one of {number(plain[-1])}."
    )
    yield dataset_picture(results, "ranks", "shares, and errors by rank", charts)
    yield _RANKS
    yield replace(pod_picture(results, "mode"), name=f"{results.dataset}/modes")
    yield _MODES
    yield Detail("The figures at each rank", [table])
