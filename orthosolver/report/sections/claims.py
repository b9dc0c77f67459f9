"""Do the paper's claims and its Theorem 1 hold?"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from orthosolver.config.schema import Params
from orthosolver.evaluation.theorem import ANGLES, SAMPLES, SEED, Experiment, run_experiment
from orthosolver.report import tables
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
    Picture,
    Provenance,
    Table,
    listed,
    number,
)
from orthosolver.report.quoted import in_paper
from orthosolver.report.results import Results
from orthosolver.report.verdicts import (
    BOUNDED,
    CLAIMS,
    FAILS,
    HOLDS,
    OPEN,
    RULE,
    UNTESTED,
    Claim,
    Judgement,
    clearly_better,
    kind_of,
)
from orthosolver.utils.paths import STUDY_VERDICTS, with_modes, without

_COUNTED = {
    HOLDS: ("holds", "hold"),
    FAILS: ("does not hold", "do not hold"),
    BOUNDED: ("has no effect past a bound", "have no effect past a bound"),
    OPEN: ("has no clear answer", "have no clear answer"),
    UNTESTED: ("was not tested", "were not tested"),
}
_LOSSES = """\
Beside its forecast's error, the paper trains with three losses. Reconstruction asks that little \
is left after the last mode. Orthogonality asks that the modes differ. MI asks that what is left \
after a mode shares little information with what came before."""
_NO_NETWORK = "The model is only a reference forecast, with its network switched off."
_SIZES = {
    True: "Each K has the width that gives it about as many weights as the main model.",
    False: "Each mode also adds layers and weights, so this does not isolate their number.",
}

_METHOD = """\
The theorem says that on Gaussian data, the linear direction with the most information about the \
data is POD's first mode. Its proof takes H(a|u) as 0 for a coefficient a that is a function of \
the data u. That fails for continuous variables: H(a|u) is minus infinity, and every direction \
has infinite information. With noise of deviation s on the coefficient, the information is log(1 \
+ Var(a) / s²) / 2, which does rise with the variance. Here each direction's information is \
estimated from nearest neighbours, which knows nothing of variances."""


def judgements(params: Params, results: Results) -> list[Judgement]:
    """Empty unless the report is to judge the claims on this dataset."""
    wanted = in_paper(results.dataset) if params.ablate.claims is None else params.ablate.claims
    if not wanted or params.model.form == "compact":
        return []
    if results.ours.references:
        return [(UNTESTED, _NO_NETWORK)] * len(CLAIMS)
    return [claim.judge(params, results) for claim in CLAIMS]


def claims(params: Params, results: Results, judged: Sequence[Judgement]) -> Iterator[Block]:
    """Without judgements, only any ablations that were run."""
    ablations = list(_ablations(params, results))
    if not judged:
        if ablations:
            yield Heading(3, "Which settings matter?", "Settings")
            yield _best_ablation(params, results)
            yield from ablations
        return
    verdicts = [kind_of(verdict) for verdict, _ in judged]
    parts = [
        f"{'all' if count == len(CLAIMS) else count} {words[count > 1]}"
        for verdict, words in _COUNTED.items()
        if (count := verdicts.count(verdict))
    ]
    yield Heading(3, "Do the paper's claims hold?", "Claims")
    yield Conclusion(f"Of the paper's {len(CLAIMS)} claims, {listed(parts)}.")
    rows = [[claim.text, *each] for claim, each in zip(CLAIMS, judged, strict=True)]
    yield tables.dataset_table(
        results, "verdicts", "verdicts", ["Claim", "Verdict", "Why"], rows, 3
    )
    yield _LOSSES + _without_the_losses(results)
    if OPEN in verdicts:
        yield _more_seeds(params, [c for c, v in zip(CLAIMS, verdicts, strict=True) if v == OPEN])
    if untested := [c for c, v in zip(CLAIMS, verdicts, strict=True) if v == UNTESTED]:
        rows = [[claim.text, _command(*claim.needs)] for claim in untested]
        yield tables.dataset_table(
            results, "open_claims", "open claims", ["To test", "Command"], rows, 2
        )
    yield from ablations
    rules = Bullets([f"{claim.text}. {claim.rule}" for claim in CLAIMS])
    yield Detail("The rules behind the verdicts", [RULE, rules])


def _command(*settings: str) -> str:
    return shlex.join(["dvc", "exp", "run", *(word for each in settings for word in ("-S", each))])


def _without_the_losses(results: Results) -> str:
    if (bare := results.ablations.get(without("all_three"))) is None:
        return ""
    ours = results.ours
    how = (
        "clearly worse"
        if clearly_better(ours, bare)
        else "clearly better"
        if clearly_better(bare, ours)
        else "about as good"
    )
    errors = f"{number(bare.rel_l2)} against {number(ours.rel_l2)}"
    return f" Training without all three is {how}, with an error of {errors}."


def _more_seeds(params: Params, claims: Sequence[Claim]) -> str:
    """They are advised only where they have settled a claim before."""
    study = pd.read_csv(STUDY_VERDICTS, index_col=0, dtype=str)
    verdicts, sentence = study.loc[[claim.text for claim in claims]], "A study at three seeds "
    if not (settled := int((verdicts != OPEN).any(axis=1).sum())):
        return f"{sentence}settled none of the open claims either."
    advice = f" To try more seeds here, run {_command('seeds=[0,1,2]')}" * (len(params.seeds) == 1)
    return f"{sentence}settled or bounded {settled} of the open claims.{advice}"


def _best_ablation(params: Params, results: Results) -> Conclusion:
    runs = {"the main model": results.ours}
    runs |= {f"K = {K}": results.ablations[with_modes(K)] for K in params.ablate.K}
    for term in params.ablate.drop:
        if scores := results.ablations.get(without(term)):
            runs[f"the one {tables.ablation_title(term)}"] = scores
    best = min(runs, key=lambda name: runs[name].validation or 0)
    return Conclusion(f"Of the settings that were tried, {best} has the lowest validation error.")


def _ablations(params: Params, results: Results) -> Iterator[Detail]:
    has_losses = params.model.form != "compact"
    if params.ablate.K:
        note = [_SIZES[params.ablate.equal_weights]] * has_losses
        yield Detail("Other numbers of modes", [*note, tables.mode_count_table(params, results)])
    if params.ablate.drop and has_losses:
        yield Detail("Training without each loss", [tables.losses_table(params, results)])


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
