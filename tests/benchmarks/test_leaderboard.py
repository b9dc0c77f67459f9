import json
from dataclasses import replace

import numpy as np
import pytest

import orthosolver
from benchmarks import study
from benchmarks.leaderboard import cost, protocol, runs, timing, tuning
from benchmarks.leaderboard.page import Board, page_text
from benchmarks.leaderboard.plot import cost_figure
from benchmarks.leaderboard.protocol import Entry
from benchmarks.leaderboard.ranking import at_equal_time, rank
from benchmarks.leaderboard.runs import Outcome, Record
from orthosolver.config.architectures import ARCHITECTURES
from orthosolver.config.params import load_params
from orthosolver.evaluation.intervals import interval_95, ratio_interval_95
from orthosolver.nn.modules import count_weights
from orthosolver.utils.paths import MODEL_FILE, Run
from stages import download, preprocess, train
from tests.helpers import ROOT

RNG = np.random.default_rng(0)
DIFFICULTY = RNG.lognormal(-5, 1, 40)


def record(*factors, trial=1.0):
    """A seed for each factor on the trajectories' difficulty, or None for one that diverged."""
    rng = np.random.default_rng(len(factors))
    seeds = {
        str(seed): factor and Outcome(1.0, tuple(factor * DIFFICULTY * rng.uniform(0.95, 1.05, 40)))
        for seed, factor in enumerate(factors)
    }
    return Record("", "lr", {"0.1": None, "0.01": Outcome(trial)}, seeds)


def test_pairing_tells_apart_what_separate_intervals_cannot():
    better, worse = DIFFICULTY, 1.1 * DIFFICULTY * np.linspace(0.98, 1.02, 40)
    assert interval_95(worse)[0] < interval_95(better)[1]
    low, high = ratio_interval_95(worse[None], better[None])
    assert 1.08 < low < high < 1.12


def test_the_spread_over_seeds_widens_the_interval():
    low, high = ratio_interval_95(np.outer([0.8, 1.1, 1.4], DIFFICULTY), DIFFICULTY[None])
    assert low < 1 < 1.2 < high


def test_a_model_with_a_blow_up_is_placed_below_all_that_have_none():
    def one_seed(*errors):
        return Record("", None, {}, {"0": Outcome(1, errors)})

    standings = rank({"orthosolver": one_seed(0.1, None, 0.3), "fno": one_seed(1, 2, 3)})
    assert [(n, s.place, s.runaways) for n, s in standings.items()] == [
        ("fno", 1, 0),
        ("orthosolver", 2, 1),
    ]
    assert standings["orthosolver"].error == np.inf
    finite = Record("", None, {}, {"0": Outcome(1, (0.1, 2.6, 0.3), runaways=1)})
    standing = rank({"orthosolver": finite, "fno": one_seed(1, 2, 3)})["orthosolver"]
    assert (standing.place, standing.error) == (2, pytest.approx(1))


def test_places_ties_and_divergence_reach_the_page():
    records = {
        "fno": record(2, trial=1.5),
        "gnot": record(None),
        "orthosolver": record(0.9, 1, 1.1),
        "ffno": record(0.9, 1.15, None),
        "dmd": record(0.5, trial=1.5),
        "persistence": replace(record(9), tuned=None, trials={}),
    }
    standings = rank(records)
    places = {name: standing.place for name, standing in standings.items()}
    assert places == {"dmd": 1, "orthosolver": 2, "ffno": 2, "fno": 4, "persistence": 5}
    assert [name for name, standing in standings.items() if standing.improving] == ["fno"]
    assert standings["fno"].beside_ours[0] == pytest.approx(2, rel=0.03)

    costs = cost.Costs({}, "CPU", "a test", 8, 4, dict.fromkeys(records, cost.Cost(1, 2, 3, 4)))
    board = Board("burgers", records, standings, costs)
    text = " ".join(page_text("quick", [board], ["ns2d"]).split())
    assert "**Better than OrthoSolver: DMD.** Tied with OrthoSolver: F-FNO." in text
    assert "| GNOT | | diverged | | | lr 0.01 | 0.9999 |" in text
    assert "| F-FNO | =2 |" in text
    assert ", diverged |" in text
    assert "No results for: ns2d." in text
    labels = {text.get_text() for text in cost_figure(board).axes[0].texts}
    assert labels == {"DMD", "OrthoSolver", "F-FNO", "FNO", "Persistence"}


@pytest.mark.parametrize("profile", ["quick", "paper"])
def test_every_model_gets_the_same_training_and_rates(profile):
    tables = protocol.entries(replace(load_params(ROOT / "params.yaml"), profile=profile))
    assert len(tables) == 7 + (profile == "quick")
    others = {"persistence", *["compact", "paper"] * (profile == "quick")}
    assert {entry.model for entry in tables["ns1d"]} == {*ARCHITECTURES, *others}
    for dataset, table in tables.items():
        trained = [entry for entry in table if entry.has_steps]
        given = {
            (e.rate(1), repr(study.stated_for(e.settings(trial=True), dataset).training))
            for e in trained
        }
        assert len(given) == 1


@pytest.fixture
def tiny(project, tmp_path, monkeypatch):
    monkeypatch.setattr(study, "WORK", tmp_path / "work")
    monkeypatch.setattr(study, "provenance", lambda: {"commit": "none"})
    monkeypatch.setattr(protocol, "SMALL_STEPS", 8)
    monkeypatch.setattr(protocol, "RATE_STEP", 1e8)
    monkeypatch.setattr(timing, "ROUNDS", 1)
    return project({"datasets": ["advection"], "data.local": {}, "data.frames_in": 5})


def test_a_real_entry_is_tuned_on_validation_kept_and_measured(tiny, tmp_path):
    table = [Entry(tiny, "advection", name) for name in ("orthosolver", "dmd", "persistence")]
    for entry in table:
        runs.tune_and_train(entry, tmp_path)
    ours, dmd, floor = (runs.read(entry, tmp_path) for entry in table)
    slow, usual, diverged = (ours.trials[rate] for rate in sorted(ours.trials, key=float))
    assert diverged is None
    assert slow.test == usual.test == ()
    assert usual.validation < slow.validation
    assert ours.changes == {"lr": 0.006}
    ranks = ["32", "128", "512"]
    is_at_edge = min(ranks, key=lambda rank: dmd.trials[rank].validation) == "512"
    assert list(dmd.trials) == ranks + ["2048"] * is_at_edge

    with study.workspace(tiny, "advection") as prepared:
        frames = np.load(prepared / "test.npy")[..., 0]
        scales = json.loads((prepared / "description.json").read_text())["statistics"]
    frames = frames * scales["std"][0] + scales["mean"][0]
    miss = np.linalg.norm(frames[:, 5:] - frames[:, 4:5], axis=(1, 2))
    expected = miss / np.linalg.norm(frames[:, 5:], axis=(1, 2))
    np.testing.assert_allclose(floor.first.test, expected, rtol=1e-3)

    assert set(map(str, runs.leaders(table, tmp_path))) == set(map(str, table[:2]))
    runs.add_seeds(table[0], tmp_path)
    assert len({run.test for run in runs.read(table[0], tmp_path).seeds.values()}) == 3
    changed = replace(tiny, model=replace(tiny.model, K=3))
    assert runs.read(replace(table[0], params=changed), tmp_path) is None

    model = orthosolver.load(next(tmp_path.glob("work/*/data/models/*/main/ortho*/*.safetensors")))
    measured = cost.measure_alone(table[0], ours)
    assert measured.parameters == count_weights(model)
    assert 0.8 < measured.preconditioned < 1
    found = {entry.model: (entry, runs.read(entry, tmp_path)) for entry in table}
    paced = cost.with_paces(dict.fromkeys(found, cost.Cost(1, 2, 0, 4)), found)
    assert paced["orthosolver"].training_seconds > paced["dmd"].training_seconds == 2
    assert all(each.rollout_ms > 0 for each in paced.values())

    runs.add_equal_time(table[0], 3, tmp_path)
    shorter = runs.read(table[0], tmp_path).equal_time
    assert shorter.steps == 3
    assert shorter.outcome.test != ours.first.test


def test_a_machine_that_slows_down_does_not_favour_the_first_model():
    slowness = iter(np.linspace(1, 2, 2 * (1 + timing.ROUNDS)))
    seconds = timing.in_rounds({"a": lambda: next(slowness), "b": lambda: 3 * next(slowness)})
    assert seconds["b"] / seconds["a"] == pytest.approx(3, rel=0.05)


def test_the_compact_form_is_an_entry_like_any_other(tiny, tmp_path):
    entry = Entry(tiny, "advection", "compact")
    settings = entry.settings()
    assert orthosolver.load(
        study.train(settings, "advection", entry.architecture).path
    ).config.is_compact
    assert entry.fingerprint() != Entry(tiny, "advection", "orthosolver").fingerprint()
    measured = cost.measure_alone(entry, Record("", None, {}, {}))
    assert measured.training_seconds > 0
    assert 0.5 < measured.preconditioned < 1


@pytest.mark.parametrize(
    ("error_at", "tried"),
    [
        (abs, range(-1, 2)),
        (lambda step: abs(step - 3), range(5)),
        (lambda step: None if step > -3 else abs(step + 3), range(-4, 2)),
        (lambda step: -step, range(6)),
    ],
)
def test_a_search_goes_on_until_its_best_rate_is_inside(error_at, tried):
    assert sorted(tuning.rate_trials(error_at)) == list(tried)


@pytest.mark.parametrize(("best", "last"), [(1, 3), (2, 3), (3, 4), (9, 5)])
def test_a_search_tries_larger_sizes_while_the_largest_is_best(best, last):
    assert max(tuning.size_trials([1, 2, 3, 4, 5], lambda size: abs(size - best))) == last


def test_a_full_run_that_is_worse_than_its_trial_is_made_again_at_lower_rates():
    left = {1: None, 0: 3.0, -1: 0.5, -2: 0.1}
    tuning.full_runs({0: 2.0, 1: 1.0, 2: None}, left.pop)
    assert list(left) == [-2]


def test_equal_time_and_second_attempts_reach_the_page():
    def timed(steps, factor):
        return runs.EqualTime(steps, record(factor).first)

    records = {
        "orthosolver": replace(record(1), equal_time=timed(8, 1)),
        "ffno": replace(record(2), equal_time=timed(16, 0.5), attempts={"0.01": 4, "0.003": 0.5}),
        "dmd": replace(record(0.7), tuned="rank", trials={"8": Outcome(2), "32": Outcome(1)}),
    }
    assert list(at_equal_time(records)) == ["ffno", "dmd", "orthosolver"]
    assert at_equal_time(records | {"fno": record(0.1)}) == {}  # it is yet to run at equal time
    seconds = {"orthosolver": 2, "ffno": 1, "dmd": 1}
    each = {name: cost.Cost(1, time, 3, 4, 0.5) for name, time in seconds.items()}
    costs = cost.Costs({}, "CPU", "a test", 8, 4, each)
    assert costs.steps_in_our_time("ffno") == 16
    text = " ".join(page_text("quick", [Board("ks", records, rank(records), costs)], []).split())
    assert "F-FNO's full run did not beat its shorter trial" in text
    at_equal_steps, later = text.split("### At equal time")
    assert "**Better than OrthoSolver: DMD.**" in at_equal_steps
    assert "**Better than OrthoSolver: F-FNO, DMD.**" in later
    assert "DMD's best trial was at rank 32, where the search ends." in text
    assert "| lr 0.003 |" in text
    assert "| F-FNO | 1 |" in text
    assert "| 50.0% |" in text


def test_a_study_and_the_stage_give_the_same_weights(tiny):
    for stage in (download, preprocess):
        stage.main(tiny, "advection")
    train.main(tiny, "advection", 0)
    staged = Run("advection", "main", "orthosolver", 0).folder / MODEL_FILE
    assert study.train(tiny, "advection").path.read_bytes() == staged.read_bytes()
