"""Atomic writes, disk space, checksums and versioned JSON."""

import errno
import hashlib
import json
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from orthosolver.utils.errors import OrthoSolverError
from orthosolver.utils.scratch import NEW, OLD, PREFIX, flush, scratch_in


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a free path at which to build a file or folder. It becomes `target` on success.

    It reaches the disk before the rename, so a power cut leaves the old output or the new one.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    with _naming(target), scratch_in(target.parent) as scratch:
        draft = scratch / NEW / target.name
        yield draft
        for path in (*draft.rglob("*"), draft):
            if not path.is_symlink():
                flush(path)
        if draft.is_dir() and target.is_dir():
            target.rename(scratch / OLD)  # a rename cannot replace a folder that has files
        draft.replace(target)
        flush(target.parent)


@contextmanager
def _naming(target: Path) -> Iterator[None]:
    """Errors name the output, and not the hidden place where it was being built."""
    try:
        yield
    except OSError as error:
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if not (is_full or PREFIX in str(error)):
            raise
        cause = os.strerror(error.errno).lower() if error.errno else _in_place(str(error))
        raise OrthoSolverError(f"{_in_place(str(target))}: cannot be written: {cause}") from None
    except OrthoSolverError as error:
        error.args = (_in_place(str(error)),)
        raise


def _in_place(text: str) -> str:
    return re.sub(rf"{re.escape(PREFIX)}\w+[/\\]{NEW}[/\\]", "", text)


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `target` on success."""
    with atomic(target) as draft:
        draft.mkdir()
        yield draft


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def require_space(path: Path, size: int) -> None:
    """Refuse at once, and not an hour into writing `size` bytes."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if size > (free := shutil.disk_usage(folder).free):
        raise OrthoSolverError(
            f"{path}: needs {size / 1e9:,.2f} GB of disk space, but {free / 1e9:,.2f} GB is free"
        )


def require_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a file to write that is a folder, or one of the files being read."""
    if path.is_dir():
        raise OrthoSolverError(f"{path}: is a folder; --out takes the name of a file")
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise OrthoSolverError(f"{path}: is also an input; name another output")


def md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def crc32(path: Path) -> str:
    """To notice damage in large files, which a cryptographic hash is too slow for."""
    total = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            total = zlib.crc32(block, total)
    return f"{total:08x}"


def parse_record(text: str | bytes, version: int, origin: Path) -> tuple[dict[str, Any], int]:
    """The entries of a JSON object, and its `format_version`, which is from 1 to `version`."""
    try:
        record = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise OrthoSolverError(f"{origin}: damaged, its JSON does not parse ({error})") from None
    found = record.pop("format_version", None) if isinstance(record, dict) else None
    if isinstance(found, int) and found > version:
        raise OrthoSolverError(
            f"{origin}: format version {found} is newer than this release reads ({version}); "
            "upgrade OrthoSolver"
        )
    if not isinstance(found, int) or found < 1:
        raise OrthoSolverError(f"{origin}: damaged, it has no valid format version")
    return dict(record), found


def read_record(path: Path, version: int) -> dict[str, Any]:
    return parse_record(path.read_bytes(), version, path)[0]


def write_record(path: Path, version: int, record: dict[str, Any]) -> None:
    write_json(path, {"format_version": version, **record})
