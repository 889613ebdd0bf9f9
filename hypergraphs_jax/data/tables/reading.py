"""Read delimited text, Parquet or a data frame into tidy columns of text, with row numbers."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.limits import check_count
from hypergraphs_jax.data.tables.delimited import read_delimited
from hypergraphs_jax.data.tables.parquet import read_parquet
from hypergraphs_jax.data.tables.source import AbsentError, NoRowsError, Source, composed, positions
from hypergraphs_jax.errors import InputError

JOINER = "|"  # between the items of a column that is stored as lists
_COMBINING = 0xCC  # in UTF-8, text with no byte this high is already composed


@dataclass(frozen=True)
class Table:
    """Trimmed text by column, null where a cell is empty.

    A column that `read_table` may leave as stored can hold numbers, which stand for their text.
    """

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
    except MemoryError:  # Arrow's own is among its exceptions, and no sign of damage
        raise
    except (OSError, pa.ArrowException, UnicodeError) as error:
        raise InputError(
            f"Cannot read {source.file}: {error}. Is it cut off? Save it again."
        ) from error


def readable(stored: pa.DataType) -> bool:
    """Whether a column of this type holds plain values, or lists of them."""
    return not pa.types.is_nested(getattr(stored, "value_type", stored))


def _row_numbers(source: Source, first: int, count: int) -> np.ndarray:
    check_count(source.file, first + count - 1, "rows")
    return np.arange(first, first + count, dtype=np.int32)


def _cells(column: pa.ChunkedArray, *, keep_numbers: bool = False) -> pa.ChunkedArray:
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float32()) if column.type == pa.float16() else column
        # Data frames store whole numbers with gaps as floats, with NaN for the gaps.
        if pc.any(gaps := pc.is_nan(column)).as_py():
            column = pc.if_else(gaps, None, column)
        if pc.all(
            pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), 2.0**53))
        ).as_py():
            column = column.cast(pa.int64())
    numbers = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    return column if numbers and keep_numbers else column.cast(pa.string())


def _joined(table: Table, name: str) -> pa.ChunkedArray:
    """A column of lists as one text per row."""
    lists = table.cells[name]
    if not readable(lists.type):
        raise InputError(
            f"{table.source.file}: column {name!r} holds {lists.type}. Store text, numbers or "
            "plain lists of them."
        )
    items = _cells(pc.list_flatten(lists)).fill_null("")
    ends = np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())
    if (clash := flags(pc.match_substring(items, JOINER))).any():
        row = int(np.searchsorted(ends, clash.argmax(), "right"))
        raise table.error(row, name, f"an item holds {JOINER!r}, which separates items. Rename it.")
    texts = pa.ListArray.from_arrays(np.r_[0, ends], items.combine_chunks())
    return pa.chunked_array([pc.binary_join(texts, JOINER)])


def _read_typed(source: Source, wanted: Sequence[str], as_stored: Collection[str]) -> Table:
    """A data frame or a Parquet file."""
    frame, header = source.table, source.schema.names
    stored = {name: header[i] for name, i in positions(source.file, header, wanted).items()}
    if frame is None:
        frame = read_parquet(source.file, list(set(stored.values())))
    cells = {name: frame[title] for name, title in stored.items()}
    lists = frozenset(name for name, column in cells.items() if pa.types.is_nested(column.type))
    table = Table(source, cells, _row_numbers(source, 1, len(frame)), lists=lists)
    kept = set() if source.missing else set(as_stored).difference(source.where)
    cells = {
        name: _joined(table, name) if name in lists else _cells(column, keep_numbers=name in kept)
        for name, column in cells.items()
    }
    return replace(table, cells=cells)


def _read_text(source: Source, wanted: Sequence[str]) -> Table:
    table, header = read_delimited(source, wanted)
    rows = _row_numbers(source, header.number + 1, len(table))
    return Table(source, {name: table[name] for name in wanted}, rows, header.delimiter)


def _tidy(column: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    """Composed, trimmed, and null where empty. The bytes' range shows which steps are needed."""
    if not pa.types.is_string(column.type):
        return column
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


def read_table(source: Source, wanted: Sequence[str], as_stored: Collection[str] = ()) -> Table:
    """The wanted columns of the rows that pass ``where`` and have something in them.

    Those in ``as_stored`` may stay numbers if they are stored so, since making text is slow.
    """
    names = list(dict.fromkeys([*wanted, *source.where]))
    with reading(source):
        table = (
            _read_text(source, names) if source.delimited else _read_typed(source, names, as_stored)
        )
    cells = {name: _tidy(column, source.missing) for name, column in table.cells.items()}
    table = chosen(replace(table, cells=cells))
    if not len(table.rows):
        cause = f"no row with {source.where}" if source.where else "no rows"
        raise NoRowsError(f"{source.file} has {cause}. Check the file and its entry in graph.toml.")
    return table
