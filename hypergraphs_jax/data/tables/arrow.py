"""Turn any kind of data frame into an Arrow table that the table reader understands."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa

from hypergraphs_jax.errors import InputError

_SEVERAL = (list, tuple, set, frozenset, np.ndarray)


def _text(cell: Any) -> str | None:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    return None if str(cell) in ("None", "nan", "NaT", "<NA>") else str(cell)


def _as_text(cells: Sequence[Any]) -> pa.Array:
    """For cells of mixed types, or of a type that only Python can print."""
    if not any(isinstance(cell, _SEVERAL) for cell in cells):
        return pa.array(map(_text, cells), pa.string())
    lists = [cell if isinstance(cell, _SEVERAL) else [cell] for cell in cells]
    return pa.array([[*map(_text, items)] for items in lists], pa.list_(pa.string()))


def _column(values: Any) -> pa.ChunkedArray | pa.Array:
    with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
        is_arrow = isinstance(values, pa.Array | pa.ChunkedArray)
        column = values if is_arrow else pa.array(values, from_pandas=True)
        if pa.types.is_dictionary(column.type):
            kind = column.type.value_type
            kind = pa.string() if pa.types.is_string_view(kind) else kind
            column = column.cast(pa.dictionary(pa.int32(), kind)).cast(kind)
        items = getattr(column.type, "value_type", column.type)
        if not isinstance(items, pa.BaseExtensionType | pa.DictionaryType):
            return column
    return _as_text(values.to_pylist() if hasattr(values, "to_pylist") else list(values))


def arrow_table(frame: Any, name: str) -> pa.Table:
    """A pandas frame with its named index, a dict of columns, or an Arrow stream (Polars)."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        levels = [(title, i) for i, title in enumerate(frame.index.names) if title is not None]
        columns = [
            (t, frame.index.get_level_values(i)) for t, i in levels if t not in frame.columns
        ]
        columns += frame.items()
    elif isinstance(frame, Mapping):
        columns = list(frame.items())
    else:
        try:
            table = pa.RecordBatchReader.from_stream(frame).read_all()
        except (TypeError, pa.ArrowException) as error:
            raise InputError(
                f"{name} is a {type(frame).__name__}, not a data frame. Give a pandas, Polars or "
                "Arrow table, or a dict of columns."
            ) from error
        columns = list(zip(table.column_names, table.columns, strict=True))
    sizes = {len(v) if hasattr(v, "__len__") and not isinstance(v, str) else -1 for _, v in columns}
    if len(sizes) > 1 or -1 in sizes:
        raise InputError(f"The columns of {name} differ in length. Give each a value per row.")
    return pa.table([_column(values) for _, values in columns], [str(t) for t, _ in columns])
