import json
import re
import shutil

import pytest
import yaml

from orthosolver.utils.files import md5
from tests.helpers import ROOT, waves, write_groups
from tests.repository import new_repository, run

STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_text())["stages"]


def stages_run(output):
    return set(re.findall(r"Running stage '(.+?)'", output))


def test_the_whole_pipeline_under_real_dvc(tmp_path):
    simulated = {"datasets": ["burgers"], "data.local": {}}
    repository = new_repository(tmp_path / "a project", simulated)
    metrics = repository / "reports" / "metrics.json"

    def dvc(*arguments, **options):
        return run(repository, "dvc", *arguments, **options)

    dvc("remote", "add", "--default", "store", str(tmp_path / "store"))
    run(repository, "git", "add", ".")
    run(repository, "git", "commit", "--message", "Start")
    commit = run(repository, "git", "rev-parse", "HEAD")[:7]

    # As `make` runs it. DVC takes the trainings that ran side by side as its own.
    ran = stages_run(dvc("repro", "preprocess"))
    run(repository, "python", "-m", "stages.parallel")
    ran |= stages_run(dvc("repro"))
    others = {name for name in STAGES if not name.startswith("train")}
    assert {name.split("@")[0] for name in ran} == others
    assert f"Commit: {commit} (" in (repository / "reports" / "report.md").read_text()
    run(repository, "git", "add", ".")
    run(repository, "git", "commit", "--message", "Run the pipeline")

    dvc("push")
    clone = tmp_path / "clone"
    run(tmp_path, "git", "clone", str(repository), str(clone))
    assert "burgers.orthosolver.rel_l2" in run(clone, "dvc", "metrics", "show")
    run(clone, "dvc", "pull")
    assert (clone / "data/models/burgers/main/orthosolver-0/model.safetensors").exists()
    with (clone / "orthosolver/report/tables.py").open("a") as file:
        file.write("# A comment.\n")
    run(clone, "dvc", "repro", "check")
    stale = json.loads(run(clone, "dvc", "status", "--json"))
    assert set(stale) == {"check", "report"}

    assert stages_run(dvc("exp", "run", "--name", "six", "-S", "model.K=6")) == {
        "check",
        "train@burgers-orthosolver-0",
        "train_without@burgers-mi-0",
        "evaluate@burgers",
        "ablate@burgers",
        "report",
    }
    assert f"Commit: {commit}, edited" in (repository / "reports" / "report.md").read_text()
    changes = json.loads(dvc("metrics", "diff", "--json"))
    assert {path: set(names) for path, names in changes.items()} == {
        "reports/metrics.json": {
            "burgers.orthosolver.rel_l2",
            "burgers.orthosolver.mode_correlation",
            "burgers.without_mi.rel_l2",
        }
    }
    assert re.search(r"(?s)burgers.orthosolver.rel_l2.*six", dvc("exp", "show", "--csv"))
    assert "preprocess@burgers" in dvc("dag")
    dvc("plots", "show")
    page = (repository / "dvc_plots" / "index.html").read_text()
    for text in [
        "Loss terms",
        "DWA weights",
        "Test error per frame",
        "orthogonality",
        "persistence",
    ]:
        assert text in page

    ours = md5(repository / "reports" / "index.html")
    shutil.copy(clone / "reports" / "index.html", repository / "reports")
    assert md5(repository / "reports" / "index.html") != ours
    dvc("exp", "apply", "six")
    assert md5(repository / "reports" / "index.html") == ours

    # No stage tracks a misspelt key, so only the check can notice it.
    before = metrics.read_text()
    with (repository / "params.yaml").open("a") as file:
        file.write("seedz: [1]\n")
    assert "params.yaml: seedz: unknown key; did you mean seeds?" in dvc("repro", fails=True)
    assert metrics.read_text() == before


@pytest.mark.parametrize("name", ["a'; touch ran; '$(touch ran)", "../../kept"])
def test_a_dataset_name_is_never_a_command_or_a_path(tmp_path, name):
    repository = new_repository(tmp_path / "project", {})
    params = yaml.safe_load((repository / "params.yaml").read_text())
    params["datasets"], params["data"]["local"] = [name], {name: {"path": "waves.h5"}}
    (repository / "params.yaml").write_text(yaml.safe_dump(params))
    write_groups(repository / "waves.h5", waves())
    (repository / "kept").mkdir()
    (repository / "kept" / "result").write_text("whole")
    assert name in run(repository, "dvc", "repro", fails=True)
    assert not (repository / "ran").exists()
    assert (repository / "kept" / "result").read_text() == "whole"


def test_an_experiment_in_a_temporary_copy_keeps_its_download(tmp_path, server):
    write_groups("published.h5", waves())
    settings = {"datasets": ["burgers"], "data.local": {}, "data.source": "pdebench"}
    download = {"data.download": {"mode": "ranges", "mirror": server.url}}
    repository = new_repository(tmp_path / "project", settings | download)
    run(repository, "git", "add", ".")
    run(repository, "git", "commit", "--message", "Start")
    run(repository, "dvc", "exp", "run", "--temp", "preprocess")
    (kept,) = repository.glob("data/downloads/*.h5")
    assert not list(repository.glob(f".dvc/cache/files/md5/*/{md5(kept)[2:]}"))
    assert list(repository.glob(".dvc/cache/files/md5/*/*"))


def test_a_project_of_an_earlier_release_gets_one_line(tmp_path):
    write_groups(tmp_path / "waves.h5", waves(channels=2))
    shutil.copy(ROOT / "tests/stored/version3/params.yaml", tmp_path)
    command = ("python", "-m", "orthosolver.stages.check")  # the first stage of its dvc.yaml
    (line,) = run(tmp_path, *command, fails=True).splitlines()
    heading = re.fullmatch(
        r'error: params.yaml: .* earlier release; follow "(.*)" in CHANGELOG.md', line
    )[1]
    assert f"# {heading}\n" in (ROOT / "CHANGELOG.md").read_text()
