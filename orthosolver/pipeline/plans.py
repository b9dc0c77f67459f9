"""For each stage, a file of all that decides its result and that dvc.yaml cannot name.

DVC reruns a stage when its plan changes. A user's own files are there as checksums, so DVC never
copies them, and sees a change to the files that they link to.
"""

import json
from pathlib import Path

from orthosolver.config.params import profiles_of, size_in
from orthosolver.config.schema import Params
from orthosolver.data.io.folders import files_at
from orthosolver.data.io.formats import files_linked_by
from orthosolver.datasets.sources import request_for
from orthosolver.pipeline.jobs import jobs_on, plan_of
from orthosolver.utils import paths
from orthosolver.utils.digests import PACKAGE, code_digest, digest, explicit, library_versions
from orthosolver.utils.files import atomic_folder, md5, write_json, write_text

READING_LIBRARIES = ("h5py", "pandas", "xarray")


def write_plans(params: Params, stages: Path) -> None:
    """`stages` is the folder of the stages' scripts."""
    checksums, libraries = _Checksums(), library_versions(*READING_LIBRARIES)
    with atomic_folder(paths.PLANS) as draft:
        write_json(draft / "libraries.json", libraries)
        for name in params.datasets:
            entry = params.data.local.get(name)
            own = filter(None, (entry.path if entry else None, params.data.test_files.get(name)))
            files = [checksums.of(Path(path), entry.glob if entry else None) for path in own]
            mesh = map(Path, filter(None, (entry.points, entry.cells) if entry else ()))
            files += [checksums.of(path, None) for path in mesh if path.is_file()]
            size = size_in(profiles_of(params), name)
            plans = {
                "download": [request_for(params, name), library_versions()],
                "preprocess": [params.data, size, files, libraries],
                **{
                    f"runs/{job.model}-{job.seed}": plan_of(params, job)
                    for job in jobs_on(params, name)
                },
            }
            for stage, plan in plans.items():
                write_json(draft / name / f"{stage}.json", explicit(plan))
        # In a project that `init` made, these stand for the installed package's folders.
        for folder in (stages, *(each.parent for each in PACKAGE.glob("*/__init__.py"))):
            write_text(draft / "code" / folder.name, code_digest(str(folder)))
    checksums.save()


class _Checksums:
    """As DVC does, it reads a file again only if its size, its times or its inode have changed."""

    def __init__(self) -> None:
        self._path, self._used = paths.locate(paths.CHECKSUMS), dict[str, str]()
        self._known = json.loads(self._path.read_bytes()) if self._path.exists() else {}

    def of(self, path: Path, glob: str | None) -> str:
        """Of the files in the order that they are read, and of those that they link to."""
        files, linked = files_at(path, glob), set[Path]()
        for file in filter(Path.is_file, files):
            linked.update(each.resolve() for each in files_linked_by(file))
        # A Zarr store is a folder, and so is each time of an OpenFOAM case.
        parts = (
            part for each in (*files, *sorted(linked)) for part in (each, *sorted(each.rglob("*")))
        )
        return digest([[each.name, self._md5(each)] for each in parts if each.is_file()])

    def save(self) -> None:
        write_json(self._path, self._used)

    def _md5(self, file: Path) -> str:
        status = file.stat()
        state = f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        self._used[state] = self._known.get(state) or md5(file)
        return self._used[state]
