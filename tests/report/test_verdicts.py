from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import ttest_rel

from orthosolver.config.schema import Ablate, Loss, Model
from orthosolver.report import verdicts
from orthosolver.report.results import Results, Scores
from orthosolver.report.sections.ranking import winner
from orthosolver.report.verdicts import (
    BOUNDED,
    FAILS,
    HOLDS,
    OPEN,
    UNTESTED,
    clearly_below,
    clearly_better,
    kind_of,
)


@pytest.fixture
def params(project):
    return replace(project(), model=Model(4))


def scores(error=0.1, **entries):
    """Three seeds, which scatter about `error` by a hundredth."""
    rng = np.random.default_rng(round(error * 1e4))
    errors = error * (1 + 0.01 * rng.standard_normal((3, 1))) * np.linspace(0.5, 1.5, 20)
    return Scores([{"by_trajectory": each.tolist(), **entries} for each in errors])


def results(ours, ablations=None, **baselines):
    models = {"orthosolver": ours, "persistence": Scores(scores(1).seeds[:1]), **baselines}
    return SimpleNamespace(ours=ours, models=models, ablations=ablations or {})


def test_the_rule_over_seeds_is_a_paired_t_test():
    rng, outcomes = np.random.default_rng(0), set()
    for _ in range(200):
        low, high = rng.normal([[0], [1]], 1, (2, rng.integers(2, 7)))
        outcomes.add(expected := ttest_rel(high, low).confidence_interval().low > 0)
        assert clearly_below(low, high) == expected
    assert outcomes == {True, False}


def test_one_seed_needs_a_large_gap_that_is_not_one_trajectorys():
    def one(*errors):
        return Scores([{"by_trajectory": errors}])

    ours = one(*[1.0] * 20)
    assert clearly_better(ours, one(*[1.6] * 20))
    assert not clearly_better(ours, one(*[1.4] * 20))
    assert not clearly_better(ours, one(*[0.9] * 19, 100))


@pytest.mark.parametrize(("rival", "verdict"), [(0.2, HOLDS), (0.1001, BOUNDED), (0.05, FAILS)])
def test_claims_about_errors(params, rival, verdict):
    ours, worse, rival = scores(), scores(0.3), scores(rival)
    found, why = verdicts.best_model(params, results(ours, fno=worse, ffno=rival))
    assert kind_of(found) == verdict
    assert ("Clearly better than OrthoSolver: F-FNO (0." in why) == (verdict == FAILS)

    runs = {"without_mi": rival, "without_reconstruction": worse, "without_orthogonality": worse}
    assert kind_of(verdicts.each_loss_helps(params, results(ours, runs))[0]) == verdict

    sweep = {"K1": worse, "K2": worse, "K3": worse, "K5": worse, "K6": rival}
    params = replace(params, ablate=Ablate((1, 2, 3, 5, 6), ()))
    assert kind_of(verdicts.best_mode_count(params, results(ours, sweep))[0]) == verdict


def test_a_tie_gives_the_far_end_of_the_paired_interval(params):
    def seeds(*errors):
        return Scores([{"by_trajectory": [each] * 5} for each in errors])

    def verdict(ours, theirs):
        return verdicts.best_model(params, results(seeds(*ours), fno=seeds(*theirs)))[0]

    ours, theirs = (0.1, 0.1, 0.1), (0.097, 0.102, 0.104)
    end = ttest_rel(np.log(theirs), np.log(ours)).confidence_interval().high
    assert verdict(ours, theirs) == f"tied within {np.ceil(100 * np.expm1(end)):.0f}%"
    assert verdict(ours, (0.05, 0.1, 0.2)) == verdict(ours[:1], theirs[:1]) == OPEN


def test_a_claim_cannot_hold_on_runs_that_are_missing(params):
    found = results(scores(information=None), {"K1": scores(0.5), "without_mi": scores(0.5)})
    assert {claim.judge(params, found)[0] for claim in verdicts.CLAIMS} == {UNTESTED}


@pytest.mark.parametrize(
    ("kept", "free", "verdict"),
    [
        (0.06, 0.8, HOLDS),
        (0.03, 0.25, "no collapse: under 0.25 without it"),
        (0.6, 0.9, FAILS),
        (0.3, 0.1, FAILS),
        (0.25, 0.25, "no collapse: under 0.25 without it"),
    ],
)
def test_collapse(params, kept, free, verdict):
    dropped = {"without_orthogonality": scores(mode_correlation=free)}
    found = results(scores(mode_correlation=kept), dropped)
    assert verdicts.prevents_collapse(params, found)[0] == verdict
    never_had_it = replace(params, loss=Loss(("orthogonality",)))
    assert verdicts.prevents_collapse(never_had_it, found)[0] == UNTESTED


@pytest.mark.parametrize(
    ("nats", "verdict"),
    [
        ([2, 1, 0.5], HOLDS),
        ([2, 0.5, 1], FAILS),
        ([2, 1, 1], "tied within 1%"),
        ([2, -0.01, 0.02], "tied within 1%"),
    ],
)
def test_information(params, nats, verdict):
    found = results(scores(information={"neighbours": nats}))
    assert verdicts.information_falls(params, found)[0] == verdict


def test_a_verdict_says_when_rollouts_blew_up(params):
    ours, wild = (Scores([{"by_trajectory": [x, y]}] * 3) for x, y in ((0.1, 0.1), (None, 5e6)))
    found, why = verdicts.best_model(params, results(ours, fno=wild, persistence=wild))
    assert found == HOLDS
    assert "FNO (3 rollouts blew up)" in why
    far = Scores([{"by_trajectory": [5e6, 5e6], "runaways": {0: 1}}] * 3)
    _, why = verdicts.best_model(params, results(ours, fno=far, persistence=far))
    assert "FNO (5.00e+07 times the error, and 3 rollouts blew up)" in why


@pytest.mark.parametrize(
    ("errors", "sentence"),
    [
        (
            (1, 1.2, 9),
            "OrthoSolver has the lowest error, 1.00, and FNO has 20% more, which is too ",
        ),
        ((3, 1, 9), "FNO has the lowest error, 1.00, and OrthoSolver has 3.00 times as much."),
        ((9, 4, 1), "and FNO has 4.00 times as much; OrthoSolver is in place 3."),
        ((None, 4, 9), "FNO has the lowest error, 4.00, and Persistence has 2.25 times as much;"),
    ],
)
def test_the_first_sentence_names_the_winner_and_its_margin(errors, sentence):
    models = {
        name: Scores([{"by_trajectory": [error or 0.1] * 9 + [error]}])
        for name, error in zip(("orthosolver", "fno", "persistence"), errors, strict=True)
    }
    assert sentence in winner(Results("burgers", None, None, models, {}, None))
