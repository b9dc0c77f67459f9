"""`orthosolver init`: a DVC project that runs the installed package's pipeline."""

import re
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from orthosolver.commands.entry import (
    data_lines,
    datasets_text,
    entry_text,
    whole_use,
    with_periodic,
)
from orthosolver.config.load import load_params
from orthosolver.config.schema import LocalFile, Params
from orthosolver.data.readers import open_trajectories
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.files import atomic, write_text
from orthosolver.support.layout import PARAMS, source_folder

STAGES = "orthosolver.stages"  # pyproject.toml installs the repository's stages/ under this name
PIPELINE = Path("dvc.yaml")
COPIED = (
    ".dvc/config",
    ".dvc/.gitignore",
    ".dvcignore",
    ".gitignore",
    "data/.gitignore",
    "reports/curves.vl.json",
)
HEADER = """\
# Made by `orthosolver init`. The stages run the installed package, whose code DVC cannot see:
# after an upgrade, `dvc repro --force` renews the results.
"""


def shipped_params() -> Params:
    return load_params(_shipped() / PARAMS)


def init(folder: Path, entry: LocalFile | None, name: str, wrapping: list[str] | None) -> None:
    """A file that `folder` already has is kept, and a list of files to ignore is added to."""
    if folder.exists() and not folder.is_dir():
        raise OrthoSolverError(f"{folder}: is a file, not a folder")
    for file in (PARAMS, PIPELINE):
        if (folder / file).exists():
            raise OrthoSolverError(f"{folder / file}: exists already; choose another folder")
    files = {Path(file): _text(file) for file in COPIED}
    files[PARAMS] = _params_for(folder, entry, name, wrapping) if entry else _text(PARAMS)
    files[PIPELINE] = HEADER + yaml.dump(
        _installed_pipeline(), default_flow_style=None, sort_keys=False, width=100
    )
    if entry and (inside := _inside(folder, entry.path)):
        # Or `dvc exp run` would commit the data to git.
        pattern = re.sub(r"([\\*?\[ ])", r"\\\1", inside)
        files[Path(".gitignore")] += f"/{pattern}\n"
    folder.mkdir(parents=True, exist_ok=True)
    git = subprocess.run(["git", "init", "--quiet"], cwd=folder, capture_output=True, text=True)
    if git.returncode:
        raise OrthoSolverError(f"{folder}: git init failed ({' '.join(git.stderr.split())})")
    for file, text in files.items():
        if not (folder / file).exists():
            write_text(folder / file, text)
        elif file.name.endswith("ignore"):
            _add_lines(folder / file, text)


def _add_lines(path: Path, text: str) -> None:
    present = path.read_bytes()
    missing = [line for line in text.encode().splitlines() if line not in present.splitlines()]
    with atomic(path) as draft:
        draft.write_bytes(b"\n".join([present.rstrip(b"\n"), *missing, b""]))


def _shipped() -> Path:
    """Where a wheel has the pipeline's files, or in an editable install, the checkout's root."""
    package = Path(__file__).parent.parent
    return package / "pipeline" if (package / "pipeline").is_dir() else package.parent


def _text(file: str | Path) -> str:
    return (_shipped() / file).read_text(encoding="utf-8")


def _installed_pipeline() -> dict[str, Any]:
    pipeline: dict[str, Any] = yaml.safe_load(_text(PIPELINE))
    for group in pipeline["stages"].values():
        stage = group.get("do", group)
        stage["cmd"] = stage["cmd"].replace("-m stages.", f"-m {STAGES}.")
        stage["deps"] = [d for d in stage["deps"] if not d.startswith(("orthosolver/", "stages/"))]
    return pipeline


def _params_for(folder: Path, entry: LocalFile, name: str, wrapping: list[str] | None) -> str:
    """The shipped text, so that its comments stay, with the lines for this dataset replaced."""
    if (folder / source_folder(name)).resolve().is_relative_to(Path(entry.path).resolve()):
        raise OrthoSolverError(
            f"{entry.path}: the pipeline writes inside this folder, so DVC cannot watch it; move "
            "the data into a folder of its own"
        )
    with open_trajectories(Path(entry.path), entry) as file:
        entry = with_periodic(entry, file, wrapping)
        entry, data, _ = whole_use(file, entry, name, shipped_params())
    entry = replace(entry, path=_inside(folder, entry.path) or entry.path)
    lines = {
        "datasets": datasets_text(name),
        "  local": entry_text(entry, name),
        **{f"  {key}": line for key, line in data_lines(data).items()},
    }
    # A key's line, and any lines of its value below it.
    keys = rf"^({'|'.join(lines)}):.*\n(?:(?:    |- ).*\n)*"
    return re.sub(keys, lambda match: lines[match[1]], _text(PARAMS), flags=re.MULTILINE)


def _inside(folder: Path, path: str) -> str | None:
    """Data inside the project gets a relative path, so that the project can be moved."""
    root, own = folder.resolve(), Path(path).resolve()
    return own.relative_to(root).as_posix() if own.is_relative_to(root) else None
