import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.image import imread

import orthosolver
from orthosolver.report.results import read_results
from orthosolver.report.sections.roles import roles
from orthosolver.utils.paths import MODEL_FILE, TRAINING_FILE, Run
from stages import report
from tests.helpers import waves, write_groups
from tests.stages import run_stages, without_drawing


def table(name):
    return pd.read_csv(f"reports/tables/{name}.csv", index_col=0)


def relative_l2(predicted, truth):
    miss, size = (np.linalg.norm(x.reshape(len(x), -1), axis=1) for x in (predicted - truth, truth))
    return (miss / size).mean()


@pytest.mark.parametrize("grid", [(32,), (6, 9), (4, 5, 6)])
def test_metrics_are_test_errors_in_physical_units(project, grid):
    values = waves(grid=grid, channels=2) * np.float32([1, 40])
    write_groups("waves.h5", values)
    metrics, text = run_stages(project({"seeds": [0, 1]}))

    history, truth = values[16:, :2], values[16:, 2:]
    floor = relative_l2(history[:, -1:], truth)
    assert metrics["waves"]["persistence"]["rel_l2"] == pytest.approx(floor, rel=1e-4)
    for group, name in [("main", "orthosolver"), ("main", "fno"), ("ablations", "without_mi")]:
        models = [
            orthosolver.load(Run("waves", group, name, s).folder / MODEL_FILE) for s in (0, 1)
        ]
        errors = [
            relative_l2(m.rollout(torch.tensor(history), 3).detach().numpy(), truth) for m in models
        ]
        assert metrics["waves"][name]["rel_l2"] == pytest.approx(np.mean(errors), rel=1e-4)
        assert f"{np.mean(errors):#.3g} ± " in text
    ours = table("waves/results").loc["OrthoSolver"]
    assert ours["Test error"] == pytest.approx(metrics["waves"]["orthosolver"]["rel_l2"], rel=1e-5)
    assert (ours["profile"], ours["seeds"]) == ("quick", "0, 1")
    assert table("waves/roles")["Test error"].iloc[0] == pytest.approx(ours["Test error"], rel=1e-4)
    details = json.loads(Path("reports/detailed_metrics.json").read_text())["waves"]["persistence"]
    miss = history[:, -1:] - truth
    rmse = np.sqrt(np.square(miss).mean(axis=tuple(range(2, miss.ndim - 1)))).mean()
    assert details["rmse"] == pytest.approx(rmse, rel=1e-4)
    assert f" {rmse:#.3g} |" in text
    by_channel = relative_l2(history[:, -1:, ..., 1], truth[..., 1])
    assert details["rel_l2_by_channel"]["v"] == pytest.approx(by_channel, rel=1e-4)
    by_frame = relative_l2(history[:, -1], truth[:, 2])
    assert details["rel_l2_by_frame"]["3"] == pytest.approx(by_frame, rel=1e-4)
    assert "the local file waves.h5" in text
    assert f"and of {ours['Worst']:#.3g} on its worst." in text
    assert "paper" not in text.lower()
    assert len(pd.read_csv("reports/curves/error_per_frame.csv")) == 4 * 3


def test_simulated_data_is_named_so_and_the_papers_figures_are_quoted(project):
    ablate = {"K": [1, 2], "drop": ["mi", "orthogonality", "all_three", "dwa"]}
    params = project({"datasets": ["burgers"], "baselines": ["transolver"], "ablate": ablate})
    metrics, text = run_stages(params, draw=True)
    assert "by a classical numerical solver with seed 0, not PDEBench's published file." in text
    assert "Proper Orthogonal Decomposition Solver for PDEs (ICLR 2026)" in text
    assert all(f"- **{term}**: " in text for term in ("CLUB", "DWA", "Persistence"))
    assert table("burgers/results")["Test error"].is_monotonic_increasing
    untested = table("burgers/open_claims").loc["K = 4 is best"]
    assert table("burgers/verdicts").loc["K = 4 is best", "Verdict"] == "not tested"
    assert untested["Command"] == "dvc exp run -S 'ablate.K=[1,2,3,4,5,6]'"
    assert "It follows Burgers' equation, u" in text
    bare = metrics["burgers"]["without_all_three"]["rel_l2"]
    assert (
        f"Training without all three is about as good, with an error of {bare:#.3g} against" in text
    )
    assert text.index("rebuild a frame") < text.index("Without each mode")
    quoted = pd.concat(table(f"burgers/{name}") for name in ("results", "mode_count", "losses"))
    expected = {"Transolver": 0.0973, "K = 1": 0.0638, "K = 2": 0.0321, "without MI": 0.0216}
    assert quoted["Paper (quoted)"].dropna().to_dict() == {
        **expected,
        "OrthoSolver": 0.015,
        "without orthogonality": 0.0186,
    }
    correlations = table("burgers/correlation")
    assert correlations["Paper (quoted)"].dropna().tolist() == [0.0626, 0.8071, 0.8104]
    assert correlations["Correlation"].between(0, 1).all()
    # An ablation differs from the main run in its one setting and nothing else.
    errors = {name: entry["rel_l2"] for name, entry in metrics["burgers"].items()}
    assert errors["K2"] == errors["orthosolver"]
    assert errors["orthosolver"] not in (errors["K1"], errors["without_mi"])
    weights = {
        name: json.loads((Run("burgers", "ablations", name, 0).folder / TRAINING_FILE).read_text())[
            "weights"
        ].values()
        for name in ("K2", "without_dwa", "without_all_three")
    }
    values = {name: {w for each in steps for w in each.values()} for name, steps in weights.items()}
    assert values["without_dwa"] == {0.25} != values["K2"]
    assert {term for each in weights["without_all_three"] for term in each} == {"prediction"}

    # Each table and figure is in every format.
    page, reports = Path("reports/index.html").read_text(), Path("reports")
    csv, tex, png, pdf = (
        {path.with_suffix("") for path in reports.glob(f"[tf]*/**/*.{suffix}")}
        for suffix in ("csv", "tex", "png", "pdf")
    )
    assert (csv, png) == (tex, pdf)
    assert len(csv) == page.count("<table aria-label=") == text.count("\n|:") > 10
    assert all(imread(f"{path}.png").std() > 0.05 for path in png)
    assert len(png) == page.count("<figure aria-label=") == 10
    assert all(f"({path.relative_to(reports)}.png)" in text for path in png)


def test_a_channel_of_zeros_has_no_relative_error(project):
    write_groups("waves.h5", waves(channels=2) * np.float32([1, 0]))
    metrics, _ = run_stages(project({"ablate": {"K": [], "drop": []}}))
    details = json.loads(Path("reports/detailed_metrics.json").read_text())["waves"]["fno"]
    assert (details["rel_l2_by_channel"]["v"], details["nrmse"]) == (None, None)
    assert details["rel_l2"] == metrics["waves"]["fno"]["rel_l2"] < 1


def test_a_report_with_one_mode_no_baseline_and_no_ablation_is_whole(project):
    write_groups("waves.h5", waves())
    settings = {"model.K": 1, "baselines": [], "ablate": {"K": [], "drop": []}}
    metrics, text = run_stages(project(settings), draw=True)
    skill = ["skill_persistence", "skill_climatology", "anomaly_correlation"]
    assert {name: list(entry) for name, entry in metrics["waves"].items()} == {
        "orthosolver": ["rel_l2", *skill],
        "persistence": ["rel_l2", *skill],
        "climatology": ["rel_l2", *skill],
    }
    assert "**The model has a single mode" in text
    assert "claim" not in text.lower()
    asked = project(settings | {"ablate.claims": True})
    with without_drawing():
        report.main(asked)
    assert set(table("verdicts")["waves"]) == {"not tested"}


def test_a_baseline_that_diverges_is_shown_so_and_the_others_go_on(project):
    Path("mine.py").write_text(
        "import torch\n"
        "class Unstable(torch.nn.Linear):\n"
        "    def __init__(self, i, o, periodic): super().__init__(i, o)\n"
        "    def forward(self, features): return super().forward(features) / 0\n"
    )
    own = {"own_models": {"mine": {"source": "mine.py", "network": "Unstable"}}}
    write_groups("waves.h5", waves())
    metrics, text = run_stages(project(own | {"baselines": ["mine", "dmd"]}))
    assert metrics["waves"]["mine"] == {"rel_l2": None}
    assert metrics["waves"]["dmd"]["rel_l2"] < metrics["waves"]["persistence"]["rel_l2"]
    assert "| mine | diverged |" in " ".join(text.split())
    assert "Diverged: mine on waves, seed 0, step 1 of 6" in text


def test_the_parts_on_show_add_up_to_the_change_on_show_and_each_mode_gets_a_sentence(project):
    write_groups("waves.h5", waves())
    params = project({"baselines": [], "ablate": {"K": [], "drop": []}})
    run_stages(params)
    results = read_results(params, "waves", "")
    shown = results.showcase
    whole, *parts = shown.parts().values()
    assert len(parts) == 1 + params.model.K
    for found in (whole, sum(parts)):
        np.testing.assert_allclose(found[:, 1:], np.diff(shown.prediction, axis=1), atol=1e-5)

    x = np.arange(32)
    field, ripple = np.tanh(x - 15.5), np.sin(2 * np.pi * x / 4 + 0.8)
    made = {"prediction": field[:, None], "base": 0 * field[:, None]}
    made["contributions"] = np.stack([np.exp(-((x - 15.5) ** 2)), ripple])[..., None]
    made = {name: np.broadcast_to(each, getattr(shown, name).shape) for name, each in made.items()}
    first, second = roles(replace(results, showcase=replace(shown, **made)))
    assert "It acts at the fronts, with 100% of its square" in first
    assert re.match(r"Mode 2 is fine, at about (7\.\d|8) waves .* It acts everywhere", second)
    assert "Without it, the forecast has" in second
