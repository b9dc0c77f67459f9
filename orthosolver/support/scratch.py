"""The hidden folders in which outputs are built, and the removal of those that a kill left."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = ".partial-"
NEW, OLD, LOCK = "new", "old", "lock"


@contextmanager
def scratch_in(parent: Path) -> Iterator[Path]:
    """Yield a folder that is locked while it is in use. The system frees a lock on a kill."""
    with ExitStack() as stack:
        with _locked(parent, os.O_RDONLY, wait=True):  # so that none is swept before it is locked
            _sweep(parent)
            scratch = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
            stack.callback(_remove, scratch)
            stack.enter_context(_locked(scratch / LOCK, os.O_RDWR | os.O_CREAT))
        (scratch / NEW).mkdir()
        yield scratch


def flush(path: Path) -> None:
    """Have a file, or a folder's list of names, reach the disk."""
    if path.is_dir() and sys.platform == "win32":
        return  # it cannot open a folder
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # as on some network file systems
            raise
    finally:
        os.close(descriptor)


def _sweep(parent: Path) -> None:
    for scratch in parent.glob(f"{PREFIX}*"):
        if {each.name for each in scratch.glob("*")} - {NEW, OLD, LOCK}:
            continue  # not ours
        with _locked(scratch / LOCK, os.O_RDWR | os.O_CREAT) as is_abandoned:
            if is_abandoned:
                _remove(scratch)


def _remove(scratch: Path) -> None:
    """An output that was set aside for its successor goes back, if the successor never came."""
    for draft in (scratch / NEW).glob("*") if (scratch / OLD).exists() else ():
        if not (target := scratch.parent / draft.name).exists():
            (scratch / OLD).rename(target)
    shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def _locked(path: Path, flags: int, *, wait: bool = False) -> Iterator[bool]:
    """Yield whether the lock was taken. Windows and some cluster file systems have none."""
    with ExitStack() as stack:
        taken = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(path, flags)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                taken = True
        yield taken
