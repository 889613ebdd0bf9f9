"""Setting up an interpreter that runs one command and ends."""

import ctypes
import gc
import platform

# glibc's M_TRIM_THRESHOLD, M_MMAP_THRESHOLD and M_ARENA_MAX.
_ALLOCATOR = {-1: 2**30, -3: 2**28, -8: 1}


def set_up() -> None:
    """Call this before anything heavy is imported."""
    # Importing JAX makes a million objects that stay to the end. Searching them for cycles, as
    # they come and again at exit, would take a tenth of a small run's time.
    gc.set_threshold(200_000)
    # XLA frees a step's working memory after each call. Handing it back to the system, to be paged
    # in again at the next, would take a fifth of the time.
    for option, value in _ALLOCATOR.items() if platform.libc_ver()[0] == "glibc" else ():
        ctypes.CDLL(None).mallopt(option, value)
