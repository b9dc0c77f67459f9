"""The report's part on Theorem 1."""

from collections.abc import Iterator
from dataclasses import replace

from orthosolver.analysis.theorem import ANGLES, SAMPLES, SEED, Experiment, run_experiment
from orthosolver.report.document import Block, Cell, Conclusion, Detail, Heading, Picture, Table
from orthosolver.report.panels import TRUTH, Chart, Line
from orthosolver.report.provenance import Provenance

_METHOD = """\
The theorem says that on Gaussian data, the linear direction with the most information about the \
data is POD's first mode. Its proof takes H(a|u) as 0 for a coefficient a that is a function of \
the data u. That fails for continuous variables: H(a|u) is minus infinity, and every direction \
has infinite information. With noise of deviation s on the coefficient, the information is log(1 \
+ Var(a) / s²) / 2, which does rise with the variance. Here each direction's information is \
estimated from nearest neighbours, which knows nothing of variances."""


def theorem(of_runs: Provenance) -> Iterator[Block]:
    experiment = run_experiment()
    data = f"{SAMPLES:,} Gaussian samples in a plane"
    source = replace(of_runs, data=data, profile="none", seeds=str(SEED), hardware="CPU")
    rows: list[list[Cell]] = [
        [scan.noise, scan.best_angle, experiment.pod_angle, scan.estimated.max(), scan.exact.max()]
        for scan in experiment.scans
    ]
    header = ["Noise", "Most informative angle", "POD's angle", "Nats, estimated", "Nats, exact"]
    gap = max(abs(scan.best_angle - experiment.pod_angle) for scan in experiment.scans)
    yield Heading(2, "Does the paper's theorem hold?")
    yield Conclusion(
        f"On Gaussian data with a little noise added, the most informative direction lies within "
        f"{gap:.1f} degrees of POD's first mode, which the theorem says that it should equal."
    )
    figures: list[Block] = [
        Table("gaussian/theorem", "Information and POD on Gaussian data", header, rows, source),
        Picture("gaussian/theorem", "Information by direction", [[_chart(experiment)]], source),
    ]
    angles = f" Angles are in degrees, and were tried {ANGLES[1]:g} apart."
    yield Detail("Theorem 1 as an experiment", [_METHOD + angles, *figures])


def _chart(experiment: Experiment) -> Chart:
    top = max(scan.exact.max() for scan in experiment.scans)
    lines = [Line("POD's first mode", [experiment.pod_angle] * 2, [0, top], TRUTH)]
    for look, scan in enumerate(experiment.scans):
        lines.append(Line(f"noise {scan.noise}, exact", ANGLES, scan.exact, look))
        lines.append(Line(f"noise {scan.noise}, estimated", ANGLES, scan.estimated, look, True))
    return Chart("Information by direction", "direction (degrees)", "information (nats)", lines)
