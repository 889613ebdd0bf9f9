"""Read delimited text, Parquet or a data frame into tidy columns of text, with row numbers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from hypergraphs_jax.data.tables.delimited import read_delimited
from hypergraphs_jax.data.tables.source import AbsentError, NoRowsError, Source, composed, positions
from hypergraphs_jax.errors import InputError

JOINER = "|"  # between the items of a column that is stored as lists
_COMBINING = 0xCC  # in UTF-8, text with no byte this high is already composed


@dataclass(frozen=True)
class Table:
    """Trimmed text by column, null where a cell is empty."""

    source: Source
    cells: dict[str, pa.ChunkedArray]
    rows: np.ndarray  # each row's number as a spreadsheet shows it
    delimiter: str = ""
    lists: frozenset[str] = frozenset()  # the columns whose items were joined with JOINER

    def take(self, index: np.ndarray) -> "Table":
        """These rows."""
        cells = {name: column.take(index) for name, column in self.cells.items()}
        return replace(self, cells=cells, rows=self.rows[index])

    def error(self, index: int, column: str, problem: str) -> InputError:
        """The error for one cell."""
        return InputError(
            f"{self.source.file}, row {self.rows[index]}, column {column!r}: {problem}"
        )


def flags(column: pa.ChunkedArray) -> np.ndarray:
    """A boolean column as an array, with null as false."""
    return column.fill_null(False).to_numpy(zero_copy_only=False)


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """Turn a failure to open or parse the file into an `InputError`."""
    if source.table is None and not source.file.is_file():
        raise AbsentError(f"{source.file} does not exist. Paths are relative to the graph.toml.")
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {source.file}: {error}. Is it cut off? Save it again."
        ) from error


def readable(stored: pa.DataType) -> bool:
    """Whether a column of this type holds plain values, or lists of them."""
    return not pa.types.is_nested(getattr(stored, "value_type", stored))


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        # Data frames store whole numbers with gaps as floats, with NaN for the gaps.
        column = pc.if_else(pc.is_nan(column), None, column)
        if pc.all(
            pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), 2.0**53))
        ).as_py():
            column = column.cast(pa.int64())
    return column.cast(pa.string())


def _joined(table: Table, name: str) -> pa.ChunkedArray:
    """A column of lists as one text per row."""
    lists = table.cells[name]
    if not readable(lists.type):
        raise InputError(
            f"{table.source.file}: column {name!r} holds {lists.type}. Store text, numbers or "
            "plain lists of them."
        )
    items = _as_text(pc.list_flatten(lists)).fill_null("")
    ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())
    if (clash := flags(pc.match_substring(items, JOINER))).any():
        row = int(np.searchsorted(ends, clash.argmax(), "right"))
        raise table.error(row, name, f"an item holds {JOINER!r}, which separates items. Rename it.")
    texts = pa.ListArray.from_arrays(np.r_[0, ends], items.combine_chunks())
    return pa.chunked_array([pc.binary_join(texts, JOINER)])


def _read_typed(source: Source, wanted: Sequence[str]) -> Table:
    """A data frame or a Parquet file."""
    frame = source.table
    header = (pyarrow.parquet.read_schema(source.file) if frame is None else frame.schema).names
    stored = {name: header[i] for name, i in positions(source.file, header, wanted).items()}
    if frame is None:
        with pyarrow.parquet.ParquetFile(source.file) as file:
            frame = file.read(list(set(stored.values())))
    cells = {name: frame[title] for name, title in stored.items()}
    lists = frozenset(name for name, column in cells.items() if pa.types.is_nested(column.type))
    table = Table(source, cells, np.arange(1, len(frame) + 1), lists=lists)
    texts = {n: _joined(table, n) if n in lists else _as_text(c) for n, c in cells.items()}
    return replace(table, cells=texts)


def _read_text(source: Source, wanted: Sequence[str]) -> Table:
    table, header = read_delimited(source, wanted)
    rows = np.arange(header.number + 1, header.number + 1 + len(table))
    return Table(source, {name: table[name] for name in wanted}, rows, header.delimiter)


def _tidy(column: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    """Composed, trimmed, and null where empty. The bytes' range shows which steps are needed."""
    data = [np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in column.chunks]
    lowest = min((part.min(initial=255) for part in data), default=255)
    highest = max((part.max(initial=0) for part in data), default=0)
    if highest >= _COMBINING:  # pyarrow's own NFC decomposes, up to version 25
        written = column.unique().drop_null()
        proper = pa.array([composed(text) for text in written.to_pylist()], pa.string())
        column = column if proper == written else pc.take(proper, pc.index_in(column, written))
    if lowest <= ord(" ") or highest > 127:
        column = pc.utf8_trim_whitespace(column)
    if missing or pc.min(pc.binary_length(column)).as_py() == 0:
        column = pc.if_else(pc.is_in(column, pa.array(["", *map(composed, missing)])), None, column)
    return column


def chosen(table: Table) -> Table:
    """The rows that pass ``where`` and have something in them."""
    columns = table.cells.values()
    tests = [pc.equal(table.cells[name], composed(v)) for name, v in table.source.where.items()]
    if tests:
        return table.take(np.flatnonzero(np.all([flags(test) for test in tests], axis=0)))
    if all(column.null_count for column in columns):
        return table.take(np.flatnonzero(np.any([flags(c.is_valid()) for c in columns], axis=0)))
    return table


def read_table(source: Source, wanted: Sequence[str]) -> Table:
    """The wanted columns of the rows that pass ``where`` and have something in them."""
    read = _read_text if source.delimited else _read_typed
    with reading(source):
        table = read(source, list(dict.fromkeys([*wanted, *source.where])))
    cells = {name: _tidy(column, source.missing) for name, column in table.cells.items()}
    table = chosen(replace(table, cells=cells))
    if not len(table.rows):
        cause = f"no row with {source.where}" if source.where else "no rows"
        raise NoRowsError(f"{source.file} has {cause}. Check the file and its entry in graph.toml.")
    return table
