"""Parse delimited text as people save it: with titles above the table and a total below."""

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from hypergraphs_jax.data.formats.archives import contents, files_in, opened_zip
from hypergraphs_jax.data.limits import PIECE, check_unpacked
from hypergraphs_jax.data.tables.source import NoRowsError, Source, folded, positions
from hypergraphs_jax.errors import InputError

log = logging.getLogger(__name__)

DELIMITERS = ",;\t|"
_PACKINGS = {".gz": "gzip", ".bz2": "bz2", ".lz4": "lz4", ".zst": "zstd"}
_HEADER_WITHIN = 50  # rows from the top
_MARGIN = 2**18  # bytes at either end of the text that may hold a header or a total
_TOTAL = re.compile(rb"\W*(?:grand )?(totals?):?\"? *(?:[,;\t|][^a-z]*)?", re.IGNORECASE)


class Row(NamedTuple):
    """One of a text's first rows, as one delimiter splits it."""

    delimiter: str
    cells: list[str]
    number: int
    start: int  # in bytes
    end: int

    @property
    def comment(self) -> bool:
        """Whether the row is a remark, as edge lists have above them."""
        return self.delimiter.join(self.cells).startswith(("# ", "% "))


def _unpacked(file: Path) -> pa.Buffer:
    if file.suffix.lower() == ".zip":
        with opened_zip(file) as top:
            found = files_in(top)
            if len(found) != 1:
                raise InputError(
                    f"{file} holds {len(found)} files, and a zip is read as a table only if it "
                    "holds one. Unpack it, and name the tables."
                )
            return pa.py_buffer(contents(found[0]))
    with (
        pa.OSFile(str(file)) as packed,
        pa.input_stream(packed, _PACKINGS.get(file.suffix.lower())) as stream,
    ):
        if not isinstance(stream, pa.CompressedInputStream):
            return stream.read_buffer()
        whole, remedy = bytearray(), "unpack it and name the result"
        while piece := stream.read(PIECE):
            check_unpacked(file, packed.tell(), len(whole) + len(piece), remedy)
            whole += piece
    return pa.py_buffer(whole)


def read_text(source: Source) -> pa.Buffer:
    """The file's text in UTF-8."""
    raw = _unpacked(source.file)
    if not source.encoding and np.frombuffer(raw, np.int8).min(initial=1) > 0:
        return raw  # ASCII, which needs no copy
    stated = [source.encoding] if source.encoding else []
    decoded = UnicodeDammit(
        raw.to_pybytes() or b"\n", stated, user_encodings=["utf-8", "windows-1252"]
    )
    text = decoded.unicode_markup or ""
    if decoded.contains_replacement_characters or "\0" in text:
        raise InputError(
            f"{source.file} is not readable text. Save it as UTF-8 CSV, or set `encoding`."
        )
    return pa.py_buffer(text.encode())


def _rows(lines: list[bytes], delimiter: str) -> Iterator[Row]:
    reader = csv.reader((line.decode(errors="ignore") for line in lines), delimiter=delimiter)
    end = 0
    try:
        for number, cells in enumerate(islice(reader, _HEADER_WITHIN), 1):
            start, end = end, sum(map(len, lines[: reader.line_num]))
            yield Row(delimiter, cells, number, start, end)
    except csv.Error:  # a cell this long is no header
        return


def first_rows(source: Source, text: pa.Buffer, delimiters: str) -> list[Row]:
    """The first rows that have something in them, under each of the delimiters."""
    lines = text[:_MARGIN].to_pybytes().splitlines(keepends=True)
    rows = [row for delimiter in delimiters for row in _rows(lines, delimiter) if any(row.cells)]
    if not rows:
        raise NoRowsError(f"{source.file} is empty. Give a table with rows.")
    return rows


def _header(source: Source, text: pa.Buffer, wanted: Sequence[str]) -> Row:
    """The row that names the most wanted columns, or one made up just above the data."""
    rows = first_rows(source, text, source.delimiter or DELIMITERS)
    if source.columns:
        data = [row for row in rows if not row.comment] or rows
        fitting = max(data, key=lambda row: (len(row.cells) == len(source.columns), -row.number))
        first = next(row for row in data if row.delimiter == fitting.delimiter)
        return first._replace(cells=source.columns, number=first.number - 1, end=first.start)
    names = {folded(name) for name in wanted}

    def merit(row: Row) -> tuple[int, int, int]:
        return len(names.intersection(map(folded, row.cells))), -row.number, len(row.cells)

    return max(rows, key=merit)


def _without_total(source: Source, text: pa.Buffer, delimiter: str) -> pa.Buffer:
    """The text less a last row of nothing but "Total" and numbers, unless others say it too."""
    tail = text[-_MARGIN:].to_pybytes()
    last = (tail.rstrip(f"{delimiter} \t\r\n".encode()).splitlines() or [b""])[-1]
    total = _TOTAL.fullmatch(last)
    if not total or last.count(b'"') % 2 or tail.count(total[1]) > 1:
        return text
    log.warning(
        "%s ends in a total, which is left out: %r. If that row is data, move it up.",
        *(source.file.name, last.decode()[:80]),
    )
    return text[: len(text) - len(tail) + tail.rindex(last)]


def _holds(text: pa.Buffer, mark: bytes) -> bool:
    starts = range(0, len(text), _MARGIN)
    return any(mark in text[start : start + _MARGIN].to_pybytes() for start in starts)


def read_delimited(
    source: Source, wanted: Sequence[str], *, every: bool = False
) -> tuple[dict[str, pa.ChunkedArray], pa.Table, Row]:
    """The wanted columns as they are written, all that were parsed, and the header above them.

    With ``every``, all columns are parsed.
    """
    text = read_text(source)
    header = _header(source, text, wanted)
    places = positions(source.file, header.cells, wanted)
    delimiter, names = header.delimiter, [str(i) for i in range(len(header.cells))]
    text = _without_total(source, text[header.end :], delimiter) or pa.py_buffer(b"\n")
    quoted = _holds(text, b'"')
    needed = {names[i] for i in places.values()} | ({names[-1]} if quoted else set())
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.replace(delimiter, "").strip():
            return "skip"
        ragged.append(row)
        return "error"

    def parse(threads: bool) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(use_threads=threads, column_names=names, block_size=2**23),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                include_columns=names if every else list(needed),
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
            f"{source.file}, row {header.number + row.number}: {row.actual_columns} cells where "
            f"the header has {len(names)}: {row.text[:80]!r}. Put cells that hold {delimiter!r} in "
            "double quotes, and check that the file is not cut off."
        )
    last = table[names[-1]][-1].as_py() if quoted and len(table) else ""
    if "\n" in last and not text[-_MARGIN:].to_pybytes().rstrip(b" \r\n").endswith(b'"'):
        raise InputError(
            f"{source.file}, row {header.number + len(table)}: a quote never closes. Close it."
        )
    return {name: table[names[i]] for name, i in places.items()}, table, header
