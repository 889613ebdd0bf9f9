"""The finished trials of a sweep: in a folder, or else in memory."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hypergraphs_jax.run.packing import read_record, write_record
from hypergraphs_jax.run.preparation import Outcome
from hypergraphs_jax.training.loop import Check


class Records:
    """A record for each trial, and one for what the trials of each preparation share."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self._held: dict[str, Any] = {}

    def _write(self, name: str, value: Any) -> None:
        if self.folder:
            write_record(value, self.folder / f"{name}.npz")
        else:
            self._held[name] = value

    def _read(self, name: str) -> Any:
        return read_record(self.folder / f"{name}.npz") if self.folder else self._held[name]

    def _has(self, name: str) -> bool:
        return (self.folder / f"{name}.npz").exists() if self.folder else name in self._held

    def lacks(self, indices: Iterable[int]) -> bool:
        """Whether any of these trials is still to be trained."""
        return not all(self._has(str(index)) for index in indices)

    def states(self, preparation: int) -> dict[str, Any] | None:
        """The input state that a preparation fitted before the sweep was cut short, if it did."""
        name = f"shared-{preparation}"
        return self._read(name)["states"] if self._has(name) else None

    def put_shared(self, preparation: int, fields: dict[str, Any]) -> None:
        """Keep `Preparation.fields`."""
        self._write(f"shared-{preparation}", fields)

    def put(self, index: int, preparation: int, outcome: Outcome | None) -> None:
        """Keep a trial's outcome."""
        self._write(str(index), [preparation, outcome])

    def outcome(self, index: int) -> Outcome | None:
        """A finished trial's outcome, or None if it diverged."""
        if (saved := self._read(str(index))[1]) is None:
            return None
        outcome = Outcome(*saved)
        return outcome._replace(history=[[Check(*c) for c in curve] for curve in outcome.history])

    def shared(self, index: int) -> dict[str, Any]:
        """The fields that a trial's run has from its preparation."""
        return self._read(f"shared-{self._read(str(index))[0]}")
