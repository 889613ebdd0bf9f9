"""Read delimited text, Parquet or a data frame into tidy columns of text, with row numbers."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.limits import check_count
from hypergraphs_jax.data.tables.delimited import read_delimited
from hypergraphs_jax.data.tables.parquet import read_parquet
from hypergraphs_jax.data.tables.source import (
    FILE_SPLIT,
    ROW,
    AbsentError,
    NoRowsError,
    Source,
    composed,
    folded,
    positions,
)
from hypergraphs_jax.data.tables.spelling import plain
from hypergraphs_jax.data.tables.stored import as_cells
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
    parts: np.ndarray | None = None  # each row's place in `Source.parts`, if there are several

    def take(self, index: np.ndarray) -> "Table":
        """These rows."""
        cells = {name: column.take(index) for name, column in self.cells.items()}
        parts = None if self.parts is None else self.parts[index]
        return replace(self, cells=cells, rows=self.rows[index], parts=parts)

    def file_of(self, index: int) -> Path:
        """The file that a row is from."""
        return (self.source if self.parts is None else self.source.parts[self.parts[index]]).file

    def error(self, index: int, column: str, problem: str) -> InputError:
        """The error for one cell."""
        return InputError(
            f"{self.file_of(index)}, row {self.rows[index]}, column {column!r}: {problem}"
        )


def flags(column: pa.ChunkedArray) -> np.ndarray:
    """A boolean column as an array, with null as false."""
    return column.fill_null(False).to_numpy(zero_copy_only=False)


@contextmanager
def reading(source: Source) -> Iterator[None]:
    """Turn a failure to open or parse the file into an `InputError`."""
    if source.table is None and not source.file.exists():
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


def _joined(table: Table, name: str) -> pa.ChunkedArray:
    """A column of lists as one text per row."""
    lists = table.cells[name]
    if not readable(lists.type):
        raise InputError(
            f"{table.source.file}: column {name!r} holds {lists.type}. Store text, numbers or "
            "plain lists of them."
        )
    items = as_cells(pc.list_flatten(lists)).fill_null("")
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
    kept = {name for name in as_stored if name not in source.where and not source.gaps(name)}
    cells = {
        name: _joined(table, name) if name in lists else as_cells(column, keep_numbers=name in kept)
        for name, column in cells.items()
    }
    return replace(table, cells=cells)


def _filled(table: Table, columns: Collection[pa.ChunkedArray]) -> Table:
    """The rows that have something in one of these tidy columns."""
    if not columns or not all(column.null_count for column in columns):
        return table
    return table.take(np.flatnonzero(np.any([flags(c.is_valid()) for c in columns], axis=0)))


def _read_text(source: Source, wanted: Sequence[str], numbered: bool) -> Table:
    """Delimited text. If rows are to be ``numbered``, those that are empty throughout go."""
    cells, others, header = read_delimited(source, wanted, every=numbered)
    rows = _row_numbers(source, header.number + 1, len(others))
    table = Table(source, cells, rows, header.delimiter)
    return _filled(table, [_tidy(column, []) for column in others.columns]) if numbered else table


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
    """The rows that pass ``where``."""
    wanted = {name: plain(pa.array([composed(v)]))[0] for name, v in table.source.where.items()}
    tests = [pc.equal(plain(table.cells[name]), value) for name, value in wanted.items()]
    return table.take(np.flatnonzero(np.all([*map(flags, tests)], axis=0))) if tests else table


def _read_part(
    source: Source, names: Sequence[str], as_stored: Collection[str], optional: Collection[str]
) -> Table:
    """The rows of one file or frame that have something in them. It may lack optional columns."""
    given = {folded(name): value for name, value in source.constants.items()}
    constants = {name: given[folded(name)] for name in names if folded(name) in given}
    if constants.get(FILE_SPLIT) == "":
        raise InputError(
            f"The name of {source.file} says no split. Put train, validation or test in it."
        )
    numbered = ROW in names and (source.table is None or ROW not in source.schema.names)
    wanted = [name for name in names if name not in constants and not (numbered and name == ROW)]
    try:
        with reading(source):
            if source.delimited:
                table = _read_text(source, wanted, numbered)
            else:
                table = _read_typed(source, wanted, as_stored)
    except AbsentError as error:
        if error.column not in optional:
            raise
        return _read_part(source, [n for n in names if n != error.column], as_stored, optional)
    cells = {name: _tidy(column, source.gaps(name)) for name, column in table.cells.items()}
    table = replace(table, cells=cells)
    table = table if numbered else _filled(table, cells.values())
    for name, value in constants.items():
        repeated = pa.chunked_array([pa.repeat(value, len(table.rows))])
        table.cells[name] = _tidy(repeated, source.gaps(name))
    return table


def _one_after_another(source: Source, parts: list[Table]) -> Table:
    """The parts as one table. A column is empty in those that lack it."""
    cells = {}
    for name in dict.fromkeys(name for part in parts for name in part.cells):
        kinds = {part.cells[name].type for part in parts if name in part.cells}
        kind = kinds.pop() if len(kinds) == 1 else pa.string()
        pieces = [p.cells.get(name, pa.chunked_array([pa.nulls(len(p.rows))])) for p in parts]
        cells[name] = pa.chunked_array([c for p in pieces for c in p.cast(kind).chunks], kind)
    sizes = [len(part.rows) for part in parts]
    check_count(source.file, sum(sizes), "rows")
    return Table(
        source,
        cells,
        np.concatenate([part.rows for part in parts]),
        max(part.delimiter for part in parts),
        frozenset().union(*(part.lists for part in parts)),
        np.repeat(np.arange(len(parts), dtype=np.int32), sizes),
    )


def read_table(
    source: Source,
    wanted: Sequence[str],
    as_stored: Collection[str] = (),
    optional: Collection[str] = (),
) -> Table:
    """The wanted columns of the rows that pass ``where`` and have something in them.

    Those in ``as_stored`` may stay numbers if they are stored so, since making text is slow.
    Those in ``optional`` need to be in only one of the table's files.
    """
    names = list(dict.fromkeys([*wanted, *source.where]))
    optional = optional if len(source.parts) > 1 else ()
    parts = [_read_part(part, names, as_stored, optional) for part in source.parts]
    if source.parts[0].file == source.file and len(parts) == 1:
        table = replace(parts[0], source=source)
    else:
        table = _one_after_another(source, parts)
    if ROW in names and ROW not in table.cells:
        numbers = pa.chunked_array([np.arange(1, len(table.rows) + 1)])
        table.cells[ROW] = numbers.cast(pa.string())
    if any(name not in table.cells for name in names):
        return read_table(source, wanted, as_stored)  # which names the column that no file has
    table = chosen(table)
    if not len(table.rows):
        cause = f"no row with {source.where}" if source.where else "no rows"
        raise NoRowsError(f"{source.file} has {cause}. Check the file and its entry in graph.toml.")
    return table
