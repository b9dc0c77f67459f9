"""Have the C library reuse a step's memory for the next step."""

import ctypes
import functools
import platform

# From glibc's malloc.h. 32 MiB is the most that it takes for the second.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
KEPT_BYTES, LARGEST_REUSED = 2**29, 2**25


@functools.cache
def keep_freed_memory() -> None:
    """By default glibc hands it back to the kernel, and then waits for each page again."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, KEPT_BYTES)
        mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
