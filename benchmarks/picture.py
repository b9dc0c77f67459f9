"""Draw the README's picture: a flow on a mesh, followed from a few probes and then forecast."""

from typing import Any

import h5py
import numpy as np
from matplotlib.tri import Triangulation

import orthosolver
from benchmarks.measure import ROOT
from benchmarks.meshes.runs import COMPACT, REYNOLDS, cylinder_file
from orthosolver.datasets.simulators import cylinder
from orthosolver.report.style import SIGNED, new_figure
from orthosolver.utils.files import atomic

KNOWN, PROBES, NOISE, READ, AHEAD = 8, 4, 0.03, 60, 50


def main() -> None:
    with h5py.File(cylinder_file()) as file:
        runs = file["v"][:][..., None]  # the cross flow
    points, cells = cylinder.mesh()
    model = orthosolver.fit(
        runs[:KNOWN],
        points=points,
        cells=cells,
        parameters={"Re": REYNOLDS[:KNOWN]},
        **dict[str, Any](COMPACT, steps=1500),
    )
    truth, at = runs[-1], model.sensors(PROBES, noise=NOISE)
    readings = np.random.default_rng(0).normal(truth[:READ, at[:, 0]], NOISE)
    followed = model.assimilate(readings, at, noise=NOISE, estimate="Re")
    fields = {
        "A new flow on a mesh": truth[READ - 1],
        f"Ours, from {PROBES} noisy probes": followed.frames[-1],
        f"The flow {AHEAD} frames later": truth[READ - 1 + AHEAD],
        "Our forecast": model.rollout(followed.state, AHEAD)[-1],
    }
    figure, mesh = new_figure(2.9, 10.5), Triangulation(points[:, 0], points[:, 1], cells)
    panels, limit = figure.subplots(2, 2).ravel(), np.abs(truth).max()
    for axes, (title, field) in zip(panels, fields.items(), strict=True):
        values = np.ravel(field)
        axes.tripcolor(mesh, values, shading="gouraud", cmap=SIGNED, vmin=-limit, vmax=limit)
        axes.set(title=title, aspect=1, xticks=[], yticks=[], facecolor="0.4", xmargin=0, ymargin=0)
    panels[0].triplot(mesh, color="0.25", linewidth=0.2)
    panels[1].plot(*points[at[:, 0]].T, "o", color="gold", markeredgecolor="black", markersize=8)
    with atomic(ROOT / "docs" / "overview.png") as draft:
        figure.savefig(draft, dpi=100, format="png")


if __name__ == "__main__":
    main()
