"""Write a result table as CSV or Parquet, and any file all at once."""

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from hypergraphs_jax.errors import InputError

log = logging.getLogger(__name__)

# A spreadsheet evaluates a cell that begins with one of these signs. A plain signed number, or
# a handle such as @name, does no harm and stays as it is.
_FORMULA = r"^\s*[=+\-@]"
_HARMLESS = r"^([+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?|@[\pL\pN_./-]*|[+-])$"


def _inert(table: pa.Table, path: Path) -> pa.Table:
    """The table with an apostrophe before each text that a spreadsheet would run."""
    changed = 0
    for index, column in enumerate(table.columns):
        if pa.types.is_string(column.type):
            runs = pc.and_not(*(pc.match_substring_regex(column, p) for p in (_FORMULA, _HARMLESS)))
            changed += pc.sum(runs).as_py() or 0
            quoted = pc.if_else(runs, pc.binary_join_element_wise("'", column, ""), column)
            table = table.set_column(index, table.field(index), quoted)
    if changed:
        log.warning(
            "%s: %d cells look like spreadsheet formulas, and got a leading apostrophe. "
            "Parquet keeps text unchanged.",
            *(path.name, changed),
        )
    return table


def check_table_path(path: Path) -> None:
    """Refuse a file name whose suffix names no format."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"Cannot tell the format of {path}. End its name in .csv or .parquet.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file that becomes ``path`` if the block succeeds, and vanishes if it fails.

    A place that cannot be written is refused before the block runs.
    """
    scratch = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        if path.is_dir():
            raise IsADirectoryError("it is a folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error}. Choose another place.") from error


def write_table(table: pa.Table, path: Path) -> None:
    """Write the whole file or leave the place as it was. The suffix picks the format."""
    check_table_path(path)
    with replacing(path) as scratch:
        if path.suffix.lower() == ".csv":
            pyarrow.csv.write_csv(_inert(table, path), scratch)
        else:
            pyarrow.parquet.write_table(table, scratch)
