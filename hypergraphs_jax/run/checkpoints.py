"""What a training has done so far, and the file from which it resumes."""

import threading
import time
from pathlib import Path

import jax
import numpy as np

from hypergraphs_jax.models.contract import State
from hypergraphs_jax.run.packing import read_record, write_record
from hypergraphs_jax.training.loop import Check, Progress

SECONDS_APART = 5.0
_STATES = "states.npz"


class Checkpoints:
    """The latest `Progress` of each member that has started. With no folder, none is written.

    Every random draw follows from the seeds and the step, so this is all that resuming needs.
    """

    def __init__(self, folder: Path | None) -> None:
        self.members: list[Progress] = []
        self.states: State | None = None  # the model's input state, on which the weights rest
        self._folder, self._written_at = folder, time.monotonic()
        if folder and (folder / _STATES).exists():
            self.states = read_record(folder / _STATES)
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
        if not self._folder:
            return
        if not (self._folder / _STATES).exists():
            write_record(self.states, self._folder / _STATES)
        for member in sorted(self._unwritten):
            epoch, state, best, (curve,), (running,) = self.members[member]
            arrays = jax.device_get((jax.tree.leaves(state), best))
            write_record([epoch, *arrays, curve, running], self._folder / f"{member}.npz")
        self._unwritten, self._written_at = set(), time.monotonic()
