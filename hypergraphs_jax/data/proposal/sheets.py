"""Open a table about which nothing is known: its header, its gaps and its id."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.dataset import TRAIN
from hypergraphs_jax.data.proposal import names
from hypergraphs_jax.data.proposal.columns import NUMBER, Column, share
from hypergraphs_jax.data.tables.delimited import DELIMITERS, Row, first_rows, read_text
from hypergraphs_jax.data.tables.reading import Table, chosen, flags, read_table, readable, reading
from hypergraphs_jax.data.tables.source import (
    FILE_SPLIT,
    ROW,
    SPLITS,
    Source,
    folded,
    split_in_name,
)

log = logging.getLogger(__name__)

_GAPS = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "?", "-"]
# The values among which a spelling of a gap is one more: codes and regions, or grades.
_COMPANY = {"NA": r"^([A-Z]{2,6}|Europe|Asia|Africa|Oceania)$", "-": r"^[A-Z0=~]?[-+]*$"}
_ANSWERS = r"^(TRUE|FALSE|YES|NO)$"


def _stem(file: Path) -> str:
    return file.resolve().name.partition(".")[0] if file.is_dir() else file.name.partition(".")[0]


class Sheet:
    """The rows of a file that hold one type or one relation."""

    def __init__(self, table: Table, lacking: Mapping[str, Path] = {}) -> None:
        self.table, self.source = table, table.source
        self.lacking = lacking  # for each column that is not in every file, one that lacks it
        self.columns = [
            Column(table, name) for name in table.cells if name not in self.source.where
        ]
        self.stem = _stem(self.source.file)
        if self.source.more:
            self.stem = names.whole_of(self.stem) or "rows"

    @cached_property
    def numbering(self) -> Column:
        """The rows' numbers, for a table with no id."""
        numbers = pa.chunked_array([np.arange(1, len(self.table.rows) + 1)])
        self.table.cells[ROW] = numbers.cast(pa.string())
        return Column(self.table, ROW)

    @cached_property
    def file_splits(self) -> np.ndarray | None:
        """Each row's split, if the table's files are all named for one, and some for training."""
        splits = np.array([SPLITS.get(part.constants[FILE_SPLIT], 0) for part in self.source.parts])
        named = self.table.parts is not None and splits.all() and TRAIN in splits
        return splits[self.table.parts] if named else None

    def parts(self, by: list[Column]) -> list["Sheet"]:
        """A sheet for each value of these columns."""
        rows = pa.table({column.name: column.cells for column in by})
        if gaps := len(rows) - len(rows.drop_null()):
            log.warning(
                "%s: %d rows without a %s are left out.", self.source.file, gaps, by[0].name
            )
        wheres = rows.group_by(rows.column_names, use_threads=False).aggregate([]).drop_null()
        sources = [replace(self.source, where=where) for where in wheres.to_pylist()]
        return [
            Sheet(chosen(replace(self.table, source=source)), self.lacking) for source in sources
        ]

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
        if column.name in self.lacking:
            return False
        if self.owns(column) and not self.source.more:  # each file may count from one
            return column.distinct >= size / 2
        first = column is self.columns[0]
        if column.kind == "date":
            return False
        if column.kind == "number":
            plausible = column.whole and (first or column.words & names.ID)
        else:
            plausible = (
                first
                or column.words & names.NAME
                or self.owns(column)
                or column.kind in ("unique", "address")
            )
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


def _gaps(sheet: Sheet) -> list[str] | dict[str, list[str]]:
    """The spellings of an empty cell: by column, if one of them is a value in some column."""
    gaps, meant = {}, set[str]()
    for column in sheet.columns:
        found = column.cells.filter(pc.is_in(column.cells, pa.array(_GAPS))).unique().to_pylist()
        texts = column.sample.cells[column.name] if found else column.cells[:0]
        rest = texts.filter(pc.invert(pc.is_in(texts, pa.array(_GAPS))))
        values = {
            gap
            for gap, company in _COMPANY.items()
            if gap in found
            and (sheet.owns(column) or share(rest, company) > 0.8 > share(rest, _ANSWERS))
            and (gap != "-" or sheet.owns(column) or share(rest, r"\+"))
        }
        gaps[column.name], meant = sorted({*found} - values), meant | values
    anywhere = sorted(set().union(*gaps.values()))
    return {name: own for name, own in gaps.items() if own} if meant & {*anywhere} else anywhere


def _titles(file: Path) -> tuple[Source, list[str]]:
    """How to read a file or folder, and every column there that has a name of its own."""
    source = Source(file)
    with reading(source):
        if source.delimited:
            source, header = _layout(source)
        else:
            header = [field.name for field in source.schema if readable(field.type)]
            header += [n for n in source.parts[0].constants if n not in (FILE_SPLIT, *header)]
    count = Counter(map(folded, header))
    # Data frames save their row numbers under such names.
    wanted = [name for name in header if not re.match(r"$|Unnamed: |__index", name)]
    return source, [name for name in wanted if count[folded(name)] == 1] or header


def _open(source: Source, wanted: list[str], lacking: Mapping[str, Path] = {}) -> Sheet:
    sheet = Sheet(read_table(source, wanted, optional=lacking), lacking)
    if gaps := _gaps(sheet):
        return Sheet(read_table(replace(source, missing=gaps), wanted, optional=lacking), lacking)
    return sheet


def _headings(sheet: Sheet) -> dict[str, Column]:
    return {folded(column.name): column for column in sheet.columns}


def _continues(a: Sheet, b: Sheet) -> bool:
    """Whether two files are parts of one table. One of them may lack the outcome's columns."""
    narrow, wide = sorted(map(_headings, (a, b)), key=len)
    alike = (a.source.columns, a.source.delimiter) == (b.source.columns, b.source.delimiter)
    if not alike or not narrow.keys() <= wide.keys() or 2 * len(narrow) < len(wide):
        return False
    named = folded(names.whole_of(a.stem)) == folded(names.whole_of(b.stem))
    if named and len({split_in_name(sheet.source.file) for sheet in (a, b)}) > 1:
        return True
    keys = [
        (key, other)
        for key in a.keys[:1]
        for other in b.keys
        if folded(other.name) == folded(key.name)
    ]
    if len(narrow) < len(wide) or any(key.within([other]) > 0.5 for key, other in keys):
        return False
    return named or any(key.subject and key.words & names.ID for key, _ in keys)


def _joined(parts: list[Sheet]) -> Sheet:
    titles = {key: c.name for part in reversed(parts) for key, c in _headings(part).items()}
    widest = max(map(_headings, parts), key=len)
    wanted = [titles[key] for key in dict.fromkeys([*widest, *titles])]
    lacking = {n: p.source.file for p in parts for n in wanted if folded(n) not in _headings(p)}
    source = replace(parts[0].source, missing=[], more=[part.source.file for part in parts[1:]])
    log.warning("%s are read as parts of one table.", ", ".join(map(str, source.listed)))
    return _open(source, wanted, lacking)


def open_sheets(files: Sequence[Path]) -> list[Sheet]:
    """A sheet for each table, which may be in several of the files."""
    tables: list[list[Sheet]] = []
    for sheet in (_open(*_titles(file)) for file in files):
        if parts := next((parts for parts in tables if _continues(parts[0], sheet)), None):
            parts.append(sheet)
        else:
            tables.append([sheet])
    return [_joined(parts) if parts[1:] else parts[0] for parts in tables]
