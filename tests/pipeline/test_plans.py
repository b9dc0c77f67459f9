"""Which changes make which stages stale."""

from pathlib import Path

import grimp
import pytest
import yaml

from orthosolver.cli.init import installed_pipeline
from orthosolver.training.checkpoint import TRAINING_CODE
from orthosolver.utils import digests, paths
from orthosolver.utils.digests import code_digest
from stages import check
from tests.helpers import ROOT, waves, write_groups

STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]
TRAININGS = {"runs/orthosolver-0", "runs/fno-0", "runs/1-0", "runs/mi-0"}
OURS = TRAININGS - {"runs/fno-0"}


@pytest.fixture(scope="module")
def imports():
    return grimp.build_graph("orthosolver", "stages", cache_dir=None)


@pytest.fixture
def plans(project):
    """Call it with overrides, for the text of each plan of the dataset."""
    write_groups("waves.h5", waves())

    def written(overrides=None):
        check.main(params := project(overrides))
        folder = paths.PLANS / params.datasets[0]
        return {
            p.relative_to(folder).with_suffix("").as_posix(): p.read_text()
            for p in folder.rglob("*.json")
        }

    return written


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


@pytest.mark.parametrize("name", sorted(STAGES.keys() - {"check"}))
def test_a_stage_depends_on_all_the_code_that_it_imports(imports, name):
    script, watched = STAGES[name]["cmd"].split()[2], [*map(Path, STAGES[name]["deps"])]
    modules = {script, *imports.find_upstream_modules(script)} - {"orthosolver", "stages"}
    files = [Path(*module.split(".")).with_suffix(".py") for module in modules]
    assert len(files) > 20
    unwatched = [
        f for f in files if not any(f.is_relative_to(d) or f.with_suffix("") == d for d in watched)
    ]
    assert unwatched == []


def test_a_training_depends_on_the_code_that_its_checkpoint_names_and_on_no_report():
    folders = {Path(each).name for each in STAGES["train"]["deps"] if (ROOT / each).is_dir()}
    assert folders == set(TRAINING_CODE)
    assert not folders & {"report", "evaluation", "api", "cli", "orthosolver"}


def test_an_installed_pipeline_has_a_digest_for_each_folder(plans):
    plans()
    for name, stage in yaml.safe_load(installed_pipeline())["stages"].items():
        code = [
            each for each in stage.get("deps", ()) if "$" not in each and each != "data/results"
        ]
        assert all(Path(each).exists() for each in code)
        assert code or name == "check"


def test_a_digest_of_code_sees_any_file_but_no_cache(tmp_path):
    def digest(name, text):
        (path := tmp_path / name / "code" / text).parent.mkdir(parents=True)
        path.write_text("1")
        (tmp_path / name / "code" / "a.py").write_text("1")
        return code_digest(str(tmp_path / name / "code"))

    assert digest("a", "a.py") == digest("b", "__pycache__/a.pyc") != digest("c", "more/b.yaml")


@pytest.mark.parametrize(
    ("overrides", "stale"),
    [
        ({"model.K": 3}, OURS - {"runs/1-0"}),
        ({"model.width": 6}, OURS),
        ({"loss.drop": ["orthogonality"]}, OURS),
        ({"networks.fno.width": 6}, {"runs/fno-0"}),
        ({"train.lr": 0.001}, TRAININGS),
        ({"train.lr": {"burgers": 0.001}}, set()),
        ({"profiles.other": {"train": {"lr": 0.001}}}, set()),
        ({"data.space_stride": 2}, {"preprocess"}),
    ],
)
def test_a_setting_makes_stale_just_what_it_decides(plans, overrides, stale):
    assert changed(plans(), plans(overrides)) == stale


def test_a_dataset_is_simulated_again_only_when_a_setting_changes_its_file(plans):
    def plan(changes):
        return plans({"datasets": ["burgers"], "data.local": {}} | changes)["download"]

    assert plan({}) == plan({"data.space_stride": 16}) != plan({"data.seed": 1})


def test_another_version_of_a_library_makes_everything_stale(plans, monkeypatch):
    before, shared = plans(), (paths.PLANS / "libraries.json").read_text()
    monkeypatch.setattr(digests, "version", lambda name: "0" if name == "torch" else "1")
    assert changed(before, plans()) == set(before)
    assert (paths.PLANS / "libraries.json").read_text() != shared


def test_a_change_to_a_folder_or_a_test_file_is_seen_and_a_touch_is_not(plans):
    test = Path("my 'données' $HOME.h5")
    files = {"data.local.waves": {"path": "runs"}, "data.test_files": {"waves": str(test)}}
    Path("runs").mkdir()
    write_groups("runs/1.h5", waves(5))
    write_groups(test, waves(2))
    for path in ("runs/2.h5", test):
        before = plans(files)
        test.touch()
        assert plans(files) == before
        write_groups(path, waves(3))
        assert changed(before, plans(files)) == {"preprocess"}


def test_a_users_model_is_trained_again_when_its_source_changes(plans):
    own = {"baselines": ["fno", "mine"], "own_models": {"mine": {"source": "m.py", "network": "M"}}}
    Path("m.py").write_text("1")
    before = plans(own)
    Path("m.py").write_text("2")
    assert changed(before, plans(own)) == {"runs/mine-0"}
