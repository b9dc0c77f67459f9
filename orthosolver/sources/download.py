"""Download a whole file. It takes its name only once its MD5 is right."""

from pathlib import Path

from orthosolver.sources.remote import Remote
from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.files import md5, require_space
from orthosolver.support.progress import progress


def download(remote: Remote, path: Path, expected_md5: str) -> None:
    """Goes on from the `.part` file that a failed or killed run left."""
    partial = path.with_name(f"{path.name}.part")
    done = partial.stat().st_size if partial.exists() else 0
    if done > remote.size:  # more likely a sign-in page than a fault of the partial file
        raise OrthoSolverError(
            f"{remote.url}: offers {remote.size:,} bytes, but {partial} already has {done:,}; "
            "check the address, or delete that file"
        )
    require_space(partial, remote.size - done)
    with partial.open("ab") as file, progress(path.name, remote.size, "B", done) as bar:
        for chunk in remote.read(done, remote.size):
            bar.update(file.write(chunk))
    if (found := md5(partial)) != expected_md5:
        partial.unlink()
        raise OrthoSolverError(
            f"{remote.url}: {path.name} arrived with MD5 {found}, not the published "
            f"{expected_md5}, and was thrown away; run again to download it anew"
        )
    partial.replace(path)
