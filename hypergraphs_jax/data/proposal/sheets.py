"""Open a table about which nothing is known: its header, its gaps and its id."""

import logging
import re
from collections import Counter
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.proposal import names
from hypergraphs_jax.data.proposal.columns import NUMBER, Column, share
from hypergraphs_jax.data.tables.delimited import DELIMITERS, Row, first_rows, read_text
from hypergraphs_jax.data.tables.reading import Table, chosen, flags, read_table, readable, reading
from hypergraphs_jax.data.tables.source import Source, folded

log = logging.getLogger(__name__)

_GAPS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "?", "-"]


class Sheet:
    """The rows of a file that hold one type or one relation."""

    def __init__(self, table: Table) -> None:
        self.table, self.source = table, table.source
        self.columns = [
            Column(table, name) for name in table.cells if name not in self.source.where
        ]
        self.stem = self.source.file.name.partition(".")[0]

    def parts(self, by: list[Column]) -> list["Sheet"]:
        """A sheet for each value of these columns."""
        rows = pa.table({column.name: column.cells for column in by})
        if gaps := len(rows) - len(rows.drop_null()):
            log.warning(
                "%s: %d rows without a %s are left out.", self.source.file, gaps, by[0].name
            )
        wheres = rows.group_by(rows.column_names, use_threads=False).aggregate([]).drop_null()
        sources = [replace(self.source, where=where) for where in wheres.to_pylist()]
        return [Sheet(chosen(replace(self.table, source=source))) for source in sources]

    def owns(self, column: Column) -> bool:
        """Whether the column is named as this table's own id."""
        return bool(column.words & names.ID) and column.subject in ("", names.subject(self.stem))

    @cached_property
    def keys(self) -> list[Column]:
        """The columns that could be the rows' id."""
        return [column for column in self.columns if self._identifies(column)]

    def _identifies(self, column: Column) -> bool:
        if column.words & names.END - {"node"} or column.kind in ("constant", "split", "list"):
            return False
        size = len(column.cells)
        if self.owns(column):
            return column.distinct >= size / 2
        first = column is self.columns[0]
        if column.kind == "number":
            plausible = column.whole and (first or column.words & names.ID)
        else:
            plausible = first or column.words & names.NAME or column.kind in ("unique", "address")
        if not plausible or column.cells.null_count:
            return False
        # A row that comes again agrees with its first in most cells. Two edges of a node do not.
        ids = column.sample.cells[column.name]
        rows, firsts = column.sampled, column.sampled[pc.index_in(ids, ids).to_numpy()]
        pair = rows[rows != firsts], firsts[rows != firsts]
        others = [other.cells for other in self.columns if other is not column and len(pair[0])]
        same = [flags(pc.equal(*(c.take(i).fill_null("") for i in pair))).mean() for c in others]
        return sum(same) >= 0.7 * len(same) and column.distinct >= size / 2


def _is_header(row: Row, below: list[Row]) -> bool:
    """A header has words above numbers, or at least looks like none of the cells below."""
    columns = list(zip(*(other.cells for other in below if other.cells != row.cells), strict=True))
    shapes = [{re.sub(r"\d+", "0", cell.strip()) for cell in column} for column in columns]
    titles = [re.sub(r"\d+", "0", cell.strip()) for cell in row.cells]
    pairs = [(title, shape) for title, shape in zip(titles, shapes, strict=False) if title]
    if any(title[0].isalpha() and share(pa.array(shape), NUMBER) == 1 for title, shape in pairs):
        return True
    return not any(title in shape for title, shape in pairs)


def _layout(source: Source) -> tuple[Source, list[str]]:
    """The header is the fullest of the first rows that are as wide as most."""
    rows = first_rows(source, read_text(source), DELIMITERS + " ")
    rows = [row for row in rows if not row.comment] or rows
    counts = Counter((row.delimiter, len(row.cells)) for row in rows)
    delimiter, width = max(
        counts,
        key=lambda d: (
            d[1] > 1 and counts[d] > sum(row.delimiter == d[0] for row in rows) / 2,
            d[0] != " ",
            counts[d],
            "|,;\t".find(d[0]),  # the later, the less likely within a cell
        ),
    )
    rows = [row for row in rows if (row.delimiter, len(row.cells)) == (delimiter, width)]
    filled = [sum(map(bool, row.cells)) for row in rows]
    at = next(i for i, count in enumerate(filled) if count >= 0.75 * max(filled))
    source = replace(source, delimiter="" if delimiter in DELIMITERS else delimiter)
    if _is_header(rows[at], rows[at + 1 :]):
        return source, [cell.strip() for cell in rows[at].cells]
    header = [f"column_{number + 1}" for number in range(width)]
    return replace(source, columns=header, delimiter=delimiter), header


def _gaps(sheet: Sheet) -> list[str]:
    """The spellings of an empty cell. Among codes or ids, NA is a value like any other."""
    gaps, meant = set(), set()
    for column in sheet.columns:
        texts = column.sample.cells[column.name]
        found = column.cells.filter(pc.is_in(column.cells, pa.array(_GAPS))).unique().to_pylist()
        rest = texts.filter(pc.invert(pc.is_in(texts, pa.array(_GAPS))))
        gaps.update(found)
        if found and (sheet.owns(column) or share(rest, r"^([A-Z]{2,4}|\+)$") > 0.8):
            meant.update({"NA", "-"}.intersection(found))
    return sorted(gaps - meant)


def open_sheet(file: Path) -> Sheet:
    """Every column of the file that has a name of its own."""
    source = Source(file)
    with reading(source):
        if source.delimited:
            source, header = _layout(source)
        else:
            header = [field.name for field in source.schema if readable(field.type)]
    count = Counter(map(folded, header))
    # Data frames save their row numbers under such names.
    wanted = [name for name in header if not re.match(r"$|Unnamed: |__index", name)]
    wanted = [name for name in wanted if count[folded(name)] == 1] or header
    sheet = Sheet(read_table(source, wanted))
    gaps = _gaps(sheet)
    return Sheet(read_table(replace(source, missing=gaps), wanted)) if gaps else sheet
