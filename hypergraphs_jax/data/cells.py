"""What a table's text means: ids, lists, numbers and split names."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.dataset import TEST, TRAIN, UNUSED, VALIDATION
from hypergraphs_jax.data.tables import Table, flags

_NO_NUMBER = ["na", "n/a", "nan", "null", "none", "#n/a", "\\n"]
_SPLITS = {
    **dict.fromkeys(["train", "training"], TRAIN),
    **dict.fromkeys(["validation", "valid", "val", "dev"], VALIDATION),
    **dict.fromkeys(["test", "testing"], TEST),
}
_SPACES = " '\u00a0\u202f\u2019"  # all of these group thousands somewhere


def items(table: Table, column: str, separator: str = "") -> tuple[np.ndarray, pa.ChunkedArray]:
    """Every non-empty item of a column with its row. A separator splits cells into several."""
    cells = table.cells[column]
    rows = np.arange(len(cells))
    if separator:
        lists = pc.split_pattern(cells, separator)
        rows = np.repeat(rows, pc.list_value_length(lists).fill_null(0).to_numpy())
        cells = pc.utf8_trim_whitespace(pc.list_flatten(lists))
        cells = pc.if_else(pc.is_in(cells, pa.array(["", *table.source.missing])), None, cells)
    return (rows[flags(cells.is_valid())], cells.drop_null()) if cells.null_count else (rows, cells)


def _read_as(cells: pa.ChunkedArray, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The values under one decimal mark, and where the text is no number under it."""
    group = _SPACES + ("," if decimal == "." else ".")
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)"
    pattern = rf"^[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+)?$"
    fits = pc.match_substring_regex(cells, pattern)
    plain = pc.replace_substring_regex(pc.if_else(fits, cells, None), f"[{group}]", "")
    values = pc.replace_substring(plain, ",", ".").cast(pa.float64())
    return values.to_numpy(), flags(pc.invert(fits))


def numbers(table: Table, column: str) -> np.ndarray:
    """A column's numbers, NaN where empty. The whole column decides which mark is the decimal."""
    cells = pc.replace_substring(pc.utf8_lower(table.cells[column]), "\u2212", "-")
    cells = pc.if_else(pc.is_in(cells, pa.array(_NO_NUMBER)), None, cells)
    readings = [_read_as(cells, table.source.decimal or ".")]
    # 1.234 can be a thousand only where the file's own delimiter hints at decimal commas.
    if not table.source.decimal and (
        table.delimiter == ";" or pc.any(pc.match_substring(cells, ",")).as_py()
    ):
        readings.append(_read_as(cells, ","))
    readings.sort(key=lambda reading: reading[1].sum())
    values, unreadable = readings[0]
    if (wrong := unreadable | np.isinf(values)).any():
        index = int(wrong.argmax())
        raise table.error(
            index,
            column,
            f"{table.cells[column][index].as_py()!r} is not a finite number. Correct it, or list "
            "it under `missing` if it stands for an empty cell.",
        )
    for other, unreadable in readings[1:]:
        if not unreadable.any() and (differs := (other != values) & ~np.isnan(values)).any():
            index = int(differs.argmax())
            raise table.error(
                index,
                column,
                f"{cells[index].as_py()!r} may mean {values[index]:g} or {other[index]:g}. "
                'Set decimal = "." or decimal = "," beside `file`.',
            )
    return values


def splits(table: Table, column: str) -> np.ndarray:
    """The split that each row names. An empty cell is unused."""
    cells = pc.utf8_lower(table.cells[column])
    found = pc.index_in(cells, pa.array(list(_SPLITS)))
    if (unknown := flags(pc.and_(cells.is_valid(), found.is_null()))).any():
        index = int(unknown.argmax())
        name = table.cells[column][index].as_py()
        raise table.error(index, column, f"{name!r} is no split. Write train, validation or test.")
    return np.array([*_SPLITS.values(), UNUSED], np.int8)[found.fill_null(-1).to_numpy()]


def one_row_per_id(table: Table, id_column: str) -> Table:
    """Merge rows that repeat an id. They must agree, unless ``duplicates`` says which wins."""
    ids = table.cells[id_column]
    if ids.null_count:
        raise table.error(
            int(flags(ids.is_null()).argmax()), id_column, "the id is empty. Fill it in."
        )
    codes = ids.combine_chunks().dictionary_encode().indices.to_numpy()
    _, first = np.unique(codes, return_index=True)
    if len(first) == len(codes):
        return table
    if table.source.duplicates == "last":
        return table.take(len(codes) - 1 - np.unique(codes[::-1], return_index=True)[1])
    for name, column in table.cells.items() if not table.source.duplicates else ():
        text = column.fill_null("")
        if (differs := flags(pc.not_equal(text, text.take(first[codes])))).any():
            index = int(differs.argmax())
            raise table.error(
                index,
                name,
                f"the id {ids[index].as_py()!r} has another value in row "
                f'{table.rows[first[codes[index]]]}. Correct one, or set duplicates = "first".',
            )
    return table.take(first)
