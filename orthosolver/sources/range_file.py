"""A remote file that h5py can read as if it were on disk."""

import io
from typing import TYPE_CHECKING

from orthosolver.sources.remote import Remote
from orthosolver.support.errors import OrthoSolverError

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

SMALLEST_FETCH_BYTES = 2**12
LONGEST_READ_AHEAD_BYTES = 2**18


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
