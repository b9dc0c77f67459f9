"""The report's part on Theorem 1."""

from collections.abc import Iterator
from dataclasses import replace

from matplotlib.figure import Figure

from orthosolver.analysis.theorem import ANGLES, SAMPLES, SEED, Experiment, run_experiment
from orthosolver.report.document import Block, Cell, Heading, Picture, Table
from orthosolver.report.provenance import Provenance
from orthosolver.report.style import COLOURS, new_figure

_METHOD = """\
The theorem says that on Gaussian data, the linear direction with the most information about the \
data is POD's first mode. Its proof takes H(a|u) as 0 for a coefficient a that is a function of \
the data u. That fails for continuous variables: H(a|u) is minus infinity, and every direction \
has infinite information. With noise of deviation s on the coefficient, the information is log(1 \
+ Var(a) / s²) / 2, which does rise with the variance. Here each direction's information is \
estimated from nearest neighbours, which knows nothing of variances."""


def theorem_section(of_runs: Provenance) -> Iterator[Block]:
    experiment = run_experiment()
    data = f"{SAMPLES:,} Gaussian samples in a plane"
    source = replace(of_runs, data=data, profile="none", seeds=str(SEED), hardware="CPU")
    rows: list[list[Cell]] = [
        [scan.noise, scan.best_angle, experiment.pod_angle, scan.estimated.max(), scan.exact.max()]
        for scan in experiment.scans
    ]
    header = ["Noise", "Most informative angle", "POD's angle", "Nats, estimated", "Nats, exact"]
    yield Heading(2, "Theorem 1 as an experiment")
    yield _METHOD
    yield Table("gaussian/theorem", "Information and POD on Gaussian data", header, rows, source)
    yield Picture("gaussian/theorem", "Information by direction", _figure(experiment), source)
    yield f"Angles are in degrees, and were tried {ANGLES[1]:g} apart."


def _figure(experiment: Experiment) -> Figure:
    figure = new_figure(3)
    axes = figure.subplots()
    for scan, colour, marker in zip(experiment.scans, COLOURS, "os", strict=False):
        axes.plot(ANGLES, scan.exact, color=colour, label=f"noise {scan.noise}, exact")
        axes.plot(ANGLES, scan.estimated, marker, color=colour, ms=4, label="estimated")
    axes.axvline(experiment.pod_angle, color="black", linestyle=":", label="POD's first mode")
    axes.set(xlabel="direction, degrees", ylabel="information, nats", ylim=(0, None))
    figure.legend(loc="outside right upper")
    return figure
