"""What a table's text means: ids, lists, numbers and split names."""

import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.dataset import UNUSED
from hypergraphs_jax.data.described.ids import coded
from hypergraphs_jax.data.tables.reading import Table, flags
from hypergraphs_jax.data.tables.source import SPLITS
from hypergraphs_jax.data.tables.times import Reading, dates, looks_dated

_NO_NUMBER = ["na", "n/a", "nan", "nat", "null", "none", "#n/a", "\\n"]
_SPACES = " '\u00a0\u202f\u2019"  # all of these group thousands somewhere


def items(table: Table, column: str, separator: str = "") -> tuple[np.ndarray, pa.ChunkedArray]:
    """Every non-empty item of a column with its row. A separator splits cells into several."""
    cells = table.cells[column]
    rows = np.arange(len(cells))
    if separator:
        lists = pc.split_pattern(cells.cast(pa.string()), separator)
        rows = np.repeat(rows, pc.list_value_length(lists).fill_null(0).to_numpy())
        cells = pc.utf8_trim_whitespace(pc.list_flatten(lists))
        cells = pc.if_else(pc.is_in(cells, pa.array(["", *table.source.gaps(column)])), None, cells)
    return (rows[flags(cells.is_valid())], cells.drop_null()) if cells.null_count else (rows, cells)


def joining_mark(distinct: pa.Array) -> str:
    """The mark that joins items in these distinct cells, such as the comma of ``2,4``, if any does.

    Items come again on both sides of it and never twice in a cell, which decimals do not.
    """
    for mark in "|;,":
        if not pc.any(pc.match_substring(distinct, mark)).as_py():
            continue
        cells = [[item.strip() for item in text.split(mark)] for text in distinct.to_pylist()]
        firsts, later = {items[0] for items in cells}, {i for items in cells for i in items[1:]}
        once = all(len(set(items)) == len(items) for items in cells)
        if once and len(later) > 1 and len(later & firsts) >= 0.5 * len(later):
            return mark
    return ""


def _read_as(cells: pa.ChunkedArray, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The values under one decimal mark, and where the text is no number under it."""
    group = _SPACES + ("," if decimal == "." else ".")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)"
    pattern = rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?$"
    fits = pc.match_substring_regex(cells, pattern)
    plain = pc.replace_substring_regex(pc.if_else(fits, cells, None), f"[{group}]", "")
    values = pc.replace_substring(plain, ",", ".").cast(pa.float64())
    return values.to_numpy(), flags(pc.invert(fits))


def _filled(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """The cells, with null for the usual ways to write that there is no number."""
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(_NO_NUMBER)), None, cells)


def _plain(cells: pa.ChunkedArray) -> np.ndarray | None:
    """The fast way, for a column of finite numbers as programs write them."""
    with suppress(pa.ArrowInvalid):
        cells[:100].cast(pa.float64())  # failing is slow on many rows
        values = cells.cast(pa.float64()).to_numpy()
        return None if np.isinf(values).any() else values
    return None


def _not_finite(table: Table, column: str, wrong: np.ndarray) -> Exception:
    index = int(wrong.argmax())
    return table.error(
        index,
        column,
        f"{str(table.cells[column][index].as_py())!r} is not a finite number. Correct it, or list "
        "it under `missing` if it stands for an empty cell.",
    )


def _stored(table: Table, column: str) -> np.ndarray:
    """The values of a column that was left as stored."""
    cells = table.cells[column]
    if cells.type == pa.float32():  # its 0.1 means the 0.1 of a text, and not 0.10000000149
        cells = cells.cast(pa.string())
    values = cells.cast(pa.float64(), safe=False).to_numpy()
    if (wrong := np.isinf(values)).any():
        raise _not_finite(table, column, wrong)
    return values


def numbers(table: Table, column: str, usual: str = "") -> Reading:
    """A column's numbers. The whole column decides which mark is the decimal.

    Where both marks fit, the ``usual`` one holds. With no mark in any cell, the notation is empty.
    """
    cells = table.cells[column]
    if not pa.types.is_string(cells.type):
        return Reading(_stored(table, column), "")
    is_text = not table.source.stores_fractions(column)  # else no decimal mark is in doubt
    stated = table.source.decimal if is_text else "."
    # 1.234 can be a thousand only where something hints at decimal commas.
    hinted = stated == "," or (not stated and (usual == "," or table.delimiter == ";"))
    if not hinted and (values := _plain(cells)) is not None:
        marked = is_text and pc.any(pc.match_substring(cells, ".")).as_py()
        return Reading(values, "." if marked else "")
    cells = pc.replace_substring(pc.ascii_lower(_filled(cells)), "\u2212", "-")
    if sign := re.search("[$€£¥₹]", "".join(cells.drop_null()[:100].to_pylist())):
        # A second currency stays, and is refused: its amounts are not comparable.
        cells = pc.utf8_trim_whitespace(pc.replace_substring(cells, sign[0], ""))
    points, commas = (pc.any(pc.match_substring(cells, mark)).as_py() for mark in ".,")
    readings = {
        mark: _read_as(cells, mark) for mark in stated or (".," if hinted or commas else ".")
    }
    best, *others = sorted(readings, key=lambda mark: (readings[mark][1].sum(), mark != usual))
    values, unreadable = readings[best]
    if unreadable.any() and others and not readings[others[0]][1][unreadable.argmax()]:
        index = int(unreadable.argmax())
        problem = f"has the decimal mark {others[0]!r}, and other rows have {best!r}"
        raise table.error(index, column, f"{cells[index].as_py()!r} {problem}. Write them alike.")
    if (wrong := unreadable | np.isinf(values)).any():
        raise _not_finite(table, column, wrong)
    for other, unreadable in (readings[mark] for mark in others if best != usual):
        if not unreadable.any() and (differs := (other != values) & ~np.isnan(values)).any():
            index = int(differs.argmax())
            raise table.error(
                index,
                column,
                f"{cells[index].as_py()!r} may mean {values[index]:g} or {other[index]:g}. "
                'Set decimal = "." or decimal = "," beside `file`.',
            )
    return Reading(values, best if points or commas else "")


def numbers_or_dates(table: Table, column: str, usual: str = "", date_order: str = "") -> Reading:
    """A column's numbers or instants, whichever it holds."""
    cells = table.cells[column]
    if pa.types.is_string(cells.type) and looks_dated(_filled(cells.drop_null()[:1000])):
        return dates(table, column, _filled(cells), date_order, usual)
    return numbers(table, column, usual)


def splits(table: Table, column: str) -> np.ndarray:
    """The split that each row names. An empty cell is unused."""
    cells = pc.utf8_lower(table.cells[column])
    found = pc.index_in(cells, pa.array(list(SPLITS)))
    if (unknown := flags(pc.and_(cells.is_valid(), found.is_null()))).any():
        index = int(unknown.argmax())
        name = table.cells[column][index].as_py()
        raise table.error(index, column, f"{name!r} is no split. Write train, validation or test.")
    return np.array([*SPLITS.values(), UNUSED], np.int8)[found.fill_null(-1).to_numpy()]


def one_row_per_id(table: Table, id_column: str) -> Table:
    """Merge rows that repeat an id. They must agree, unless ``duplicates`` says which wins."""
    ids = table.cells[id_column]
    if ids.null_count:
        raise table.error(
            int(flags(ids.is_null()).argmax()), id_column, "the id is empty. Fill it in."
        )
    distinct, codes = coded(ids)
    if len(distinct) == len(codes):
        return table
    _, first = np.unique(codes, return_index=True)
    if table.source.duplicates == "last":
        return table.take(len(codes) - 1 - np.unique(codes[::-1], return_index=True)[1])
    for name, column in table.cells.items() if not table.source.duplicates else ():
        text = column.cast(pa.string()).fill_null("")
        if (differs := flags(pc.not_equal(text, text.take(first[codes])))).any():
            index = int(differs.argmax())
            earlier = first[codes[index]]
            file = "" if table.parts is None else f" of {table.file_of(earlier).name}"
            raise table.error(
                index,
                name,
                f"the id {ids[index].as_py()!r} has another value in row {table.rows[earlier]}"
                f'{file}. Correct one, or set duplicates = "first".',
            )
    return table.take(first)
