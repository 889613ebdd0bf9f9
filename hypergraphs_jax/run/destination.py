"""Where a run goes: checked before training, and filled all at once."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hypergraphs_jax.errors import InputError

CONTENTS = {"run.json", "metrics.json", "split.csv", "weights"} | {
    f"{stem}.{suffix}" for stem in ("data", "state") for suffix in ("json", "npz")
}


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse a place that cannot be written, or that holds anything but a run to overwrite."""
    existing = next(
        place for place in [path.absolute(), *path.absolute().parents] if place.exists()
    )
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"Cannot write {path}: {existing} is no writable folder. Choose another.")
    if not path.exists() or not any(path.iterdir()):
        return
    if not (path / "run.json").is_file():
        raise InputError(f"{path} exists and is not a run. Choose a new or an empty folder.")
    if not overwrite:
        raise InputError(f"{path} holds a run. Choose another folder, or pass --overwrite.")


@contextmanager
def staged(path: Path, overwrite: bool) -> Iterator[Path]:
    """A scratch folder that becomes ``path`` if the block succeeds, and vanishes if it fails.

    Files that the user keeps beside an overwritten run move into the new one.
    """
    check_destination(path, overwrite)
    path = path.resolve()
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    replaced = scratch.with_name(scratch.name + ".replaced")
    try:
        scratch.mkdir(parents=True)
        yield scratch
        if overwrite and path.exists():
            path.rename(replaced)
        scratch.replace(path)
        if replaced.exists():
            for item in replaced.iterdir():
                if item.name not in CONTENTS:
                    item.rename(path / item.name)
            shutil.rmtree(replaced)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error}. Choose another folder.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
