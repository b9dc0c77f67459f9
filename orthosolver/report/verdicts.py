"""Each claim of the paper, judged by whether one figure is clearly below another."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise, starmap
from statistics import fmean
from typing import TypeAlias

import numpy as np
from jaxtyping import Float
from scipy.special import stdtrit

from orthosolver.config.architectures import title
from orthosolver.config.schema import EXTRA_TERMS, Params
from orthosolver.evaluation.intervals import ratio_interval_95
from orthosolver.evaluation.skill import REFERENCES
from orthosolver.report.document import counted, listed, number, times
from orthosolver.report.results import Results, Scores
from orthosolver.report.tables import ablation_title
from orthosolver.utils.paths import with_modes, without

ONE_SEED_FACTOR = 1.5  # seeds differ by about a tenth
RULE = (
    "One figure is clearly below another if the 95% t interval of their difference, paired over "
    f"seeds, excludes 0. With one seed it must be lower by a factor of {ONE_SEED_FACTOR}. For two "
    "errors, the 95% bootstrap interval of their ratio, paired over trajectories, must also "
    "exclude 1. A model with rollouts that blew up is clearly worse than one with none. Where "
    "several seeds show no clear difference, the verdict gives the largest one that those "
    "intervals allow."
)

HOLDS, FAILS, OPEN, UNTESTED = "holds", "does not hold", "no clear answer", "not tested"
BOUNDED = "tied"  # stands for every other verdict, each of which gives its bound
WIDEST_TIE = 1  # as a share; a bound past a factor of two says nothing
BEST_K, SWEEP = 4, range(1, 7)
COLLAPSED = 0.5  # the paper calls correlations from 0.65 a collapse, and those to 0.47 not one
LEAST_INFORMATION = 0.05  # nats; below it, an estimate is mostly its own scatter

Judgement: TypeAlias = tuple[str, str]  # the verdict, and the figures behind it


def clearly_below(low: Sequence[float], high: Sequence[float]) -> bool:
    """Each has a figure for every seed, or a single one that does not depend on the seed."""
    gaps = np.subtract(high, low)
    if len(gaps) == 1:
        return low[0] * ONE_SEED_FACTOR < high[0]
    return bool(gaps.mean() > _margin(gaps))


def _margin(values: Float[np.ndarray, " seed"]) -> float:
    """Half the 95% t interval of their mean."""
    return float(stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values)))


def largest_gap(first: Sequence[float], second: Sequence[float]) -> float:
    """The most by which their means may differ, as a share of the smaller. One seed sets no
    bound."""
    both = np.array(np.broadcast_arrays(first, second), float)
    if both.shape[1] == 1 or not ((both > 0) & np.isfinite(both)).all():
        return math.inf
    ratios = np.log(both[0] / both[1])
    return math.expm1(min(abs(ratios.mean()) + _margin(ratios), 1))


def _tie(gaps: Iterable[float]) -> str:
    gap = max(gaps)
    return f"{BOUNDED} within {max(1, math.ceil(100 * gap))}%" if gap <= WIDEST_TIE else OPEN


def kind_of(verdict: str) -> str:
    return verdict if verdict in (HOLDS, FAILS, OPEN, UNTESTED) else BOUNDED


def _largest_error_gap(first: Scores, second: Scores) -> float:
    if (gap := largest_gap(first.errors, second.errors)) == math.inf:
        return gap
    low, high = ratio_interval_95(first.by_trajectory, second.by_trajectory)
    return max(gap, high - 1, 1 / low - 1)


def clearly_better(first: Scores, second: Scores) -> bool:
    if first.blow_ups or second.blow_ups:
        return not first.blow_ups
    errors = (first.by_trajectory, second.by_trajectory)
    return clearly_below(first.errors, second.errors) and ratio_interval_95(*errors)[1] < 1


@dataclass(frozen=True)
class Claim:
    text: str
    rule: str
    judge: Callable[[Params, Results], Judgement]
    needs: tuple[str, ...]  # settings that test it, beside several seeds


def best_model(params: Params, results: Results) -> Judgement:
    rivals = {
        scores.labelled(title(n)): scores
        for n, scores in results.models.items()
        if n != "orthosolver"
    }
    missing = (
        ""
        if results.models.keys() - {"orthosolver", *REFERENCES}
        else "No other trained model has a result."
    )
    return _against(results.ours, "OrthoSolver", rivals, missing)


def each_loss_helps(params: Params, results: Results) -> Judgement:
    run = [term for term in EXTRA_TERMS if without(term) in results.ablations]
    rivals = {ablation_title(term): results.ablations[without(term)] for term in run}
    missing = (
        "" if len(run) == len(EXTRA_TERMS) else "Not every one of the losses was left out in turn."
    )
    return _against(results.ours, "training with all the losses", rivals, missing)


def best_mode_count(params: Params, results: Results) -> Judgement:
    runs = {params.model.K: results.ours}
    runs |= {K: results.ablations[with_modes(K)] for K in params.ablate.K}
    missing = "" if set(SWEEP) <= set(runs) else "Not every K from 1 to 6 was trained."
    if BEST_K not in runs:
        return UNTESTED, missing
    rivals = {f"K = {K}": runs[K] for K in sorted(runs) if K != BEST_K}
    return _against(runs[BEST_K], f"K = {BEST_K}", rivals, missing)


def prevents_collapse(params: Params, results: Results) -> Judgement:
    dropped = results.ablations.get(without("orthogonality"))
    if dropped is None or params.model.K == 1 or "orthogonality" in params.loss.drop:
        return UNTESTED, "It needs two or more modes, trained with the loss and without it."
    if dropped.references:
        return UNTESTED, "Without the loss, the model is only a reference forecast."
    kept, free = (scores.each("mode_correlation") for scores in (results.ours, dropped))
    figures = (
        f"The modes' correlation is {number(fmean(kept))} with the orthogonality loss, and "
        f"{number(fmean(free))} without it."
    )
    if fmean(kept) > COLLAPSED or clearly_below(free, kept):
        return FAILS, figures
    is_lowered = clearly_below(kept, free)
    if is_lowered and fmean(free) > COLLAPSED:
        return HOLDS, figures
    figures += (
        " The loss clearly lowers it, but there was no collapse to prevent."
        if is_lowered
        else " The difference is not clear."
    )
    if len(free) > 1 and (most := fmean(free) + _margin(np.array(free))) <= COLLAPSED:
        return f"no collapse: under {math.ceil(100 * most) / 100:.2f} without it", figures
    return OPEN, figures


def information_falls(params: Params, results: Results) -> Judgement:
    seeds = results.ours.each("information")
    if params.model.K == 1 or None in seeds:
        return UNTESTED, "It needs two or more modes, and enough grid points to sample."
    by_mode = list(zip(*(seed["neighbours"] for seed in seeds), strict=True))
    figures = f"In turn, the modes hold {listed([number(fmean(m)) for m in by_mode])} nats."
    floored = [[max(nats, LEAST_INFORMATION) for nats in mode] for mode in by_mode]
    for (j, earlier), (k, later) in combinations(enumerate(floored, start=1), 2):
        if clearly_below(earlier, later):
            return FAILS, f"{figures} Mode {k} has clearly more than mode {j}."
    level = [pair for pair in pairwise(floored) if not clearly_below(*pair[::-1])]
    if not level:
        return HOLDS, figures
    return _tie(starmap(largest_gap, level)), f"{figures} Not every step is clearly down."


def _against(own: Scores, whose: str, rivals: Mapping[str, Scores], missing: str) -> Judgement:
    better, unclear, worse = list[str](), list[str](), list[str]()
    gaps = []
    for name, rival in rivals.items():
        group = worse if clearly_better(own, rival) else unclear
        group = better if clearly_better(rival, own) else group
        gaps += [_largest_error_gap(own, rival)] if group is unclear else []
        has_ratio = 0 < own.rel_l2 < math.inf and rival.rel_l2 < math.inf
        facts = [f"{times(rival.rel_l2 / own.rel_l2)} times the error"] if has_ratio else []
        facts += [f"{counted(rival.blow_ups, 'rollout')} blew up"] * bool(rival.blow_ups)
        group.append(f"{name} ({', and '.join(facts)})" if facts else name)
    groups = {"Clearly better than": better, "Too close to": unclear, "Clearly worse than": worse}
    sentences = [f"{label} {whose}: {listed(names)}." for label, names in groups.items() if names]
    sentences += [f"{own.blow_ups:,} of its own rollouts blew up."] * bool(own.blow_ups)
    verdict = FAILS if better else UNTESTED if missing else _tie(gaps) if gaps else HOLDS
    return verdict, " ".join([missing, *sentences]).strip()


CLAIMS = (
    Claim(
        "OrthoSolver is the best of the models run",
        "Holds if its error is clearly below every other's, and not if any is clearly below its. "
        "A baseline that diverged is left out.",
        best_model,
        ("baselines=[fno,ffno,transolver]",),
    ),
    Claim(
        "Each of the three extra losses helps",
        "Holds if dropping any one clearly raises the error, and not if one clearly lowers it.",
        each_loss_helps,
        ("ablate.drop=[mi,reconstruction,orthogonality]",),
    ),
    Claim(
        f"K = {BEST_K} is best",
        "Holds if its error is clearly below that at every other K, and not if any is clearly "
        "below its.",
        best_mode_count,
        ("ablate.K=[1,2,3,4,5,6]",),
    ),
    Claim(
        "Orthogonality prevents collapse",
        f"Collapse is a mean correlation above {COLLAPSED}. Holds if the modes collapse without "
        "the loss and it clearly lowers their correlation, and not if they collapse with it or it "
        "clearly raises their correlation.",
        prevents_collapse,
        (f"model.K={BEST_K}", "loss.drop=[]", "ablate.drop=[orthogonality]"),
    ),
    Claim(
        "Information falls from mode to mode",
        "Holds if each mode's nearest-neighbour estimate is clearly below that of the one before, "
        f"and not if any is clearly above an earlier one. Less than {LEAST_INFORMATION} nats "
        f"counts as {LEAST_INFORMATION}.",
        information_falls,
        (f"model.K={BEST_K}",),
    ),
)
