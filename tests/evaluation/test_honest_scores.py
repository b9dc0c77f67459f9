"""Scores say when the model is a reference forecast, and when it trained on the frames."""

import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib import pyplot

import orthosolver
from orthosolver import OrthoSolverError, OrthoSolverWarning
from orthosolver.cli import main
from orthosolver.data import fingerprints
from orthosolver.report.results import Scores
from orthosolver.surrogate.base import Surrogate
from tests.helpers import forecaster, waves, write_groups
from tests.meaningful import noise
from tests.stages import run_stages

pytestmark = pytest.mark.filterwarnings("ignore::orthosolver.OrthoSolverWarning")

RUNS = 3 + noise(14, 4, 16, 1)
AXES = ["--axes", "sample,time,x,channel"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model of noise, which trained on the first nine runs."""
    path = tmp_path_factory.mktemp("model") / "m.safetensors"
    ruined = {"steps": 3, "lr": 0.3, "validations": 1}  # so that a reference forecast wins
    orthosolver.fit(RUNS[:10], width=8, periodic=False, verbose=False, **ruined).save(path)
    return str(path)


def page_of(saved, runs):
    np.save("runs.npy", runs)
    main(["report", saved, "runs.npy", *AXES, "--out", "page.html"])
    return html.unescape(Path("page.html").read_text())


def test_scores_on_training_frames_are_marked(saved):
    seen, new, both = (orthosolver.evaluate(saved, e) for e in (RUNS[:9], RUNS[9:], RUNS))
    assert [each["trained_on"] for each in (seen, new, both)] == [9, 0, 9]
    assert (seen["unseen_rel_l2"], new["trained_rel_l2"]) == (None, None)
    assert both["unseen_rel_l2"] == pytest.approx(new["rel_l2"])
    assert both["trained_rel_l2"] == pytest.approx(seen["rel_l2"])
    assert both["rel_l2"] == pytest.approx((9 * seen["rel_l2"] + 5 * new["rel_l2"]) / 14)
    assert orthosolver.evaluate(forecaster(), noise(1, 5, 8, 2))["trained_on"] is None


def test_a_memory_with_gaps_still_knows_a_long_run(monkeypatch):
    monkeypatch.setattr(fingerprints, "MOST_REMEMBERED", 18)
    run = noise(1, 101, 8, 1)
    model = orthosolver.fit(run[:, :100], model="dmd", frames_in=1, frames_out=2, verbose=False)
    assert len(model.surrogate.maps.trained) == 18
    # 90 frames trained, which is 45 windows. One more is near enough to count.
    assert orthosolver.evaluate(model, run)["trained_on"] == 45


def test_calibration_leaves_training_frames_out(saved):
    mixed, clean = orthosolver.load(saved), orthosolver.load(saved)
    with pytest.warns(OrthoSolverWarning, match="left out 9 of 14 windows"):
        orthosolver.calibrate(mixed, RUNS)
    orthosolver.calibrate(clean, RUNS[9:])
    np.testing.assert_allclose(
        mixed.surrogate.calibration.factors, clean.surrogate.calibration.factors
    )
    with pytest.raises(OrthoSolverError, match="trained on all of it"):
        orthosolver.calibrate(mixed, RUNS[:9])


def test_a_reference_forecast_says_so(saved, project, capsys):
    model = orthosolver.load(saved)
    scores = orthosolver.evaluate(model, RUNS[9:])
    assert model.reference
    assert (scores["reference"], scores["mode_correlation"]) == (model.reference, None)
    summary = model._repr_html_()
    assert f"Reference forecast: {model.reference}" in summary
    assert not any(word in summary for word in ("OrthoSolver", "Parameters", "Modes"))
    for figure in (model.plot_modes(RUNS), model.plot_energy(RUNS)):
        assert f"only a reference forecast, {model.reference}" in figure.get_suptitle()
        pyplot.close(figure)
    np.save("runs.npy", RUNS)
    main(["evaluate", saved, "runs.npy", *AXES])
    first, second, *_ = capsys.readouterr().out.splitlines()
    assert f"only a reference forecast, {model.reference}" in first
    assert "trained on 9 of these 14" in second
    assert f"rel_l2 is {scores['rel_l2']:.3g}" in second


def test_a_report_leads_with_the_unseen_frames(saved, project):
    scores, page = orthosolver.evaluate(saved, RUNS), page_of(saved, RUNS)
    error = f"{scores['unseen_rel_l2']:#.3g}"
    assert f"Reference forecast ({scores['reference']}) has the lowest error, {error}" in page
    assert f"other 9, where its training error is {scores['trained_rel_l2']:#.3g}" in page
    assert "What do the modes show" not in page
    assert "OrthoSolver" not in page
    page = page_of(saved, RUNS[:9])
    assert "Training error" in page
    assert "Test error" not in page


def test_the_pipeline_gives_a_network_that_is_off_no_credit(project):
    write_groups("waves.h5", 3 + noise(20, 5, 32, 1))
    settings = {"train.floor": "auto", "train.steps": 2}
    metrics, text = run_stages(project(settings | {"ablate.claims": True, "ablate.drop": []}))
    ours = metrics["waves"]["orthosolver"]
    assert "mode_correlation" not in ours
    assert f"| Reference forecast ({ours['reference']}, in place of OrthoSolver) " in text
    assert "| OrthoSolver  " not in text
    assert "What do the modes show" not in text
    details = json.loads(Path("reports/detailed_metrics.json").read_text())
    assert details["waves"]["fno"]["reference_seeds"] == 1
    mixed = Scores([{"reference": "persistence"}, {}])
    assert mixed.labelled("FNO") == "FNO (a reference forecast at 1 of 2 seeds)"


def test_a_history_loses_its_fills_as_the_training_data_did():
    runs = RUNS.copy()
    runs[::2, :, :2], runs[1::2, :, 5] = -999, -999
    model = orthosolver.fit(runs[:10], model="linear_filter", periodic=False, verbose=False)
    assert model.config.data.mask == "varying"
    found, wanted = (
        model.rollout(e, 2).detach() for e in (runs, np.where(runs < -9, np.nan, runs))
    )
    np.testing.assert_array_equal(found, wanted)
    with pytest.raises(OrthoSolverError, match="the model has no mask"):
        forecaster(channels=1).rollout(runs[:, :, :8], 1)


def test_a_fine_tuned_model_remembers_both_trainings(saved):
    tuned = orthosolver.fit(RUNS[10:], start_from=saved, steps=1, verbose=False)
    assert orthosolver.evaluate(tuned, RUNS)["trained_on"] == 9 + 3


def test_one_blow_up_leaves_the_pipeline_no_finite_error(project, monkeypatch):
    values, rollout = waves(), Surrogate.rollout

    def blowing_up(model, history, *others):
        is_last = (history[:, 0, :, 0] - history.new_tensor(values[-1, 0, :, 0])).abs().amax(
            1
        ) < 1e-4
        return rollout(model, history, *others).masked_fill(is_last.view(-1, 1, 1, 1), np.nan)

    monkeypatch.setattr(Surrogate, "rollout", blowing_up)
    write_groups("waves.h5", values)
    settings = {"baselines": [], "ablate": {"K": [], "drop": []}, "seeds": [0, 1]}
    metrics, text = run_stages(project(settings))
    ours = metrics["waves"]["orthosolver"]
    assert (ours["rel_l2"], ours["skill_persistence"], ours["runaways"]) == (None, None, 2)
    assert re.search(r"\| OrthoSolver \(2 blew up\) +\| +infinite \|", text)
    assert not re.search(r"\b(nan|inf)\b", text)
