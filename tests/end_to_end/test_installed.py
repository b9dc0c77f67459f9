"""The package as a user installs it, away from this checkout."""

import json
import os
import re
import shutil
import sysconfig
import tomllib
import venv
from pathlib import Path

import numpy as np
import pytest

from tests import repository
from tests.helpers import ROOT, read_all, waves, write_groups
from tests.repository import new_repository, run

PIP = ("python", "-m", "pip", "--disable-pip-version-check")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Into a new environment, which borrows this one's dependencies and is then first on PATH."""
    source, environment = new_repository(tmp_path / "source", {}), tmp_path / "environment"
    for name in ("pyproject.toml", "README.md", "LICENSE", "params.yaml"):
        shutil.copy(ROOT / name, source)
    shutil.copytree(ROOT / "data/pretrained", source / "data/pretrained")
    run(source, "git", "add", ".")
    run(source, "git", "commit", "--message", "Release")
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    path = f"{environment / 'bin'}{os.pathsep}{repository.ENVIRONMENT['PATH']}"
    monkeypatch.setitem(repository.ENVIRONMENT, "PATH", path)

    def command(origin):
        target = f"git+{source.as_uri()}"
        if origin == "wheel":
            run(tmp_path, *PIP, "wheel", *OFFLINE, str(source))
            (target,) = tmp_path.glob("*.whl")
        run(tmp_path, *PIP, "install", *OFFLINE, "--ignore-installed", str(target))
        shutil.rmtree(source)
        found = run(tmp_path, "python", "-c", "import orthosolver; print(orthosolver.__file__)")
        assert Path(found.strip()).is_relative_to(packages)

    return command


def test_init_from_a_git_url(tmp_path, install):
    install("git")
    write_groups(tmp_path / "mes données.h5", waves())
    run(tmp_path, "orthosolver", "init", "my project", "--data", "mes données.h5")
    assert "preprocess@mine" in run(tmp_path / "my project", "dvc", "stage", "list")


def test_the_tutorial_from_the_wheel(tmp_path, install):
    install("wheel")
    folder, text = tmp_path / "tutorial", (ROOT / "docs/tutorials/array.md").read_text()
    folder.mkdir()
    shortened = {
        "size=(320,": "size=(64,",
        "u[:300]": "u[:60]",
        "u[300:]": "u[60:]",
        "exp run -S": "exp run -S train.steps=300 -S",
    }
    for written, run_here in shortened.items():
        assert text.count(written) == 1
        text = text.replace(written, run_here)
    printed = ""
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        printed += run(folder, *{"python": ["python"], "sh": ["sh", "-e"]}[language], "-c", code)

    assert "ambiguous" in printed
    assert "DecompressionStream" in (folder / "reports" / "index.html").read_text()
    metrics = json.loads((folder / "reports" / "metrics.json").read_text())["ks"]
    floor = metrics["persistence"]["rel_l2"]
    assert metrics["orthosolver"]["rel_l2"] < floor / 5
    assert float(re.search(r"Error: (\S+)", printed)[1]) < floor / 5
    assert (folder / "modes.png").stat().st_size > 10_000
    later = read_all(folder / "later.nc")
    np.testing.assert_allclose(np.load(folder / "tenth.npy")[:, 0], later[:, 9], atol=1e-3)


def test_the_readmes_python_from_the_wheel(tmp_path, install):
    install("wheel")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    ending = "print(forecast.shape, orthosolver.load('burgers').config.data.grid)"
    ending += "; model.save('kept'); print(orthosolver.load('kept').config == model.config)"
    assert blocks[0] in (ROOT / "docs/index.md").read_text()  # whose test trains it in full
    code = "\n".join([*blocks, ending]).replace("steps=300", "steps=20")
    printed = run(tmp_path, "python", "-c", code).splitlines()
    assert printed[2] == "True"
    assert float(printed[0]) < 0.1
    assert printed[1] == "torch.Size([40, 50, 64, 1]) (1024,)"


def test_the_wheel_lists_every_subpackage():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join(file.parent.relative_to(ROOT).parts)
        for file in (ROOT / "orthosolver").rglob("__init__.py")
    }
    assert set(listed["packages"]) == found | set(listed["package-dir"])
