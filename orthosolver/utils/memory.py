"""Refuse a job that cannot fit in memory, and have a step's memory reused for the next."""

import ctypes
import functools
import os
import platform
from collections.abc import Iterator
from pathlib import Path

from orthosolver.utils.errors import TooLargeError

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")

# From glibc's malloc.h. 32 MiB is the most that it takes for the second.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES, LARGEST_REUSED = 2**29, 2**25


def require_memory(size: int, job: str, advice: str, available: int | None = None) -> None:
    """`available` is a device's memory in bytes, in place of the machine's."""
    available = available or host_memory()
    if available and size > available:
        raise TooLargeError(
            f"{job} needs at least {size / 1e9:,.1f} GB of memory, but there are "
            f"{available / 1e9:,.1f} GB; {advice}"
        )


def host_memory() -> int | None:
    """All of it and not what is free, so that the answer does not depend on other jobs."""
    if not hasattr(os, "sysconf"):  # Windows
        return None
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_group_limits()])


def _group_limits() -> Iterator[int]:
    """Containers and batch schedulers limit a Linux control group, or one above it."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers not in ("", "memory"):  # version 2 of control groups, and version 1
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            for name in ("memory.max", "memory.limit_in_bytes"):
                file = GROUPS / controllers / folder / name
                if file.exists() and (limit := file.read_text().strip()).isdecimal():
                    yield int(limit)


@functools.cache
def keep_freed_memory() -> None:
    """By default glibc hands it back to the kernel, and then waits for each page again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
        mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
