"""Read delimited text or Parquet into columns of text, keeping each row's number."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from bs4.dammit import UnicodeDammit

from hypergraphs_jax.errors import InputError, choices

_DELIMITERS = ",;\t|"
_HEADER_WITHIN = 50  # rows from the top


@dataclass(frozen=True)
class Source:
    """A file and how to read it: the keys that may stand beside ``file`` in a graph.toml."""

    file: Path
    columns: list[str] = field(default_factory=list)
    delimiter: str = ""
    encoding: str = ""
    decimal: str = ""
    where: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    duplicates: str = ""
    table: pa.Table | None = None  # a data frame in place of the file, which then only names it


@dataclass(frozen=True)
class Table:
    """Trimmed text by column, null where a cell is empty."""

    source: Source
    cells: dict[str, pa.ChunkedArray]
    rows: np.ndarray  # each row's number as a spreadsheet shows it
    delimiter: str = ""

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


def folded(name: str) -> str:
    """A name without regard to letter case and surrounding space."""
    return name.strip().casefold()


def _positions(file: Path, header: Sequence[str], wanted: Sequence[str]) -> dict[str, int]:
    """Where each wanted column stands. An exact match beats one in other letter case."""
    positions = {}
    for name in wanted:
        found = [i for i, title in enumerate(header) if title.strip() == name.strip()]
        found = found or [i for i, title in enumerate(header) if folded(title) == folded(name)]
        if not found:
            raise InputError(
                f"{file} has no column {name!r}. {choices(name, header)} "
                "If the file has no header row, name its columns with `columns`."
            )
        if len(found) > 1:
            raise InputError(
                f"{file} has {len(found)} columns called {name!r}. Rename all but one."
            )
        positions[name] = found[0]
    return positions


def _text(source: Source) -> bytes:
    """The file's text in UTF-8, with accents composed so that equal words have equal bytes."""
    with pa.input_stream(source.file) as stream:
        raw = stream.read() or b"\n"
    stated = [source.encoding] if source.encoding else []
    decoded = UnicodeDammit(raw, stated, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if decoded.contains_replacement_characters or "\0" in text:
        raise InputError(
            f"{source.file} is not readable text. Save it as UTF-8 CSV, or set `encoding`."
        )
    return unicodedata.normalize("NFC", text).encode()


def _first_rows(text: bytes, delimiter: str) -> Iterator[tuple[list[str], int]]:
    """The first rows, each with the offset at which it ends."""
    lines = text[: 2**22].splitlines(keepends=True)
    reader = csv.reader((line.decode(errors="ignore") for line in lines), delimiter=delimiter)
    try:
        for row in islice(reader, _HEADER_WITHIN):
            yield row, sum(map(len, lines[: reader.line_num]))
    except csv.Error:  # a cell this long is no header
        return


def _layout(source: Source, text: bytes, wanted: Sequence[str]) -> tuple[str, list[str], int, int]:
    """The delimiter, the header, and the number of rows and of bytes before the data.

    The header is the row that names the most wanted columns, so titles above it do no harm.
    """
    names = {folded(name) for name in wanted}
    candidates = [
        (delimiter, row, number, end)
        for delimiter in source.delimiter or _DELIMITERS
        for number, (row, end) in enumerate(_first_rows(text, delimiter), 1)
        if any(row)
    ]
    if not candidates:
        raise InputError(f"{source.file} is empty. Give a table with rows.")
    if source.columns:
        fitting = max(
            candidates, key=lambda found: (len(found[1]) == len(source.columns), -found[2])
        )
        return fitting[0], source.columns, 0, 0

    def merit(found: tuple[str, list[str], int, int]) -> tuple[int, int, int]:
        return len(names.intersection(map(folded, found[1]))), -found[2], len(found[1])

    return max(candidates, key=merit)


def _read_delimited(source: Source, wanted: Sequence[str]) -> Table:
    text = _text(source)
    delimiter, header, above, start = _layout(source, text[: 2**18], wanted)
    positions = _positions(source.file, header, wanted)
    names = [str(i) for i in range(len(header))]
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    def parse(threads: bool) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)[start:]) if start < len(text) else io.BytesIO(b"\n"),
            pyarrow.csv.ReadOptions(use_threads=threads, column_names=names, block_size=2**23),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=b'"' in text,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=list({names[-1], *(names[i] for i in positions.values())}),
            ),
        )

    for threads in True, False:  # only a reader without threads knows a bad row's number
        try:
            table = parse(threads)
            break
        except pa.ArrowInvalid:
            if not ragged:
                raise
    else:
        row = ragged[-1]
        raise InputError(
            f"{source.file}, row {above + row.number}: {row.actual_columns} cells where the header "
            f"has {len(header)}: {row.text[:80]!r}. Put cells that hold {delimiter!r} in double "
            "quotes, and check that the file is not cut off."
        )
    last = table[names[-1]][-1].as_py() if len(table) else ""
    if "\n" in last and not text.rstrip().endswith(b'"'):
        raise InputError(
            f"{source.file}, row {above + len(table)}: a quote never closes. Close it."
        )
    cells = {name: table[names[i]] for name, i in positions.items()}
    return Table(source, cells, np.arange(above + 1, above + 1 + len(table)), delimiter)


def _read_typed(source: Source, wanted: Sequence[str]) -> Table:
    """A data frame or a Parquet file."""
    table = source.table
    header = (pyarrow.parquet.read_schema(source.file) if table is None else table.schema).names
    stored = {name: header[i] for name, i in _positions(source.file, header, wanted).items()}
    if table is None:
        with pyarrow.parquet.ParquetFile(source.file) as file:
            table = file.read(list(set(stored.values())))
    cells = {}
    for name, title in stored.items():
        column = table[title]
        if pa.types.is_floating(column.type):
            # Data frames store whole numbers with gaps as floats, with NaN for the gaps.
            column = pc.if_else(pc.is_nan(column), None, column)
            if pc.all(
                pc.and_(pc.equal(column, pc.floor(column)), pc.less(pc.abs(column), 2.0**53))
            ).as_py():
                column = column.cast(pa.int64())
        if pa.types.is_nested(column.type):
            raise InputError(
                f"{source.file}: column {name!r} holds lists. Join each into one text."
            )
        cells[name] = column.cast(pa.string())
    return Table(source, cells, np.arange(1, len(table) + 1))


def _tidy(column: pa.ChunkedArray, missing: Sequence[str]) -> pa.ChunkedArray:
    column = pc.utf8_trim_whitespace(column)
    empty = pc.is_in(column, pa.array(["", *missing])) if missing else pc.equal(column, "")
    return pc.if_else(empty, None, column) if pc.any(empty).as_py() else column


def read_table(source: Source, wanted: Sequence[str]) -> Table:
    """The wanted columns of the rows that pass ``where`` and have something in them."""
    if source.table is None and not source.file.is_file():
        raise InputError(f"{source.file} does not exist. Paths are relative to the graph.toml.")
    typed = source.table is not None or source.file.suffix.lower() in (".parquet", ".pq")
    read = _read_typed if typed else _read_delimited
    try:
        table = read(source, list(dict.fromkeys([*wanted, *source.where])))
    except (OSError, pa.ArrowException) as error:
        raise InputError(
            f"Cannot read {source.file}: {error}. Is it cut off? Save it again."
        ) from error
    cells = {name: _tidy(column, source.missing) for name, column in table.cells.items()}
    keep = np.logical_or.reduce([flags(column.is_valid()) for column in cells.values()])
    for name, value in source.where.items():
        keep &= flags(pc.equal(cells[name], value))
    if not keep.any():
        cause = f"no row with {source.where}" if source.where else "no rows"
        raise InputError(f"{source.file} has {cause}. Check the file and its entry in graph.toml.")
    table = replace(table, cells=cells)
    return table if keep.all() else table.take(np.flatnonzero(keep))
