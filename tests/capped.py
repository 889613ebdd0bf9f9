"""Run a function in a process of its own, with little memory and a deadline."""

import os
import subprocess
import sys
from pathlib import Path

import psutil

ROOM = 2**30  # bytes beyond what the imports took


def cap_memory():
    """Make a large allocation fail at once. Only Linux enforces this."""
    if sys.platform == "linux":
        import resource

        most = psutil.Process().memory_info().data + ROOM
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))


def run_capped(function, *arguments, seconds):
    """What a module's function prints, given text arguments."""
    code = (
        f"import sys; from {function.__module__} import {function.__name__} as function; "
        "from tests.capped import cap_memory; cap_memory(); function(*sys.argv[1:])"
    )
    # Arrow's own allocator and each of its threads reserve memory that they never touch.
    lean = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OMP_NUM_THREADS": "2"}
    done = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", code, *map(str, arguments)],
        cwd=Path(__file__).parents[1],
        env=os.environ | lean,
        capture_output=True,
        text=True,
        timeout=seconds,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout
