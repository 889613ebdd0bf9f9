"""Where a result goes: claimed before the work starts, and filled all at once.

Until then all lies in the folder ``NAME.partial`` beside it: a lock, the job's definition, its
progress and the result being written. So a kill at any moment leaves the old result or the new.
"""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from hypergraphs_jax.data.tables.writing import replacing
from hypergraphs_jax.errors import InputError

_LOCK, _JOB = "hgjax.lock", "job.json"


class Kind(NamedTuple):
    """A kind of result."""

    name: str
    marker: str  # the file by which it is known
    contents: frozenset[str]  # any other file in its folder is the user's


RUN = Kind(
    "run",
    "run.json",
    frozenset({"run.json", _JOB, "metrics.json", "split.csv", "weights"})
    | {f"{stem}.{suffix}" for stem in ("data", "state") for suffix in ("json", "npz")},
)
SWEEP = Kind("sweep", _JOB, frozenset({_JOB, "results.csv", "summary.csv", "trials", "best"}))


def _job_in(folder: Path) -> dict[str, Any]:
    if not (file := folder / _JOB).exists():
        return {}
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is damaged. Pass --overwrite to start anew.") from error


def _move_users_files(old: Path, new: Path, contents: frozenset[str]) -> None:
    for item in list(old.iterdir()):
        if item.name not in contents:
            item.rename(new / item.name)
        elif (item / RUN.marker).is_file():
            (new / item.name).mkdir(exist_ok=True)
            _move_users_files(item, new / item.name, RUN.contents)


class Destination:
    """A place for a result, which `claimed` gives. The job keeps its ``progress`` in a folder."""

    def __init__(self, path: Path, kind: Kind, overwrite: bool, resume: bool) -> None:
        self.given, self._kind, self._overwrite, self._resume = path, kind, overwrite, resume
        self.path = path.resolve()
        self.work = Path(f"{self.path}.partial")
        self.progress, self._old = self.work / "progress", self.work / "old"
        self._job: dict[str, Any] = {}

    def _holds_result(self) -> bool:
        """Refuses a folder that holds anything else."""
        if not self.path.exists() or not any(self.path.iterdir()):
            return False
        found = (self.path / self._kind.marker).is_file()
        if not found or (self._kind is SWEEP and (self.path / RUN.marker).exists()):
            raise InputError(
                f"{self.given} exists and is not a {self._kind.name}. "
                "Choose a new or an empty folder."
            )
        return True

    def has_progress(self) -> bool:
        """Whether there is anything to resume from."""
        return any(self.progress.rglob("[!.]*.npz"))

    def check(self) -> None:
        """Refuse to lose a result or any progress, unless asked."""
        held, name = self._holds_result(), self._kind.name
        if self._overwrite or self._resume:
            return
        if self.has_progress():
            raise InputError(
                f"{self.work} holds an unfinished {name}. Pass --resume to go on with it, or "
                "--overwrite to start anew."
            )
        if held:
            raise InputError(
                f"{self.given} holds a {name}. Choose another folder, or pass --overwrite."
            )

    def spare(self, inputs: Iterable[Path]) -> None:
        """Refuse to replace a file that the data was read from, even if asked."""
        replaced = [self.work, *(self.path / name for name in self._kind.contents)]
        for file in inputs:
            if any(map(file.resolve().is_relative_to, replaced)):
                raise InputError(
                    f"The data is read from {file}, which writing {self.given} would replace. "
                    "Copy that file elsewhere, or choose another folder."
                )

    def _refuse_changes(self, earlier: Mapping[str, Any], place: Path) -> None:
        changes = [
            "the data differs" if key == "data" else f"{key} was {earlier.get(key)!r}"
            for key, value in self._job.items()
            if earlier.get(key) != value
        ]
        if changes:
            cause = "; ".join(changes[:5]) if earlier else "it does not say how it was started"
            raise InputError(
                f"Cannot resume {place}: {cause}. Repeat the first command, or pass --overwrite "
                "in place of --resume."
            )

    def begin(self, definition: Mapping[str, Any]) -> bool:
        """Start or resume this job. Returns whether its finished result is in place already."""
        self._job = json.loads(json.dumps(definition))
        if self._resume and self._holds_result():
            earlier = _job_in(self.path)
            if not self._overwrite:
                self._refuse_changes(earlier, self.given)
            if earlier == self._job | {"finished": True}:
                shutil.rmtree(self.progress, ignore_errors=True)
                return True
        if self._resume and self.has_progress():
            self._refuse_changes(_job_in(self.work), self.work)
        else:
            shutil.rmtree(self.progress, ignore_errors=True)
            with replacing(self.work / _JOB) as scratch:
                scratch.write_text(json.dumps(self._job))
        return False

    def settle(self) -> None:
        """End a swap of the old result for the new, or undo it if the new is not in place."""
        if self._old.exists() and not self.path.exists():
            self._old.rename(self.path)
        elif self._old.exists():
            _move_users_files(self._old, self.path, self._kind.contents)
            shutil.rmtree(self._old)

    def for_unfinished(self) -> Path:
        """Where a result that was cut short goes: never over a finished one."""
        finished = self._holds_result() and _job_in(self.path).get("finished", True)
        return self.work / "interrupted" if finished else self.path

    @contextmanager
    def staged(self, *, finished: bool = True) -> Iterator[Path]:
        """A scratch folder that becomes the result if the block succeeds.

        Files that the user keeps beside an overwritten result move into the new one.
        """
        scratch, place = self.work / "new", self.path if finished else self.for_unfinished()
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir()
        try:
            yield scratch
            if self._job:
                job = self._job | {"finished": finished}
                (scratch / _JOB).write_text(json.dumps(job, indent=1) + "\n")
            if place != self.path:
                shutil.rmtree(place, ignore_errors=True)
            elif self._holds_result():
                self.path.rename(self._old)
            scratch.replace(place)
        finally:
            self.settle()
            shutil.rmtree(scratch, ignore_errors=True)
        if finished:
            shutil.rmtree(self.progress, ignore_errors=True)


@contextmanager
def _locked(place: Destination) -> Iterator[None]:
    """Hold the working folder's lock, and then remove the folder unless something in it is needed.

    The lock file goes last, once it is closed: NFS and Windows cannot delete an open file.
    """
    work, spent = place.work, None
    work.mkdir(parents=True, exist_ok=True)
    ours = (work / _LOCK).exists() or ((work / _JOB).exists() and place.has_progress())
    if any(work.iterdir()) and not ours:
        raise InputError(f"{work} is in the way. Move it, or choose another folder.")
    try:
        with filelock.FileLock(work / _LOCK, timeout=0):
            try:
                yield
            finally:
                if not place.has_progress() and not (work / "old").exists():
                    for item in set(work.iterdir()) - {work / _LOCK}:
                        shutil.rmtree(item) if item.is_dir() else item.unlink()
                    # Out of the way, lest the next command lock a file that is about to go.
                    # Windows refuses this, but it also refuses to delete that command's lock.
                    spent = work
                    with suppress(OSError):
                        spent = work.rename(work.with_name(f".hgjax-{uuid.uuid4().hex[:8]}"))
    finally:
        if spent:
            with suppress(OSError):
                (spent / _LOCK).unlink(missing_ok=True)
                spent.rmdir()


@contextmanager
def claimed(
    path: str | os.PathLike[str],
    kind: Kind,
    *,
    overwrite: bool = False,
    resume: bool = False,
    inputs: Iterable[Path] = (),
) -> Iterator[Destination]:
    """The place, locked against other commands, or the reason why it cannot be written.

    ``inputs`` are the files that the data was read from.
    """
    place = Destination(Path(path), kind, overwrite, resume)
    place.spare(inputs)
    try:
        if place.path.is_file():
            raise NotADirectoryError("it is a file")
        with _locked(place):
            place.settle()
            place.check()
            yield place
    except filelock.Timeout:
        raise InputError(
            f"Another command is writing {path}. Wait for it, or choose another folder."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Make room, or choose another folder."
        ) from error


def check_destination(path: Path, kind: Kind, *, overwrite: bool, resume: bool) -> None:
    """Refuse now what `claimed` would refuse after the data has been read."""
    with claimed(path, kind, overwrite=overwrite, resume=resume):
        pass
