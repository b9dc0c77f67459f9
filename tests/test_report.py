import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.image import imread

import orthosolver
from orthosolver.report import findings
from orthosolver.report.markdown import escape
from orthosolver.report.results import Scores
from orthosolver.support.layout import MODEL_FILE, Run
from stages import (
    ablate,
    download,
    evaluate,
    preprocess,
    report,
    train,
    train_baseline,
    train_k,
    train_without,
)
from tests.helpers import waves, write_groups


def run_stages(params):
    for dataset in params.datasets:
        download.main(params, dataset)
        preprocess.main(params, dataset)
        for seed in params.seeds:
            train.main(params, dataset, seed)
            for stage, variants in [
                (train_baseline, params.baselines),
                (train_k, params.ablate.K),
                (train_without, params.ablate.drop),
            ]:
                for variant in variants:
                    stage.main(params, dataset, variant, seed)
        evaluate.main(params, dataset)
        ablate.main(params, dataset)
    report.main(params)
    return json.loads(Path("reports/metrics.json").read_text()), Path(
        "reports/report.md"
    ).read_text()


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
    assert text.count("| Persistence ") == text.count("| FNO ") == 5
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
    assert "paper" not in text.lower()
    assert imread("reports/figures/waves.png").std() > 0.05
    assert len(pd.read_csv("reports/curves/error_per_frame.csv")) == 3 * 3


def test_simulated_data_is_named_so_and_the_papers_figures_are_quoted(project):
    params = project({"datasets": ["burgers"], "ablate.K": [1, 2]})
    metrics, text = run_stages(params)
    assert "Data: simulated by OrthoSolver with seed 0, not PDEBench's published file." in text
    last_cells = [
        line.split("|")[-2].strip() for line in text.splitlines() if line.startswith("| ")
    ]
    assert last_cells[:4] == ["Paper (quoted)", "0.0150", "0.0166", "n/a"]
    assert {"0.0638", "0.0321", "0.0216"} <= set(last_cells)
    # An ablation differs from the main run in its one setting and nothing else.
    errors = {name: entry["rel_l2"] for name, entry in metrics["burgers"].items()}
    assert errors["K2"] == errors["orthosolver"]
    assert errors["orthosolver"] not in (errors["K1"], errors["without_mi"])


def test_a_channel_of_zeros_has_no_relative_error(project):
    write_groups("waves.h5", waves(channels=2) * np.float32([1, 0]))
    metrics, _ = run_stages(project({"ablate": {"K": [], "drop": []}}))
    details = json.loads(Path("reports/detailed_metrics.json").read_text())["waves"]["fno"]
    assert (details["rel_l2_by_channel"]["v"], details["nrmse"]) == (None, None)
    assert details["rel_l2"] == metrics["waves"]["fno"]["rel_l2"] < 1


def test_a_report_with_one_mode_no_baseline_and_no_ablation_is_whole(project):
    write_groups("waves.h5", waves())
    metrics, text = run_stages(
        project({"model.K": 1, "baselines": [], "ablate": {"K": [], "drop": []}})
    )
    assert {name: list(entry) for name, entry in metrics["waves"].items()} == {
        "orthosolver": ["rel_l2"],
        "persistence": ["rel_l2"],
    }
    assert "### Results" in text
    assert "Ablation" not in text


@pytest.mark.parametrize("ours", [0.1, 0.3])
def test_the_findings_say_when_the_papers_claims_do_not_hold(project, ours):
    def scores(**errors):
        return {name: Scores([{"by_trajectory": [error]}]) for name, error in errors.items()}

    params = project({"ablate": {"K": [1, 2], "drop": ["mi", "orthogonality"]}})
    results = SimpleNamespace(
        dataset="burgers",
        models=scores(orthosolver=ours, fno=0.2),
        ablations=scores(K1=0.2, K2=ours, without_mi=0.2, without_orthogonality=0.4),
    )
    wins = ours < 0.2
    assert findings.best_model(results).startswith("OrthoSolver" if wins else "FNO")
    assert ("does not hold" in findings.best_model(results)) != wins
    assert findings.best_mode_count(params, results).startswith("K = 2" if wins else "K = 1")
    expected = "Dropping any one" if wins else "The test error is no higher without MI. "
    assert findings.unhelpful_terms(params, results).startswith(expected)


def test_a_users_text_stays_text():
    assert escape("<b>a_*b*|[c](d)\n# e") == r"\<b\>a\_\*b\*\|\[c\](d) \# e"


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
