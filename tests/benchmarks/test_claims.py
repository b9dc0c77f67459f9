import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks import claims
from orthosolver.config.params import load_params
from orthosolver.nn.modules import count_weights
from orthosolver.pipeline import parallel
from orthosolver.pipeline.check import check_params
from orthosolver.surrogate.storage import build
from tests.helpers import ROOT, prepare_waves, run_config
from tests.stages import run_stages, without_drawing


def test_the_studies_have_valid_settings():
    for params in claims.studies(load_params(ROOT / "params.yaml")).values():
        check_params(params)
        assert len(params.seeds) == 3


def test_a_study_gives_the_pipelines_figures_and_resumes(project, monkeypatch):
    params = project({"datasets": ["burgers"], "data.local": {}, "ablate.K": [1, 2]})
    expected, _ = run_stages(params)
    work, reports, written = Path("work").absolute(), Path("study").absolute(), []
    monkeypatch.setattr(parallel, "workers", ThreadPoolExecutor)
    for _ in range(2):
        with without_drawing():
            claims.run_study(params, work, reports, jobs=1)
        assert json.loads((reports / "metrics.json").read_text()) == expected
        written.append([path.stat().st_mtime_ns for path in work.glob("data/models/*/main/*/*")])
    assert written[0] == written[1] != []


@pytest.mark.parametrize("K", [1, 2, 4, 6])
def test_each_k_can_have_as_many_weights_as_the_main_model(project, K):
    wide = {"networks.orthosolver.width": 40}
    params = project(wide | {"ablate": {"K": [K], "drop": [], "equal_weights": True}})
    prepare_waves(params)
    main, varied = (build(run_config(params, model).model) for model in ("orthosolver", str(K)))
    assert varied.mode_count == K
    assert count_weights(varied) == pytest.approx(count_weights(main), rel=0.04 * (K != 2))
