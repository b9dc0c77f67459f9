"""Fetch a published file, and keep it only if its MD5 is right."""

import http.client
import urllib.request
from pathlib import Path

from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.files import atomic, md5
from orthosolver.support.progress import progress

TIMEOUT_SECONDS = 60
CHUNK_BYTES = 2**20


def download(url: str, path: Path, expected_md5: str) -> None:
    """A file that is already at `path` is checked and never replaced."""
    if path.exists():
        _verify(path, expected_md5, str(path), "delete or move it to download it again")
        return
    with atomic(path) as draft:
        try:
            _transfer(url, draft)
        except (OSError, http.client.HTTPException) as error:
            raise OrthoSolverError(f"{url}: the download of {path.name} failed ({error})") from None
        _verify(draft, expected_md5, f"{url} ({path.name})", "the download is cut short or corrupt")


def _transfer(url: str, path: Path) -> None:
    with (
        urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response,
        path.open("wb") as file,
        progress(path.name, response.length, "B") as bar,
    ):
        while chunk := response.read(CHUNK_BYTES):
            bar.update(file.write(chunk))


def _verify(path: Path, expected_md5: str, place: str, advice: str) -> None:
    if (found := md5(path)) != expected_md5:
        raise OrthoSolverError(
            f"{place}: has MD5 {found}, not the published {expected_md5}; {advice}"
        )
