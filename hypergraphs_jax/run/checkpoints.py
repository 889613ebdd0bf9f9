"""What a training has done so far, and the file from which it resumes."""

import threading
import time
from pathlib import Path

import jax
import numpy as np

from hypergraphs_jax.run.packing import read_record, write_record
from hypergraphs_jax.training.loop import Check, Progress

SECONDS_APART = 5.0


class Checkpoints:
    """The latest `Progress` of each member that has started. With no folder, none is written.

    Every random draw follows from the seeds and the step, so this is all that resuming needs.
    """

    def __init__(self, folder: Path | None) -> None:
        self.members: list[Progress] = []
        self._folder, self._written_at = folder, time.monotonic()
        while folder and (file := folder / f"{len(self.members)}.npz").exists():
            epoch, state, best, curve, running = read_record(file)
            curves = [[Check(*check) for check in curve]]
            self.members.append(Progress(epoch, state, best, curves, np.array([running])))
        self._unwritten: set[int] = set()
        self._lock = threading.Lock()

    def of(self, member: int) -> Progress | None:
        """Where a member stands, if it has started."""
        return self.members[member] if member < len(self.members) else None

    def note(self, member: int, progress: Progress) -> None:
        """Take a member's progress, and write what is new if it is time to."""
        with self._lock:
            self.members[member : member + 1] = [progress]
            self._unwritten.add(member)
            if time.monotonic() - self._written_at >= SECONDS_APART:
                self.write()

    def write(self) -> None:
        """Write what is new."""
        for member in sorted(self._unwritten) if self._folder else ():
            epoch, state, best, (curve,), (running,) = self.members[member]
            arrays = jax.device_get((jax.tree.leaves(state), best))
            write_record(
                [epoch, *arrays, curve, running], Path(self._folder or "", f"{member}.npz")
            )
        self._unwritten, self._written_at = set(), time.monotonic()
