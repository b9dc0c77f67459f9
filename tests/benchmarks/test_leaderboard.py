import json
from dataclasses import replace
from itertools import accumulate, cycle
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks import records, study
from benchmarks.leaderboard import clock, protocol, runs, tuning
from benchmarks.leaderboard.page import section
from benchmarks.leaderboard.protocol import Entry
from benchmarks.leaderboard.ranking import rank
from benchmarks.leaderboard.runs import Outcome, Result
from orthosolver.config.architectures import ARCHITECTURES
from orthosolver.config.params import load_params
from orthosolver.evaluation.intervals import interval_95, ratio_interval_95
from orthosolver.report.document import Provenance
from orthosolver.report.formats import markdown_text
from orthosolver.training import optimizers
from orthosolver.utils.files import write_json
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
    return Result("lr", {"0.1": None, "0.01": Outcome(trial)}, seeds)


def page_of(results):
    return " ".join(markdown_text(section("burgers", results, Provenance(*"abcde"))).split())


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
        return Result(None, {}, {"0": Outcome(1, errors)})

    standings = rank({"orthosolver": one_seed(0.1, None, 0.3), "fno": one_seed(1, 2, 3)})
    assert [(n, s.place, s.runaways) for n, s in standings.items()] == [
        ("fno", 1, 0),
        ("orthosolver", 2, 1),
    ]
    assert standings["orthosolver"].error == np.inf
    finite = Result(None, {}, {"0": Outcome(1, (0.1, 2.6, 0.3), runaways=1)})
    standing = rank({"orthosolver": finite, "fno": one_seed(1, 2, 3)})["orthosolver"]
    assert (standing.place, standing.error) == (2, pytest.approx(1))


def test_places_ties_and_divergence_reach_the_page():
    results = {
        "fno": record(2, trial=1.5),
        "gnot": record(None),
        "orthosolver": record(0.9, 1, 1.1),
        "ffno": record(0.9, 1.15, None),
        "dmd": record(0.5, trial=1.5),
        "persistence": replace(record(9), tuned=None, trials={}),
    }
    standings = rank(results)
    places = {name: standing.place for name, standing in standings.items()}
    assert places == {"dmd": 1, "orthosolver": 2, "ffno": 2, "fno": 4, "persistence": 5}
    assert [name for name, standing in standings.items() if standing.improving] == ["fno"]
    assert standings["fno"].beside_ours[0] == pytest.approx(2, rel=0.03)

    text = page_of(results)
    assert "**Better than OrthoSolver: DMD. Tied with OrthoSolver: F-FNO.**" in text
    assert "| GNOT | | diverged | | | lr 0.01 | 0.9999 |" in text
    assert "| F-FNO | =2 |" in text
    assert ", diverged |" in text


@pytest.mark.parametrize("profile", ["quick", "paper"])
def test_every_model_gets_the_same_training_and_rates(profile):
    tables = protocol.entries(replace(load_params(ROOT / "params.yaml"), profile=profile))
    assert len(tables) == (4 if profile == "quick" else 7)
    others = {"persistence", *["paper"] * (profile == "quick")}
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
    monkeypatch.setattr(protocol, "SECONDS", 0.6)
    monkeypatch.setattr(protocol, "RATE_STEP", 1e8)
    return project({"datasets": ["advection"], "data.local": {}, "data.frames_in": 5})


def test_a_real_entry_is_tuned_on_validation_and_kept(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "FOLDER", tmp_path)
    monkeypatch.setattr(clock, "time", ticking(0.03))
    table = [Entry(tiny, "advection", name) for name in ("orthosolver", "dmd", "persistence")]
    for entry in table:
        write_json(records.path_of("board", str(entry)), runs.first_seed(entry) | {"code": "a"})
    ours, dmd, floor = runs.read_table("board", table).values()
    slow, usual, diverged = (ours.trials[rate] for rate in sorted(ours.trials, key=float))
    assert diverged is None
    assert slow.test == usual.test == ()
    assert usual.validation < slow.validation
    assert ours.changes == {"lr": 0.006}
    assert ours.first.steps == pytest.approx(4 * usual.steps, abs=3)
    assert list(dmd.trials)[:3] == ["32", "128", "512"]

    with study.workspace(tiny, "advection") as prepared:
        frames = np.load(prepared / "test.npy")[..., 0]
        scales = json.loads((prepared / "description.json").read_text())["statistics"]
    frames = frames * scales["std"][0] + scales["mean"][0]
    miss = np.linalg.norm(frames[:, 5:] - frames[:, 4:5], axis=(1, 2))
    expected = miss / np.linalg.norm(frames[:, 5:], axis=(1, 2))
    np.testing.assert_allclose(floor.first.test, expected, rtol=1e-3)

    assert runs.leaders(runs.read_table("board", table)) == ["orthosolver"]
    later = runs.later_seeds(table[0], ours.changes)
    for code, count in (("a", 3), ("of another commit", 1)):
        write_json(records.path_of("board", runs.later_part(table[0])), later | {"code": code})
        seeds = runs.read_table("board", table)["orthosolver"].seeds
        assert len({run.test for run in seeds.values()}) == count


def ticking(*lengths):
    """A clock that moves at each reading, by those lengths in turn."""
    readings = accumulate(cycle(lengths))
    return SimpleNamespace(process_time=lambda: next(readings))


def test_a_run_keeps_to_its_time_and_its_schedule_on_a_machine_that_slows_down(tiny, monkeypatch):
    with study.workspace(tiny, "advection") as prepared:
        run = study.run_config(tiny, "advection", "orthosolver", prepared)
    prepare, rates = optimizers.Optimizers.prepare, []

    def noting(self, step):
        prepare(self, step)
        rates.append(self.parts["soap"].param_groups[0]["lr"].item())

    monkeypatch.setattr(optimizers.Optimizers, "prepare", noting)
    monkeypatch.setattr(clock, "time", ticking(*[0.01] * 10, *[0.02] * 100))
    timed = clock.train_by_the_clock(run, prepared, seconds=1)
    assert timed.seconds == pytest.approx(1, rel=0.05)
    assert timed.steps == len(rates)
    assert max(rates) == pytest.approx(run.training.lr, rel=0.05)
    assert rates[-1] < 0.03 * run.training.lr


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


def test_second_attempts_and_searches_that_end_at_their_edge_reach_the_page():
    text = page_of(
        {
            "orthosolver": record(1),
            "ffno": replace(record(2), attempts={"0.01": 4, "0.003": 0.5}),
            "dmd": replace(record(0.7), tuned="rank", trials={"8": Outcome(2), "32": Outcome(1)}),
        }
    )
    assert "F-FNO's full run did not beat its shorter trial" in text
    assert "DMD's best trial was at rank 32, where the search ends." in text
    assert "| lr 0.003 |" in text


def test_a_study_and_the_stage_give_the_same_weights(tiny):
    for stage in (download, preprocess):
        stage.main(tiny, "advection")
    train.main(tiny, "advection", 0)
    staged = Run("advection", "main", "orthosolver", 0).folder / MODEL_FILE
    assert study.train(tiny, "advection").path.read_bytes() == staged.read_bytes()
