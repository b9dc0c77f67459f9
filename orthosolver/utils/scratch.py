"""The hidden folders in which work is done, and their removal however a process ends."""

import errno
import os
import shutil
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = ".partial-"
NEW, OLD, LOCK = "new", "old", "lock"
# By default these end Python at once, and no `finally` runs. Windows has only the first.
ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

_in_use: dict[Path, int] = {}  # with the process that made each, since a fork inherits this


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Unlike tempfile's, it goes when the process is terminated, and with the next after a kill."""
    with scratch_in(Path(tempfile.gettempdir())) as scratch:
        yield scratch / NEW


@contextmanager
def scratch_in(parent: Path) -> Iterator[Path]:
    """Yield a folder that is locked while it is in use. The system frees a lock on a kill."""
    with _removing_on_endings(), ExitStack() as stack:
        with _locked(parent, os.O_RDONLY, wait=True):  # so that none is swept before it is locked
            _sweep(parent)
            scratch = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
            _in_use[scratch] = os.getpid()
            stack.callback(_in_use.pop, scratch)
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


@contextmanager
def _removing_on_endings() -> Iterator[None]:
    """A program that handles or ignores a signal keeps its own way."""
    may_handle = threading.current_thread() is threading.main_thread()
    ours = [each for each in ENDINGS if may_handle and signal.getsignal(each) is signal.SIG_DFL]
    for each in ours:
        signal.signal(each, _end)
    try:
        yield
    finally:
        for each in ours:
            if signal.getsignal(each) is _end:
                signal.signal(each, signal.SIG_DFL)


def _end(number: int, _: object) -> None:
    for scratch, process in reversed([*_in_use.items()]):
        if process == os.getpid():
            _remove(scratch)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # the first process of a container is not ended by that


def _sweep(parent: Path) -> None:
    for scratch in parent.glob(f"{PREFIX}*"):
        if scratch.is_symlink() or {each.name for each in scratch.glob("*")} - {NEW, OLD, LOCK}:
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
