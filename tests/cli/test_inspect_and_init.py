import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
import yaml

from orthosolver.cli import main
from orthosolver.config.params import load_params
from orthosolver.data.prepared import read_metadata
from orthosolver.datasets.benchmarks import BENCHMARKS
from orthosolver.utils.paths import PARAMS, prepared_folder
from stages import check, download, preprocess
from tests.helpers import waves, write_groups

AXES = ("--axes", "sample,time,x,y,channel")


@pytest.fixture
def inspect(project, capsys):
    """What it prints, and the settings at the end of that."""

    def command(*arguments):
        main(["inspect", *arguments])
        text = capsys.readouterr().out
        return text, yaml.safe_load(text[text.index("datasets:") :])

    return command


def prepared(params, name):
    check.main(params)
    download.main(params, name)
    preprocess.main(params, name)
    return read_metadata(prepared_folder(name))


@pytest.mark.parametrize("name", ["a: b #c.npz", "mes 'données' \"1\".npz", "[1].npz"])
def test_the_printed_entry_prepares_the_data_as_printed(project, inspect, name):
    np.savez(name, u=waves(10, 6, (5, 8), 2), nu=np.arange(10) + 1)
    text, entry = inspect(name, *AXES, "--parameters", "nu", "--periodic", "y")
    for line in ["`u` has shape (10, 6, 5, 8, 2) and type float32", "x: 5, y: 8", "2 of 3 + 3"]:
        assert line in text
    pasted = {f"data.{key}": value for key, value in entry["data"].items()}
    data = prepared(project({"datasets": entry["datasets"], **pasted}), "mine")
    assert (data.shape("train"), data.periodic) == ((7, 6, 5, 8, 2), (False, True))
    assert data.inputs[0].name == "nu"


def test_an_ambiguous_order_is_shown_and_left_blank(inspect):
    np.save("u.npy", np.ones((64, 64, 64)))
    text, entry = inspect("u.npy")
    assert "has shape (64, 64, 64), and the order of its axes is ambiguous" in text
    assert entry["data"]["local"]["mine"]["axes"] == ["_"] * 3


def test_a_pattern_becomes_a_folder_and_a_glob(inspect):
    Path("runs").mkdir()
    for name in ("a1", "a2", "b1"):
        write_groups(f"runs/{name}.h5", waves(frames=20))
    text, entry = inspect("runs/a*.h5")
    assert "trajectories  40" in text
    entry = entry["data"]["local"]["mine"]
    assert (entry["path"], entry["glob"]) == (str(Path("runs").absolute()), "a*.h5")


@pytest.mark.parametrize("file", ["outside.npy", "new/inside [1].npy"])
def test_init_fills_in_params_and_keeps_the_data_out_of_git(project, monkeypatch, file):
    Path("new").mkdir()
    np.save(file, waves(10, 6, (5, 8)))
    main(["init", "new", "--data", file, *AXES, "--name", "flow"])
    monkeypatch.chdir("new")
    assert prepared(load_params(PARAMS), "flow").shape("test") == (2, 6, 5, 8, 1)
    assert not [name for name in BENCHMARKS if re.search(rf"\b{name}\b", PARAMS.read_text())]
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    listed = subprocess.check_output(command, text=True)
    assert "dvc.yaml" in listed
    assert ".npy" not in listed


def test_init_replaces_nothing(project):
    Path(".gitignore").write_text("mine")
    main(["init", "."])
    assert Path(".gitignore").read_text().startswith("mine\n.venv/\n")
    PARAMS.write_text("edited")
    with pytest.raises(SystemExit, match=r"params.yaml: exists already"):
        main(["init", "."])
    assert PARAMS.read_text() == "edited"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "order of its axes is ambiguous"),
        (["--axes", "sample,time,x,x,channel"], "axes: lists x twice"),
        (["--axes", "sample,tim,x,y,channel"], "did you mean time"),
        ([*AXES, "--data", "*.npy"], "the pipeline writes inside this folder"),
        ([*AXES, "--periodic", "z"], "z is not one of the space axes, x, y"),
        ([*AXES, "--name", "../up"], "--name: '../up' must start with a letter"),
        ([*AXES, "--name", "a;touch b"], "--name: 'a;touch b' must start with a letter"),
    ],
)
def test_init_makes_nothing_of_bad_input(project, flags, message):
    np.save("u.npy", waves(10, 6, (5, 8)))
    with pytest.raises(SystemExit, match=rf"^error: .*{message}.*\Z"):
        main(["init", "new", "--data", "u.npy", *flags])
    assert not Path("new").exists()


def test_a_wrong_flag_is_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["predict", "model", "file", "--steps", "0", "--out", "out"])
    assert capsys.readouterr().err.splitlines() == [
        "error: argument --steps: must be a whole number from 1, not '0' "
        "(see orthosolver predict --help)"
    ]


@pytest.mark.parametrize(
    ("flag", "text"), [("--help", "init"), ("--version", version("orthosolver"))]
)
def test_help_and_version_import_nothing_slow(flag, text):
    blocked = "sys.modules.update(dict.fromkeys(['torch', 'numpy', 'h5py', 'dvc']))"
    program = f"import sys; {blocked}; from orthosolver.cli import main; main()"
    assert text in subprocess.check_output([sys.executable, "-c", program, flag], text=True)
