"""A copy of the project in a new git repository, for tests that drive real commands."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.helpers import ROOT, write_params

ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("GIT_")} | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "DVC_NO_ANALYTICS": "1",
    "no_proxy": "127.0.0.1",
    "GIT_CONFIG_GLOBAL": os.devnull,
}
for role in ("AUTHOR", "COMMITTER"):
    ENVIRONMENT |= {f"GIT_{role}_NAME": "tests", f"GIT_{role}_EMAIL": "tests@example.invalid"}


def run(folder, *command, fails=False):
    result = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert bool(result.returncode) == fails, result.stdout + result.stderr
    return result.stderr if fails else result.stdout


def new_repository(folder, overrides):
    folder.mkdir()
    for name in ("orthosolver", "stages"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = "dvc.yaml .dvcignore .gitignore .dvc/config .dvc/.gitignore data/.gitignore"
    for name in [*files.split(), "reports/curves.vl.json"]:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    write_params(folder, overrides)
    run(folder, "git", "init")
    return folder
