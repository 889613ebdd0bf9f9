"""Setting up an interpreter that runs one command and ends."""

import ctypes
import gc
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's


def set_up(*, sweeping: bool = False) -> None:
    """Call this before anything heavy is imported."""
    # Importing JAX makes a million objects that stay to the end. Searching them for cycles, as
    # they come and again at exit, would take a tenth of a small run's time.
    gc.set_threshold(200_000)
    # XLA frees a step's working memory after each call. Handing it back to the system, to be paged
    # in again at the next, would take a fifth of the time.
    options = {_TRIM_THRESHOLD: 2**30, _MMAP_THRESHOLD: 2**28}
    if not sweeping:  # one arena lowers the peak, but costs a sweep's threads a fifth of their time
        options[_ARENA_MAX] = 1
    for option, value in options.items() if platform.libc_ver()[0] == "glibc" else ():
        ctypes.CDLL(None).mallopt(option, value)
