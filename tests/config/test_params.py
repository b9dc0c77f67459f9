import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from dvc.utils.hydra import apply_overrides
from dvc.utils.serialize import load_yaml

import orthosolver
from orthosolver import OrthoSolverError
from orthosolver.config.architectures import ARCHITECTURES
from orthosolver.config.params import (
    default_settings,
    load_params,
    profiles_of,
    read_yaml,
    shipped_profiles,
    stated_in,
)
from orthosolver.config.schema import TERMS
from orthosolver.datasets.benchmarks import BENCHMARKS
from orthosolver.datasets.sources import request_for
from orthosolver.pipeline.check import check_params
from tests.helpers import ROOT, waves

SHIPPED = (ROOT / "params.yaml").read_text()
TRAIN, NETWORKS = "train", "networks"


def stated(params, network="orthosolver", dataset="other", dimensions=1):
    return stated_in(profiles_of(params), network, dataset, dimensions)


def edited(tmp_path, pattern, replacement):
    text, count = re.subn(pattern, replacement, SHIPPED, count=1)
    assert count
    (tmp_path / "params.yaml").write_text(text)
    return tmp_path / "params.yaml"


def test_the_shipped_file_passes_and_reads_as_dvc_reads_it():
    params = load_params(ROOT / "params.yaml")
    check_params(params)
    assert read_yaml(SHIPPED, "") == load_yaml(ROOT / "params.yaml")
    assert len(SHIPPED.splitlines()) <= 100


def test_one_experiment_fills_the_lists_and_the_next_empties_them(tmp_path):
    path = tmp_path / "params.yaml"
    path.write_text(SHIPPED)
    filled = ["loss.drop=[mi]", "+data.local.mine.path=a.h5", "+data.test_files.mine=b.h5"]
    apply_overrides(path, filled)
    emptied = [f"{key}=[]" for key in ("baselines", "loss.drop", "ablate.K", "ablate.drop")]
    apply_overrides(path, [*emptied, "~data.local.mine", "~data.test_files.mine"])
    params = load_params(path)
    assert not any([params.baselines, params.loss.drop, params.data.local, params.data.test_files])


def test_an_experiment_sets_a_value_for_one_dimension(tmp_path):
    (path := tmp_path / "params.yaml").write_text(SHIPPED)
    apply_overrides(path, ["train.batch_size={dim2: 7}", "+profiles.quick.train.lr.dim2=0.5"])
    trainings = [stated(load_params(path), dimensions=n).training for n in (1, 2)]
    assert [(each["batch_size"], each["lr"]) for each in trainings] == [(8, 0.006), (7, 0.5)]


def test_an_experiment_changes_the_keys_at_the_top_level_under_any_profile(tmp_path):
    (path := tmp_path / "params.yaml").write_text(SHIPPED)
    apply_overrides(
        path,
        [
            "profile=paper",
            "train.lr=0.003",
            "model.width=32",
            "train.steps=7",
            "+model.ordered=true",
        ],
    )
    check_params(params := load_params(path))
    ours, theirs = stated(params, "paper"), stated(params, "fno")
    assert [ours.network[key] for key in ("width", "depth", "ordered")] == [32, 2, True]
    assert [theirs.training[key] for key in ("lr", "steps", "epochs")] == [0.003, 7, None]
    assert theirs.network["width"] == 64


def test_a_users_profile_starts_from_the_default(tmp_path):
    own = "profiles: {mine: {train: {epochs: 3}, objective: {weights: {mi: 0.5}}}}"
    path = edited(tmp_path, r"(?s)profile: quick(.*)profiles: \{\}", rf"profile: mine\1{own}")
    found = stated(load_params(path))
    assert found.training == default_settings().training | {"steps": None, "epochs": 3}
    assert (found.objective.weights.mi, found.objective.weights.prediction) == (0.5, 1)


def test_a_later_section_wins_and_then_a_more_particular_one(project):
    steps = {"1d": 5, "others": 6, "waves": 9}
    params = project({"train.steps": steps, "encoding.patch": 4, "networks.fno.patch": {"2d": 1}})
    places = [("waves", 1), ("other", 1), ("other", 2)]
    assert [stated(params, "fno", *each).training["steps"] for each in places] == [9, 5, 6]
    assert [stated(params, "fno", *each).encoding["patch"] for each in places] == [4, 4, 1]
    assert stated(params, "dmd").encoding["predicts"] == "frame"


@pytest.mark.parametrize("profile", shipped_profiles())
def test_each_profile_suits_every_benchmark_and_network(profile):
    params = replace(load_params(ROOT / "params.yaml"), profile=profile)
    every = {"datasets": tuple(BENCHMARKS), "baselines": tuple(ARCHITECTURES)[1:]}
    check_params(replace(params, profiles=shipped_profiles(), **every))


def test_fit_names_a_profile():
    model = orthosolver.fit(
        waves(), profile="paper", steps=1, frames_read=2, width=8, verbose=False
    )
    assert (model.config.encoding.predicts, model.config.settings["local_taps"]) == ("frame", 0)
    assert model.settings["profile"] == "paper"
    with pytest.raises(OrthoSolverError, match="no profile is named papr; did you mean paper"):
        orthosolver.fit(waves(), profile="papr")


def experiments_in_the_manual():
    text = "\n".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")])
    return sorted(set(re.findall(r"dvc exp run (-S [^`\n]+)", text)))


@pytest.mark.parametrize("flags", experiments_in_the_manual())
def test_each_experiment_in_the_manual_passes_the_check(tmp_path, flags):
    (tmp_path / "pdebench").mkdir()
    (tmp_path / "mine.h5").touch()
    flags = flags.replace("NAME", "ns2d").replace("/data/", f"{tmp_path}/")
    path = tmp_path / "params.yaml"
    path.write_text(SHIPPED)
    apply_overrides(path, shlex.split(flags, comments=True)[1::2])
    check_params(load_params(path))


@pytest.mark.parametrize("spelling", ["1e-3", "1E-3", "1.0e-03", ".001", "+0.001"])
def test_numbers_in_any_spelling(tmp_path, spelling):
    assert load_params(edited(tmp_path, r" lr: \S+", f" lr: {spelling}")).train["lr"] == 0.001


@pytest.mark.parametrize("spelling", ["1000", "1e3", "1_000", "01000"])
def test_counts_in_any_spelling_agree_with_dvc(tmp_path, spelling):
    path = edited(tmp_path, r"steps: null", f"steps: {spelling}")
    assert load_params(path).train["steps"] == 1000
    assert load_yaml(path)["train"]["steps"] == 1000


def test_an_endless_simulation_is_refused(tmp_path):
    path = edited(tmp_path, r"trajectories: .*", "trajectories: 1e8")
    with pytest.raises(OrthoSolverError, match=r"size\.trajectories: .* past the limit"):
        check_params(load_params(path))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"data.time_stride": 6}, "datasets: ns2d: has 21 frames, but needs 25"),
        ({"data.download.folder": "gone"}, "data.download.folder: no such folder: gone"),
    ],
)
def test_what_would_fail_after_a_download_is_refused_before(project, overrides, message):
    published = {"datasets": ["ns2d"], "data.source": "pdebench", "data.local": {}}
    with pytest.raises(OrthoSolverError, match=message):
        check_params(project(published | overrides))


def test_a_simulation_reaches_the_last_frame_in_use_and_minds_nothing_else(project):
    def request(overrides):
        return request_for(project(overrides), "burgers")

    assert request({"data.first_frame": 2, "data.time_stride": 5}).frames == 23
    assert request({"data.frames_out": "rest"}).frames == 201
    others = {"data.local": {}, "data.space_stride": 4, "data.split.test": 0.3}
    assert request(others) == request({}) != request({"data.seed": 1})


def test_only_the_datasets_in_use_must_have_the_frames_that_they_read(project):
    settings = {"profile": "full", "data.local": {}}
    check_params(project(settings | {"datasets": ["burgers"]}))
    with pytest.raises(OrthoSolverError, match=r"frames_read: is more than .*, for advection"):
        check_params(project(settings | {"datasets": ["burgers", "advection"]}))


def test_a_file_saved_on_windows(tmp_path):
    (tmp_path / "params.yaml").write_text(SHIPPED, encoding="utf-8-sig", newline="\r\n")
    assert load_params(tmp_path / "params.yaml") == load_params(ROOT / "params.yaml")


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        (r"  K: \d+", "  K: 4\n  K: 5", r"duplicate key .K.*line \d+"),
        (r"  K: \d+", "\tK: 4", r"line \d+"),
        (r"  K: \d+", "  K: !!python/name:os.getcwd ''", "could not determine a constructor"),
        (r"seeds: .*", "", "seeds: missing"),
        (r"(?s).*", "", "must be a mapping"),
    ],
)
def test_a_malformed_file_is_refused(tmp_path, pattern, replacement, message):
    with pytest.raises(OrthoSolverError, match=f"(?s)params.yaml: .*{message}"):
        load_params(edited(tmp_path, pattern, replacement))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("model.k", 6, "model.k: unknown key; did you mean K?"),
        ("profiles.mine.train.shedule", 1, "train.shedule: unknown key; did you mean schedule?"),
        ("model.K", 0, "model.K: must be between 1 and 64, not 0"),
        ("model.K", 2.5, "model.K: must be a whole number, not 2.5"),
        ("model.K", True, "model.K: must be a whole number, not True"),
        ("model.K", None, "model.K: must be a whole number, not empty"),
        ("ablate.K", [1, 2.0], "ablate.K[1]: must be a whole number"),
        (f"{TRAIN}.lr", "0,001", "train.lr: must be a finite number, not '0,001'"),
        (f"{TRAIN}.lr", float("nan"), "train.lr: must be a finite number"),
        (f"{TRAIN}.lr", 0, "train.lr: must be above 0"),
        (f"{TRAIN}.epochs", 3, "train.steps: set either steps or epochs"),
        ("data.time_stride", {"1d": 5}, "data.time_stride: must be one value, or have a value for"),
        ("model.widht", 5, "model.widht: LeanOrthoSolver has no such setting; did you mean width?"),
        ("model.patch", 0, "model.patch: must be between 1 and 64, not 0"),
        ("objective.dwa", {"perod": 5}, "objective.dwa.perod: unknown key; did you mean period?"),
        (f"{TRAIN}.steps", dict.fromkeys(["1d", "2d", "3d", "burger"], 5), "steps.burger: unknown"),
        ("model.local_taps", 4, "local_taps: must be odd"),
        (f"{NETWORKS}.fno.local_taps", 3, "fno.local_taps: FNO has no such setting"),
        (f"{NETWORKS}.fno.frames_read", 3, "fno.frames_read: is more than data.frames_in (2)"),
        (f"{NETWORKS}.fno.fourier_modes", 0, "fno.fourier_modes: can be 0 only beside a local"),
        (f"{NETWORKS}.fno.stencil", {"waves": "dense"}, "fno.stencil: FNO has no such setting"),
        (f"{NETWORKS}.fno.patch", {"ns1": 2}, "fno.patch.ns1: unknown key; did you mean ns1d?"),
        (f"{TRAIN}.error", {"waves": "balance"}, "train.error.waves: cannot be 'balance'"),
        (f"{TRAIN}.processes", 3, "train.batch_size: 4 does not split among 3 processes"),
        (f"{TRAIN}.processes", {"waves": 3}, "train.batch_size: 4 does not split among 3"),
        (f"{NETWORKS}.fno.width", None, "fno.width: must be a whole number, not empty"),
        ("profile", "papr", "profile: no profile is named papr; did you mean paper?"),
        (
            "data.source",
            "download",
            "data.source: cannot be 'download'; choose from: simulate, pde",
        ),
        ("data.split", {"validation": 0.5, "test": 0.5}, "data.split.test: validation and test"),
        ("data.local", {"waves": {"path": "gone.h5"}}, "data.local.waves.path: no such file"),
        ("datasets", "burgers", "datasets: must be a list"),
        ("datasets", [], "datasets: must list at least one"),
        ("datasets", ["Burgers"], "did you mean burgers?"),
        ("data.frames_out", "all", "data.frames_out: cannot be 'all'; choose from: rest"),
        ("data.time_stride", 0, "data.time_stride: must be between 1"),
        ("data.space_stride", {"1d": 1, "2d": 1, "3d": 1, "ns1": 2}, "did you mean ns1d?"),
        ("data.download.mode", "range", "did you mean ranges?"),
        ("data.download.mirror", "/mnt/pdebench", "mirror: must be the http:// or https://"),
        ("datasets", ["../x; ls"], "datasets[0]: '../x; ls' must start with a letter"),
        ("seeds", [1, 1], "seeds: lists an item twice"),
        ("baselines", ["vnet"], "baselines: vnet is not a baseline"),
        ("loss.drop", ["ortho"], "loss.drop[0]: cannot be 'ortho'"),
        ("loss.drop", list(TERMS), "loss.drop: leaves no loss"),
        ("loss.drop", list(TERMS[:3]), "ablate.drop: with loss.drop, leaves no loss"),
        ("device", "cuda", "device: is cuda, but torch finds no CUDA device"),
    ],
)
def test_a_wrong_value_names_the_key_and_the_cause(project, monkeypatch, key, value, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    Path("waves.h5").touch()
    with pytest.raises(OrthoSolverError, match=f"params.yaml: .*{re.escape(message)}"):
        check_params(project({key: value}))
