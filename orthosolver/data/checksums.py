"""What stands in DVC's cache for a user's own files, which it then never copies."""

from pathlib import Path

from orthosolver.data.readers.folders import files_at
from orthosolver.support.files import md5, write_text


def write_checksums(target: Path, path: Path, glob: str | None) -> None:
    """A line for each file, in the order that they are read."""
    write_text(target, "".join(f"{md5(file)}\n" for file in files_at(path, glob)))
