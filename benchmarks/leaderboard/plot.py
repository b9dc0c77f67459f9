"""Error against cost."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from benchmarks.leaderboard.page import Board
from benchmarks.leaderboard.protocol import REFERENCES
from orthosolver.config.architectures import title
from orthosolver.report.style import COLOURS

COSTS = {"training_seconds": "training, s", "rollout_ms": "rollout of one trajectory, ms"}
LINE_HEIGHT = 0.034  # of a label, as a share of the plot
LARGEST_ERROR = 1  # that of predicting zero; a rollout that blew up would flatten the others


def cost_figure(board: Board) -> Figure:
    figure = Figure(figsize=(11, 6), layout="constrained")
    panels = figure.subplots(1, len(COSTS), sharey=True)
    away = [n for n, s in board.standings.items() if s.error > LARGEST_ERROR and n != "persistence"]
    standings = {n: s for n, s in board.standings.items() if n not in ("persistence", *away)}
    for axes, (key, label) in zip(panels, COSTS.items(), strict=True):
        axes.set(xscale="log", yscale="log", xlabel=label)
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
        axes.axhline(board.standings["persistence"].error, color="grey", linestyle=":")
        for name, standing in standings.items():
            cost, (low, high) = getattr(board.costs.models[name], key), standing.interval or (0, 0)
            colour = COLOURS[1 if name == "orthosolver" else 2 if name in REFERENCES else 0]
            axes.plot(
                cost, standing.error, "s" if name in REFERENCES else "o", color=colour, zorder=3
            )
            axes.vlines(cost, low, high, color=colour)
    panels[0].set_ylabel("test error")
    errors = {
        name: standing.error for name, standing in board.standings.items() if name not in away
    }
    for axes, key in zip(panels, COSTS, strict=True):
        costs = {name: getattr(board.costs.models[name], key) for name in standings}
        _label(axes, errors, costs)
    note = f". Above {LARGEST_ERROR}, and not shown: {', '.join(map(title, away))}" if away else ""
    figure.suptitle(f"{board.dataset}: error against cost; squares are closed-form baselines{note}")
    return figure


def _label(axes: Axes, errors: Mapping[str, float], costs: Mapping[str, float]) -> None:
    """A line from each point to the margin, where names cannot overlap. `errors` ascend."""
    bottom, top = np.log(axes.get_ylim())
    heights = (np.log(list(errors.values())) - bottom) / (top - bottom)
    lines = LINE_HEIGHT * np.arange(len(heights))
    heights = np.minimum(np.maximum.accumulate(heights - lines), 1 - lines[-1]) + lines
    for (name, error), height in zip(errors.items(), heights, strict=True):
        axes.annotate(
            title(name),
            (costs.get(name, axes.get_xlim()[1]), error),
            (1.04, height),
            textcoords="axes fraction",
            verticalalignment="center",
            fontsize=9,
            annotation_clip=False,
            arrowprops={"arrowstyle": "-", "color": "0.8", "linewidth": 0.6, "relpos": (0, 0.5)},
        )
