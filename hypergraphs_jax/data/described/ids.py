"""Number the ids of one node type."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.limits import MOST_ROWS
from hypergraphs_jax.data.tables.reading import Table
from hypergraphs_jax.data.tables.spelling import respelled
from hypergraphs_jax.errors import InputError

log = logging.getLogger(__name__)


def _small_numbers(ids: pa.ChunkedArray) -> np.ndarray | None:
    """The ids as numbers, if each is written as its number prints and none is far above N."""
    if pa.types.is_integer(ids.type):
        low, high = pc.min_max(ids).as_py().values()
        fits = low >= 0 and high < min(4 * len(ids), MOST_ROWS)
        return ids.cast(pa.int32()).to_numpy() if fits else None
    if not pa.types.is_string(ids.type):
        return None
    parts = []
    for chunk in filter(len, ids.chunks):
        if not pc.all(pc.ascii_is_decimal(chunk)).as_py():
            return None
        lengths = pc.binary_length(chunk)
        padded = pc.max(lengths.filter(pc.starts_with(chunk, "0"))).as_py() not in (None, 1)
        if padded or pc.max(lengths).as_py() > 9:
            return None
        parts.append(chunk.cast(pa.int32()).to_numpy())
    numbers = np.concatenate(parts)
    return numbers if numbers.max() < 4 * len(numbers) else None


def coded(ids: pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """The distinct ids as text, in the order of their first rows, and each row's place there."""
    if not len(ids):
        return pa.array([], pa.string()), np.zeros(0, np.int32)
    if (numbers := _small_numbers(ids)) is None:
        chunks = ids.dictionary_encode().chunks
        places = np.concatenate([chunk.indices.to_numpy() for chunk in chunks])
        return chunks[-1].dictionary.cast(pa.string()), places
    # A table with a slot for each number is several times as fast as hashing.
    slots = np.full(numbers.max() + 1, len(numbers), np.int32)
    np.minimum.at(slots, numbers, np.arange(len(numbers), dtype=np.int32))
    distinct = numbers[np.sort(slots[slots < len(numbers)])]
    slots[distinct] = np.arange(len(distinct))
    return pa.array(distinct).cast(pa.string()), slots[numbers]


class Ids:
    """One type's ids: those of its own table, then any that other tables name.

    Unless ``lenient``, a column must share an id with the type's own table.
    """

    def __init__(self, node_type: str, listed: pa.ChunkedArray | None, lenient: bool) -> None:
        self._type, self._lenient = node_type, lenient
        self._listed = 0 if listed is None else len(listed)
        self.known = pa.array([], pa.string()) if listed is None else listed.combine_chunks()

    def __len__(self) -> int:
        return len(self.known)

    def rows(self, ids: pa.Array, places: np.ndarray, table: Table, column: str) -> np.ndarray:
        """The row of each id of a `coded` column. New ids are added."""
        before, written, ids = len(self), ids, respelled(ids, self.known)
        if not before and ids is written:
            self.known = ids
            return places
        self.known, rows = coded(pa.chunked_array([self.known, ids]))
        rows = rows[before:]
        if len(rows) and 0 < self._listed <= rows.min() and not self._lenient:
            raise InputError(
                f"{table.source.file}, column {column!r}: none of its ids (such as "
                f"{ids[0].as_py()!r}) is among the {self._type} nodes (such as "
                f"{self.known[0].as_py()!r}). Check that both columns hold the same kind of id."
            )
        if self._listed and len(self) > before:
            log.warning(
                "%s names %d %s ids that their table lacks (such as %r). They get no features.",
                *(table.source.file.name, len(self) - before, self._type),
                self.known[before].as_py(),
            )
        return rows.take(places)
