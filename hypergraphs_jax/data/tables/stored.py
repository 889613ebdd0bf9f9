"""Columns of Parquet files and data frames as the text that a CSV file would hold."""

import re
import uuid
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

_CONTROL = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
_BYTES = (
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_fixed_size_binary,
    pa.types.is_binary_view,
)


def _spelled(value: bytes) -> str:
    with suppress(UnicodeDecodeError):
        if not re.search(_CONTROL, value.decode()):
            return value.decode()
    return str(uuid.UUID(bytes=value)) if len(value) == 16 else value.hex()


def _from_bytes(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Bytes that are text stay text. Sixteen others are a UUID, and any others hexadecimal."""
    column = column.cast(pa.binary())
    with suppress(pa.ArrowInvalid):
        text = column.cast(pa.string())
        if not pc.any(pc.match_substring_regex(text, _CONTROL)).as_py():
            return text
    distinct = column.unique().drop_null()
    spelled = pa.array(map(_spelled, distinct.to_pylist()), pa.string())
    return pc.take(spelled, pc.index_in(column, distinct))


def as_cells(column: pa.ChunkedArray, *, keep_numbers: bool = False) -> pa.ChunkedArray:
    """A stored column as text, with whole numbers spelled whole. Numbers may stay numbers."""
    if isinstance(column.type, pa.BaseExtensionType):  # such as UUID
        column = column.cast(column.type.storage_type)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if any(fits(column.type) for fits in _BYTES):
        return _from_bytes(column)
    if pa.types.is_decimal(column.type):
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.decimal256(76, 0))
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
