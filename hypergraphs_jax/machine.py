"""What this process may use of its machine, and work spread over its cores."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

import joblib
import psutil

from hypergraphs_jax.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_THREADS = 8  # beyond these, work on arrays waits for memory
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def cores() -> int:
    """The processor cores that this process may use, by its affinity and its container's quota."""
    return joblib.cpu_count()


def used_memory() -> float:
    """Resident memory of this process, in bytes."""
    return psutil.Process().memory_info().rss


def free_memory() -> float:
    """The bytes that this process can still allocate, out of ``HGJAX_MEMORY_GB`` if it is set."""
    if stated := os.environ.get("HGJAX_MEMORY_GB"):
        if not stated.replace(".", "", 1).isdecimal():
            raise InputError(f"HGJAX_MEMORY_GB cannot be {stated!r}. Give a number, such as 12.")
        return float(stated) * 1e9 - used_memory()
    process, free = psutil.Process(), [psutil.virtual_memory().available]
    if psutil.LINUX:
        limits = [
            Path(file).read_text().strip() for file in _CONTAINER_LIMITS if Path(file).exists()
        ]
        free += [int(limit) - used_memory() for limit in limits if limit.isdecimal()]
        held = process.memory_info()
        for kind, used in (psutil.RLIMIT_AS, held.vms), (psutil.RLIMIT_DATA, held.data):
            limit = process.rlimit(kind)[0]
            free.append(math.inf if limit == psutil.RLIM_INFINITY else limit - used)
    return min(free)


def ahead(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int | None = None
) -> Iterator[Result]:
    """Like `map`, but a few results are computed ahead, on other cores."""
    threads = threads or min(cores(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future] = deque()
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@contextmanager
def workers(threads: int) -> Iterator[tuple[ThreadPoolExecutor, Callable[[], None]]]:
    """A pool for long jobs, and a call for them to make often, which ends them once it is left."""
    pool, left = ThreadPoolExecutor(threads), threading.Event()

    def go_on() -> None:
        if left.is_set():
            raise CancelledError

    try:
        yield pool, go_on
    finally:
        left.set()
        pool.shutdown(cancel_futures=True)
