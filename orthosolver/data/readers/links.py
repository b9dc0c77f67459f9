"""The other files that an HDF5 file takes data from: by virtual datasets, links and raw storage."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

import h5py

from orthosolver.support.errors import OrthoSolverError


def linked_files(path: Path) -> list[Path]:
    """Those that exist, however many links away. A missing one is an error when it is read."""
    found, waiting = {path.resolve(): path}, [path]
    while waiting:
        if not h5py.is_hdf5(each := waiting.pop()):
            continue
        with h5py.File(each, "r") as file:
            new = {other.resolve(): other for other in _named_by(file) if other.is_file()}
        waiting += [other for key, other in new.items() if key not in found]
        found = new | found
    return sorted(other for other in found.values() if other != path)


def require_sources(dataset: h5py.Dataset, place: str, depth: int = 0) -> None:
    """HDF5 reads the part of a virtual dataset whose source is gone as zeros, with no error."""
    if not dataset.is_virtual or depth > 16:
        return
    for name, member in dict.fromkeys(_sources(dataset)):
        lacking = f"{place}: `{dataset.name.lstrip('/')}` takes values from {name}"
        for path in _virtual_files(dataset.file, name):
            if not (path.is_file() and h5py.is_hdf5(path)):
                raise OrthoSolverError(f"{lacking}, which is missing or is not HDF5")
            if "%b" in member:
                continue
            try:
                with h5py.File(path, "r") as file:
                    require_sources(file[member], place, depth + 1)
            except (OSError, KeyError) as error:
                raise OrthoSolverError(f"{lacking}, which lacks `{member}` ({error})") from None


def require_target(group: h5py.Group, name: str, place: str) -> None:
    """For a name that h5py finds nothing under, since it says the same of a broken link."""
    parts = name.split("/")
    for path in ("/".join(parts[: end + 1]) for end in range(len(parts))):
        if path and group.get(path) is None:
            if isinstance(link := group.get(path, getlink=True), h5py.ExternalLink):
                raise OrthoSolverError(
                    f"{place}: `{path}` is a link to `{link.path}` in {link.filename}, which is "
                    "missing"
                )
            return


def _named_by(file: h5py.File) -> list[Path]:
    found: list[Path] = []

    def visit(name: str, link: object) -> None:
        if isinstance(link, h5py.ExternalLink):
            found.append(_resolve(file, link.filename, "HDF5_EXT_PREFIX"))
        elif isinstance(link, h5py.HardLink) and isinstance(member := file[name], h5py.Dataset):
            found.extend(Path(raw) for raw, _, _ in member.external or ())
            for source, _ in _sources(member) if member.is_virtual else ():
                found.extend(_virtual_files(file, source))

    file.visititems_links(visit)
    return found


def _sources(dataset: h5py.Dataset) -> Iterator[tuple[str, str]]:
    storage = dataset.id.get_create_plist()
    for number in range(storage.get_virtual_count()):
        yield storage.get_virtual_filename(number), storage.get_virtual_dsetname(number)


def _virtual_files(file: h5py.File, name: str) -> list[Path]:
    """A dot is the file itself, and %b stands for the number of each of a series."""
    if name == ".":
        return [Path(file.filename)]
    first = _resolve(file, name.replace("%b", "0").replace("%%", "%"), "HDF5_VDS_PREFIX")
    series = glob.escape(Path(name).name).replace("%b", "[0-9]*")
    return [first, *(first.parent.glob(series) if "%b" in name else ())]


def _resolve(file: h5py.File, name: str, prefix_variable: str) -> Path:
    """In the order in which HDF5 searches."""
    given, holder = Path(name), Path(file.filename)
    relative = Path(given.name) if given.is_absolute() else given
    prefixes = os.environ.get(prefix_variable, "").replace("${ORIGIN}", str(holder.parent))
    folders: list[str | Path] = [
        *filter(None, prefixes.split(os.pathsep)),
        holder.parent,
        ".",
        holder.resolve().parent,
    ]
    options = [given] * given.is_absolute() + [Path(folder, relative) for folder in folders]
    return next((option for option in options if option.is_file()), holder.parent / given)
