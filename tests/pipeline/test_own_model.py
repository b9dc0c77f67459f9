"""The example of docs/how-to/compare.md, and its mistakes."""

import re
import sys
from pathlib import Path

import pytest
import torch
import yaml

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.pipeline.check import check_params
from orthosolver.utils.paths import MODEL_FILE, Run
from stages import train
from tests.helpers import ROOT, prepare_waves, waves, write_groups
from tests.repository import run
from tests.stages import run_stages

MANUAL = (ROOT / "docs" / "how-to" / "compare.md").read_text()
SOURCE, ENTRY, LOADING = re.findall(r"(?s)```(?:python|yaml)\n(.*?)```", MANUAL)
OWN = yaml.safe_load(ENTRY) | {"ablate": {"K": [], "drop": []}}
MODEL = Run("waves", "main", "mine", 0).folder / MODEL_FILE


def trained(project, source=SOURCE, overrides=None):
    Path("my_models.py").write_text(source)
    params = project(OWN | (overrides or {}))
    prepare_waves(params)
    check_params(params)
    train.main(params, "waves", 0, "mine")


def test_it_is_scored_and_opens_as_the_manual_shows(project):
    Path("my_models.py").write_text(SOURCE)
    write_groups("waves.h5", waves())
    metrics, _ = run_stages(project(OWN | {"baselines": ["mine"]}))
    assert 0 < metrics["waves"]["mine"]["rel_l2"] < 1
    run(".", sys.executable, "-c", LOADING.replace("burgers", "waves"))


def test_load_imports_nothing_and_takes_the_class_from_its_caller(project, monkeypatch):
    trained(project, overrides={"networks.mine": {"width": 5, "patch": 1}})
    Path("my_models.py").write_text("open('ran', 'w').close()")
    monkeypatch.syspath_prepend(".")
    with pytest.raises(OrthoSolverError, match=r"'Pointwise'.*network=THAT_CLASS"):
        orthosolver.load(MODEL)
    assert not Path("ran").exists()

    names = {}
    exec(SOURCE, names)
    model = orthosolver.load(MODEL, network=names["Pointwise"])
    assert model.surrogate.network.layers[0].weight.shape == (5, 1)
    assert model.rollout(torch.ones(1, 2, 32, 1), 2).shape == (1, 2, 32, 1)
    exec(SOURCE.replace("layers", "stack"), names)
    with pytest.raises(OrthoSolverError, match="do not fit the class given"):
        orthosolver.load(MODEL, network=names["Pointwise"])


def test_it_has_settings_of_its_own_in_params(project):
    source = SOURCE.replace("width=32", "features=32").replace("width", "features")
    trained(project, source, {"networks.mine": {"features": {"waves": 3}}})
    names = {}
    exec(source, names)
    assert orthosolver.load(MODEL, names["Pointwise"]).surrogate.network.layers[0].out_features == 3
    with pytest.raises(OrthoSolverError, match=r"mine.featurs: .* did you mean features"):
        trained(project, source, {"networks.mine": {"featurs": 3}})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("class Pointwise", "class PointWise", "my_models.py: has no .* did you mean PointWise"),
        ("width=32", "width", "Pointwise must take .* missing a required argument: 'width'"),
        ("(features)", "(features)[..., :1]", r"must map \(2, 16, 2\) to \(2, 16, 2\)"),
    ],
)
def test_a_class_that_does_not_fit_is_refused(project, old, new, message):
    with pytest.raises(OrthoSolverError, match=message):
        trained(project, SOURCE.replace(old, new))


@pytest.mark.parametrize(
    ("name", "source", "message"),
    [
        ("mine", "gone.py", "own_models.mine.source: no such file"),
        ("mine", "my_models", "must name a .py file"),
        ("FNO", "my_models.py", "own_models.FNO: the pipeline has its own use"),
    ],
)
def test_a_wrong_entry_is_refused(project, name, source, message):
    entry = {name: {"source": source, "network": "Pointwise"}}
    with pytest.raises(OrthoSolverError, match=message):
        trained(project, overrides={"own_models": entry, "baselines": [name]})
