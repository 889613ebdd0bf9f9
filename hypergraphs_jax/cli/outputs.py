"""Which existing file a command may replace with its output."""

import csv
import re
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from hypergraphs_jax.data.dataset import Dataset
from hypergraphs_jax.data.described.new_tables import fits_an_old_table
from hypergraphs_jax.data.tables.source import signature
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.run.destination import RUN

# How each command's output begins: a table's titles, each followed by NUL, or a page's text.
_BEGINNINGS = {
    "predict": r"id\0prediction\0(p_[^\0]*\0)*(name\0)?(split\0)?",
    "embed": r"id\0(e\d+\0)+",
    "recommend": r"source\0target\0rank\0score\0(source_name\0)?(target_name\0)?",
    "report": r"(?s)\s*<!doctype html>.*data:; style-src 'unsafe-inline'; base-uri 'none'.*",
}


def _beginning(file: Path) -> str:
    if file.suffix.lower() == ".parquet":
        titles = pyarrow.parquet.read_schema(file).names
        return "".join(f"{title}\0" for title in titles)
    with file.open(encoding="utf-8", newline="") as text:
        if file.suffix.lower() != ".csv":
            return text.read(1000)
        return "".join(f"{title}\0" for title in next(csv.reader(text), []))


def _is_output(file: Path, command: str) -> bool:
    """Whether the file is empty or is this command's, with no column that a user has added."""
    try:
        pattern = _BEGINNINGS.get(command, "(?!)")
        return not file.stat().st_size or bool(re.fullmatch(pattern, _beginning(file)))
    except (ValueError, csv.Error, pa.ArrowException):
        return False


def check_output(
    options: Namespace, inputs: Iterable[Path], trained: Dataset | None = None
) -> None:
    """Refuse an ``--out`` that would lose a file.

    That is one of the command's ``inputs``, a table that the run was ``trained`` on, or a part of a
    run. Without ``--overwrite`` it is also any file but an earlier output of this command.
    """
    out: Path = options.out
    if out.name in RUN.contents and (out.parent / RUN.marker).exists():
        raise InputError(f"{out} is part of a run. Choose another name.")
    try:
        if not out.is_file():
            return
        if any(map(out.samefile, inputs)):
            raise InputError(f"{out} is an input of this command. Choose another name.")
        earlier = _is_output(out, options.command)
        if trained and (
            signature(out) in trained.signatures
            or (not earlier and fits_an_old_table(out, trained))
        ):
            raise InputError(
                f"{out} is a table that the run was trained on, or a copy or later version of one. "
                "Choose another name."
            )
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}. Choose another name.") from error
    if not earlier and not options.overwrite:
        what = f", and is no earlier output of `hgjax {options.command}`" * bool(trained)
        raise InputError(f"{out} exists{what}. Choose another name, or pass --overwrite.")
