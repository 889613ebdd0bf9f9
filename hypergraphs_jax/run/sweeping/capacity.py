"""How many trials train at once, from the devices and their memory."""

import math
from collections.abc import Sequence
from typing import Any

from hypergraphs_jax.machine import cores, free_memory
from hypergraphs_jax.training.layouts import Layout, SideBySide

# A step's gradients, and validation's larger batches, take this many times what it holds.
_MARGIN = 4
_PROGRAMS_AT_ONCE = 4  # on an accelerator, which would idle while the host compiles or scores


def _free(device: Any) -> float:
    stats = device.memory_stats()
    return stats["bytes_limit"] - stats["bytes_in_use"] if stats else free_memory()


def arrange(
    devices: Sequence[Any], groups: Sequence[tuple[int, int]], chunk: int | None
) -> tuple[list[Layout], int]:
    """A layout for each group of (trials, bytes per network), and how many chunks run at once.

    On a CPU, `jax.vmap` only spills the caches. There a device takes one trial at a time, and
    chunks run on as many threads as there are cores. ``chunk`` sets the trials per device.
    """
    free, on_cpu = min(map(_free, devices)), devices[0].platform == "cpu"
    largest = _MARGIN * max(size for _, size in groups) * (chunk or 1)
    wanted = cores() // len(devices) if on_cpu else min(len(groups), _PROGRAMS_AT_ONCE)
    threads = max(min(wanted, int(free // largest)), 1)
    layouts = []
    for trials, size in groups:
        most = chunk or (1 if on_cpu else max(int(free / threads // (_MARGIN * size)), 1))
        chunks = math.ceil(trials / len(devices) / most)
        each = math.ceil(trials / len(devices) / chunks)  # equal chunks share one program
        layouts.append(SideBySide(devices, each) if each * len(devices) > 1 else Layout())
    return layouts, threads
