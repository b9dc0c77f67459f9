import json
from dataclasses import replace

import pytest

from benchmarks import claims, study
from orthosolver.nn.modules import count_weights
from orthosolver.pipeline.check import check_params
from orthosolver.surrogate.storage import build
from tests.helpers import prepare_waves, run_config
from tests.stages import run_stages, without_drawing


@pytest.mark.parametrize("form", ["lean", "paper"])
def test_the_studies_have_valid_settings(form):
    check_params(params := claims.settings(form, "ns1d"))
    assert len(params.seeds) == 3


def test_the_papers_claims_are_tested_on_its_own_architecture():
    short = claims.settings("paper", "burgers")
    whole = replace(study.full_profile(), profile="paper")
    ours, theirs = (study.stated_for(each, "burgers") for each in (short, whole))
    assert (ours.architecture, ours.network) == ("paper", theirs.network)
    assert (ours.encoding, ours.objective.weights) == (theirs.encoding, theirs.objective.weights)


def test_a_study_gives_the_pipelines_figures_and_resumes(project, monkeypatch, tmp_path):
    params = project({"datasets": ["burgers"], "data.local": {}, "ablate.K": [1]})
    expected, _ = run_stages(params)
    work, reports, written = tmp_path / "work", tmp_path / "study", []
    monkeypatch.setattr(study, "WORK", work)
    for _ in range(2):
        with without_drawing():
            record = claims.judged(params, reports)
        assert json.loads((reports / "metrics.json").read_text()) == expected
        written.append([p.stat().st_mtime_ns for p in work.glob("*/data/models/*/main/*/*")])
    assert written[0] == written[1] != []
    assert record["errors"]["K1"] == [pytest.approx(expected["burgers"]["K1"]["rel_l2"])]


@pytest.mark.parametrize("K", [1, 2, 4, 6])
def test_each_k_can_have_as_many_weights_as_the_main_model(project, K):
    wide = {"networks.orthosolver.width": 40}
    params = project(wide | {"ablate": {"K": [K], "drop": [], "equal_weights": True}})
    prepare_waves(params)
    main, varied = (build(run_config(params, model).model) for model in ("orthosolver", str(K)))
    assert varied.mode_count == K
    assert count_weights(varied) == pytest.approx(count_weights(main), rel=0.04 * (K != 2))
