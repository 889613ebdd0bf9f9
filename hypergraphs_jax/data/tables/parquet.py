"""Read columns of a Parquet file, and stop as soon as they outgrow the limits.

The sizes that the file states for each column go unused: asking PyArrow for damaged ones aborts
the process.
"""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from hypergraphs_jax.data.limits import check_count, check_unpacked

_BATCH_ROWS = 2**20
_BATCH_BYTES = 2**27


def _longest_text(path: Path, file: ParquetFile, names: list[str]) -> int:
    """The bytes of the longest text that is stored once for any number of rows."""
    starts = tuple(f"{name}." for name in names)
    leaves = [leaf.path for leaf in file.schema if leaf.physical_type == "BYTE_ARRAY"]
    if not (texts := [leaf for leaf in leaves if f"{leaf}.".startswith(starts)]):
        return 0
    longest = 0
    with ParquetFile(path, read_dictionary=texts) as coded:
        for group in range(coded.num_row_groups):
            # A group's first row brings its whole dictionary along.
            first = next(coded.iter_batches(1, [group], texts), None)
            for column in first.columns if first else ():
                if isinstance(items := getattr(column, "values", column), pa.DictionaryArray):
                    longest = max(longest, pc.max(pc.binary_length(items.dictionary)).as_py() or 0)
    return longest


def read_parquet(path: Path, names: list[str]) -> pa.Table:
    """These columns. Equal values take next to no room in the file, so they come in batches."""
    batches, packed, unpacked = [], path.stat().st_size, 0
    with ParquetFile(path) as file:
        check_count(path, file.metadata.num_rows, "rows")
        row_bytes = len(names) * max(_longest_text(path, file, names), 8)
        for batch in file.iter_batches(
            min(1 + _BATCH_BYTES // row_bytes, _BATCH_ROWS), None, names
        ):
            unpacked += max(batch.nbytes, len(batch) * len(names))
            check_unpacked(path, packed, unpacked, "save it as CSV, or give a part of it")
            batch.validate(full=True)  # damaged text is not UTF-8
            batches.append(batch)
        if sum(map(len, batches)) != file.metadata.num_rows:
            raise pa.ArrowInvalid(f"it does not hold the {file.metadata.num_rows:,} rows it states")
        return pa.Table.from_batches(batches) if batches else file.schema_arrow.empty_table()
