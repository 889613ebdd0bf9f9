"""What this process may use of its machine."""

import psutil


def cores() -> int:
    """The processor cores."""
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()


def free_memory() -> float:
    """The bytes that it can still allocate."""
    return psutil.virtual_memory().available
