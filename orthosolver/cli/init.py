"""`orthosolver init`: a DVC project that runs the installed package's pipeline."""

import io
import json
import re
import subprocess
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from orthosolver.config.params import DEFAULT_PROFILE, profiles_named, size_in
from orthosolver.config.schema import Data, LocalFile, Size
from orthosolver.data.describing import whole_use
from orthosolver.data.io import open_trajectories
from orthosolver.data.periodicity import with_periodic
from orthosolver.utils import paths
from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.files import atomic, write_text
from orthosolver.utils.paths import PARAMS, shipped, source_folder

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
# For the first commit, where git knows no name.
_AUTHOR = {"user.name": "orthosolver init", "user.email": "orthosolver@localhost"}


def default_size() -> Size:
    return size_in(profiles_named(DEFAULT_PROFILE), "")


def init(folder: Path, entry: LocalFile | None, name: str, wrapping: list[str] | None) -> None:
    """A file that `folder` already has is kept, and a list of files to ignore is added to."""
    if folder.exists() and not folder.is_dir():
        raise OrthoSolverError(f"{folder}: is a file, not a folder")
    for file in (PARAMS, PIPELINE):
        if (folder / file).exists():
            raise OrthoSolverError(f"{folder / file}: exists already; choose another folder")
    files = {Path(file): _text(file) for file in COPIED}
    files[PARAMS] = (
        params_text(*_own_data(folder, entry, name, wrapping)) if entry else params_text(None)
    )
    files[PIPELINE] = installed_pipeline()
    if entry and (inside := _inside(folder, entry.path)):
        # Or `dvc exp run` would commit the data to git.
        pattern = re.sub(r"([\\*?\[ ])", r"\\\1", inside)
        files[Path(".gitignore")] += f"/{pattern}\n"
    folder.mkdir(parents=True, exist_ok=True)
    _git(folder, "init", "--quiet")
    for file, text in files.items():
        if not (folder / file).exists():
            write_text(folder / file, text)
        elif file.name.endswith("ignore"):
            _add_lines(folder / file, text)
    if not _git(folder, "rev-list", "--all", "--max-count=1"):
        _start_history(folder, list(files))


def params_text(data: Data | None, is_on_mesh: bool = False) -> str:
    """The repository's, without ablations. With a user's `data`, it trains as `fit` does."""
    yaml, text = YAML(), io.StringIO()
    params = yaml.load(_text(PARAMS))
    params["ablate"]["K"][:] = params["ablate"]["drop"][:] = []
    if is_on_mesh:
        params["baselines"][:] = ["meshgraphnets", "resnet"]
    if data:
        ((name, entry),) = data.local.items()
        params["profile"], params["datasets"][:] = DEFAULT_PROFILE, [name]
        for key in ("source", "download", "seed"):
            del params["data"][key]
        params["data"].update(yaml.load(entry_text(entry, name)))
        for key in ("frames_in", "frames_out", "space_stride"):
            params["data"][key] = getattr(data, key)
    yaml.width = 100
    yaml.representer.add_representer(
        type(None), lambda own, _: own.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    yaml.dump(params, text)
    return text.getvalue()


def installed_pipeline() -> str:
    """DVC cannot see the installed package, so each of its folders has a digest in its place."""
    code = (paths.PLANS / "code").as_posix()
    text = re.sub(r"\borthosolver/(\w+)[\w/.]*", rf"{code}/\1", _text(PIPELINE))
    text = re.sub(r"\bstages/\w+\.py", f"{code}/stages", text)
    text = re.sub(rf"({code}/\w+), \1\b", r"\1", text).replace(
        f"{code}/stages, orthosolver]", f"{code}]"
    )
    return text.replace("-m stages.", f"-m {STAGES}.")


def _start_history(folder: Path, files: list[Path]) -> None:
    """`dvc exp run` needs a commit, and copies staged files. The owner commits them."""
    known = _git(folder, "config", "--list")
    author = [w for k, v in _AUTHOR.items() if f"{k}=" not in known for w in ("-c", f"{k}={v}")]
    options = ["--allow-empty", "--only", "--no-verify", "--no-gpg-sign"]
    _git(folder, *author, "commit", *options, "--message", "Start the project")
    _git(folder, "add", "--force", "--", *(each.as_posix() for each in files))


def _git(folder: Path, *arguments: str) -> str:
    git = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    if git.returncode:
        raise OrthoSolverError(f"{folder}: git failed ({' '.join(git.stderr.split())})")
    return git.stdout


def _add_lines(path: Path, text: str) -> None:
    present = path.read_bytes()
    missing = [line for line in text.encode().splitlines() if line not in present.splitlines()]
    with atomic(path) as draft:
        draft.write_bytes(b"\n".join([present.rstrip(b"\n"), *missing, b""]))


def _text(file: str | Path) -> str:
    return shipped(Path(file)).read_text(encoding="utf-8")


def _own_data(
    folder: Path, entry: LocalFile, name: str, wrapping: list[str] | None
) -> tuple[Data, bool]:
    """And whether it lies on a mesh."""
    if (folder / source_folder(name)).resolve().is_relative_to(Path(entry.path).resolve()):
        raise OrthoSolverError(
            f"{entry.path}: the pipeline writes inside this folder, so DVC cannot watch it; move "
            "the data into a folder of its own"
        )
    with open_trajectories(Path(entry.path), entry) as file:
        entry = with_periodic(entry, file, wrapping)
        entry, data, _ = whole_use(file, entry, name, Data(space_stride=1), default_size())
    own = {key: getattr(entry, key) for key in ("path", "points", "cells")}
    files = {key: path for key, path in own.items() if path and Path(path).exists()}
    moved: dict[str, Any] = {key: _inside(folder, path) or path for key, path in files.items()}
    return replace(data, local={name: replace(entry, **moved)}), file.mesh is not None


def _inside(folder: Path, path: str) -> str | None:
    """Data inside the project gets a relative path, so that the project can be moved."""
    root, own = folder.resolve(), Path(path).resolve()
    return own.relative_to(root).as_posix() if own.is_relative_to(root) else None


def data_lines(data: Data) -> dict[str, str]:
    """By key, the lines of params.yaml's `data` section that a file decides."""
    return {
        "frames_in": f"  frames_in: {data.frames_in}\n",
        "frames_out": f"  frames_out: {data.frames_out}\n",
        "space_stride": f"  space_stride: {data.space_stride} # raise it to thin the grid\n",
    }


def entry_text(entry: LocalFile, name: str) -> str:
    """The `local` key of params.yaml's `data` section."""
    given = {f.name: getattr(entry, f.name) for f in fields(entry)}
    given = {key: value for key, value in given.items() if value != getattr(LocalFile, key, None)}
    ordered = {"path": entry.path} | given
    lines = [f"      {key}: {_flow(value)}\n" for key, value in ordered.items()]
    return f"  local:\n    {_flow(name)}:\n{''.join(lines)}"


def datasets_text(name: str) -> str:
    return f"datasets: {_flow((name,))}\n"


def _flow(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{_flow(key)}: {_flow(item)}' for key, item in value.items())}}}"
    plain = r"(?!(?i:null|true|false)$)[A-Za-z/][\w./-]*"
    if isinstance(value, str) and re.fullmatch(plain, value):
        return value
    return json.dumps(value, ensure_ascii=False)  # JSON is YAML too
