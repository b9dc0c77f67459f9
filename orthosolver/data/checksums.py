"""What stands in DVC's cache for a user's own files, which it then never copies."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from orthosolver.data.readers.folders import files_at
from orthosolver.data.readers.links import linked_files
from orthosolver.data.readers.recognize import refusing_damage
from orthosolver.support.files import atomic_folder, md5, write_text


def write_checksums(target: Path, path: Path, glob: str | None) -> None:
    """A line for each file, in the order that they are read, and for each that they link to."""
    files = files_at(path, glob)
    parts = [part for file in files for part in _parts(file)]
    write_text(target, "".join(f"{md5(file)}\n" for file in (*parts, *_linked(files))))


def watch_links(folder: Path, paths: Iterable[Path], glob: str | None) -> None:
    """dvc.yaml cannot name the files that the data links to. So `folder`, which is among a stage's
    dependencies, gets a symbolic link to each, and DVC looks through those."""
    linked = _linked([file for path in paths for file in files_at(path, glob)])
    if not linked:
        shutil.rmtree(folder, ignore_errors=True)
        return
    with atomic_folder(folder) as draft:
        for number, file in enumerate(linked):
            (draft / f"{number}-{file.name}").symlink_to(file)


def _parts(file: Path) -> list[Path]:
    """A Zarr store is a folder."""
    return sorted(filter(Path.is_file, file.rglob("*"))) if file.is_dir() else [file]


def _linked(files: list[Path]) -> list[Path]:
    found: set[Path] = set()
    for file in filter(Path.is_file, files):
        with refusing_damage(str(file)):
            found.update(each.resolve() for each in linked_files(file))
    return sorted(found - {file.resolve() for file in files})
