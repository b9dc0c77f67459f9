"""A file on an HTTP server, read through broken connections and expired redirects."""

import io
import re
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING

import requests

from orthosolver.utils.errors import OrthoSolverError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

TIMEOUT_SECONDS = 60.0
PAUSES_SECONDS: tuple[float, ...] = (1, 2, 4, 8, 16, 32, 64, 64)  # between failures in a row
LONGEST_RETRY_AFTER_SECONDS = 600
CHUNK_BYTES = 2**16

_PASSING_REFUSALS = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)

SMALLEST_FETCH_BYTES = 2**12
LONGEST_READ_AHEAD_BYTES = 2**18


class _BadAnswerError(requests.RequestException):
    """An answer that another try may mend."""


class Remote(AbstractContextManager["Remote"]):
    def __init__(self, url: str) -> None:
        self.url = url
        self.bytes_moved = 0
        self.requests_made = 0
        self.serves_ranges = True
        self._session = requests.Session()
        self._session.headers["Accept-Encoding"] = "identity"  # offsets count stored bytes
        self._address = url  # where the last redirect led
        self._failures = 0

    def __exit__(self, *_: object) -> None:
        self._session.close()

    @cached_property
    def size(self) -> int:
        while True:
            try:
                with self._get(0, 1) as response:
                    return self._span(response)[1]
            except requests.RequestException as error:
                self._back_off(error)

    def read(self, start: int, stop: int) -> Iterator[bytes]:
        """Each byte from `start` up to `stop`, once and in order."""
        size = self.size
        while start < stop:
            try:
                with self._get(start, stop) as response:
                    position, total = self._span(response)
                    if position > start or total != size:
                        raise _BadAnswerError(
                            f"asked for byte {start:,} of {size:,}, got {position:,} of {total:,}"
                        )
                    asked_from = start
                    for chunk in response.iter_content(CHUNK_BYTES):
                        self.bytes_moved += len(chunk)
                        # A server that ignores Range starts from byte 0 again.
                        if new := chunk[start - position : stop - position]:
                            start, self._failures = start + len(new), 0
                            yield new
                        position += len(chunk)
                        if position > stop:
                            break
                    if start == asked_from:
                        raise _BadAnswerError(f"the answer ended before byte {start:,}")
            except requests.RequestException as error:
                self._back_off(error)

    def _get(self, start: int, stop: int) -> requests.Response:
        headers = {"Range": f"bytes={start}-{stop - 1}"}  # Dataverse serves one range a request
        self.requests_made += 1
        response = self._session.get(
            self._address, headers=headers, stream=True, timeout=TIMEOUT_SECONDS
        )
        status = response.status_code
        if status in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
            self._address, self.serves_ranges = response.url, status != HTTPStatus.OK
            return response
        response.close()
        cause = f"HTTP {status} {response.reason}"
        # A refusal from where a redirect led may only mean that its signature has expired.
        redirected = response.history or self._address != self.url
        if status < 500 and status not in _PASSING_REFUSALS and not redirected:
            raise OrthoSolverError(f"{self.url}: the server answered {cause}")
        raise _BadAnswerError(cause, response=response)

    def _span(self, response: requests.Response) -> tuple[int, int]:
        """The position of the answer's first byte, and the size of the whole file."""
        if response.status_code == HTTPStatus.OK:
            if (length := response.headers.get("Content-Length", "")).isdecimal():
                return 0, int(length)
        elif span := re.fullmatch(
            r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", "")
        ):
            return int(span[1]), int(span[2])
        raise _BadAnswerError("the answer does not state the file's size")

    def _back_off(self, error: requests.RequestException) -> None:
        if self._failures == len(PAUSES_SECONDS):
            raise OrthoSolverError(
                f"{self.url}: failed {self._failures + 1} times in a row ({error}); "
                "run again to go on from where it stopped"
            ) from None
        pause = PAUSES_SECONDS[self._failures]
        asked = "" if error.response is None else error.response.headers.get("Retry-After", "")
        if asked.isdecimal():
            pause = max(pause, min(int(asked), LONGEST_RETRY_AFTER_SECONDS))
        print(f"{self.url}: {error}; trying again in {pause:g} s", file=sys.stderr)
        time.sleep(pause)
        self._failures += 1
        self._address = self.url


class RangeFile(io.RawIOBase):
    """HDF5 reads a chunked array in many small pieces, so a run of reads fetches ahead."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self._position = 0
        self._run_start = 0  # where the reads began to follow one another
        self._held_start, self._held = 0, b""

    def __repr__(self) -> str:
        return self._remote.url  # h5py takes this for the file's name

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._remote.size)[whence]
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        target = memoryview(buffer).cast("B")
        start, stop = self._position, min(self._position + len(target), self._remote.size)
        if start >= stop:
            return 0
        if not self._held_start <= start <= stop <= self._held_start + len(self._held):
            self._fetch(start, stop)
        target[: stop - start] = self._held[start - self._held_start : stop - self._held_start]
        self._position = stop
        return stop - start

    def _fetch(self, start: int, stop: int) -> None:
        if not self._remote.serves_ranges:  # each read would start from byte 0
            raise OrthoSolverError(
                f"{self!r}: the server ignores range requests; set data.download.mode to whole"
            )
        held_stop = self._held_start + len(self._held)
        if not self._held_start <= start <= held_stop + SMALLEST_FETCH_BYTES:
            self._run_start, self._held = start, b""
        kept = self._held[start - self._held_start :]
        # Half as far as the run has come, which bounds the waste at its end.
        ahead = min((start - self._run_start) // 2, LONGEST_READ_AHEAD_BYTES)
        stop = min(max(stop, start + ahead, start + SMALLEST_FETCH_BYTES), self._remote.size)
        self._held = b"".join([kept, *self._remote.read(start + len(kept), stop)])
        self._held_start = start
