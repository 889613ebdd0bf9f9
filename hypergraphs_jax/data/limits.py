"""How large the data may be, and how far a file may grow as it is read. See docs/formats.md."""

import numpy as np

from hypergraphs_jax import machine
from hypergraphs_jax.errors import InputError

MOST_ROWS = 2**31 - 1  # nodes of a type, edges of a relation, rows of a table: positions are int32
MOST_KINDS = 1000  # node types or relations of a benchmark: each pair of relations is compared
MOST_WHOLE = 10**15  # a node's or a label's number: these pass through float64
LIGHTEST, HEAVIEST = 1e-30, 1e30  # weights: their sums and reciprocals are float32
PIECE = 2**18  # bytes to unpack at a time

_ALWAYS = 2**28  # bytes that a file of any size may unpack to
_MOST_GROWTH = 900  # real features reach 280 to 1, and a run of one byte 1,030 to 1
_MEMORY_SHARE = 0.5  # of what is free, since parsing makes a copy


def check_count(place: object, count: int, what: str, most: int = MOST_ROWS) -> None:
    """Refuse more than ``most`` of something."""
    if count > most:
        raise InputError(
            f"{place} has {count:,} {what}, and the limit is {most:,}. Give a part of the data."
        )


def all_whole(numbers: np.ndarray) -> bool:
    """Whether these floats are whole numbers, and small enough to be exact."""
    return bool((np.abs(numbers) <= MOST_WHOLE).all() and (np.rint(numbers) == numbers).all())


def most_unpacked(packed: int) -> int:
    """The bytes that a file of this size may unpack to."""
    return int(max(_ALWAYS, min(_MOST_GROWTH * packed, _MEMORY_SHARE * machine.free_memory())))


def check_unpacked(file: object, packed: int, unpacked: int, remedy: str) -> None:
    """Refuse a file that unpacks to more than `most_unpacked`."""
    if unpacked > _ALWAYS and unpacked > (most := most_unpacked(packed)):
        cause = "its size" if most >= _MOST_GROWTH * packed else "the free memory"
        raise InputError(
            f"{file} unpacks to more than {most:,} bytes, the limit for {cause}. "
            f"If it is not damaged, {remedy}."
        )
