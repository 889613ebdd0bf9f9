"""What a column holds. A sample gives the guess, and the whole column any promise."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.proposal import names
from hypergraphs_jax.data.tables import cells
from hypergraphs_jax.data.tables.reading import JOINER, Table, flags
from hypergraphs_jax.data.tables.spelling import plain
from hypergraphs_jax.data.tables.times import looks_dated
from hypergraphs_jax.errors import InputError

_SAMPLE = 20_000  # rows
_MOST_CATEGORIES = 100
_MOST_LISTS = 1000  # different cells among which a rare separator is sought
NUMBER = r"^[-+−]?[$€£¥₹]?[\d.,'’\pZ]*\d([eE][-+]?\d+)?\pZ*[$€£¥₹]?$"


def share(texts: pa.ChunkedArray, pattern: str) -> float:
    """The fraction of the texts that match."""
    return pc.mean(pc.match_substring_regex(texts, pattern)).as_py() or 0


@dataclass(eq=False)
class Column:
    """One column of a table. Each fact is worked out when it is first asked for."""

    table: Table
    name: str

    def __post_init__(self) -> None:
        self.cells = self.table.cells[self.name]
        self.words = frozenset(names.words(self.name))
        self.subject = names.subject(self.name)
        self.place = f"{self.name} of {self.table.source.file.name}"

    @cached_property
    def sampled(self) -> np.ndarray:
        """Some of the rows in which the column is not empty."""
        filled = np.flatnonzero(flags(self.cells.is_valid()))
        some = np.random.default_rng(0).choice(filled, min(len(filled), _SAMPLE), replace=False)
        return np.sort(some)

    @cached_property
    def sample(self) -> Table:
        """This column in the sampled rows."""
        return replace(self.table, cells={self.name: self.cells}).take(self.sampled)

    @cached_property
    def distinct(self) -> int:
        """How many different cells there are."""
        return pc.count_distinct(self.cells).as_py()

    @cached_property
    def separator(self) -> str:
        """What separates the items in a cell, if there are several."""
        if self.table.source.stores_fractions(self.name):
            return ""
        texts = self.sample.cells[self.name]
        if self.name in self.table.lists or share(texts, rf"[^ ]\{JOINER}| \{JOINER} ") > 0.05:
            return JOINER
        for mark in ";,":  # these also punctuate: a list has short items that recur
            if share(texts, mark) > 0.2 and share(texts, NUMBER) < 0.8:
                rows, items = cells.items(self.sample, self.name, mark)
                recur = len(items.unique()) < 0.8 * len(items)
                if recur and share(items, r"(\S+ ){3}") < 0.1 and np.ptp(np.bincount(rows)):
                    return mark
        if share(texts, "[|;,]") and self.table.delimiter != ";" and self.distinct <= _MOST_LISTS:
            return cells.joining_mark(self.cells.unique().drop_null())
        return ""

    @cached_property
    def items(self) -> pa.ChunkedArray:
        """Every item in the column."""
        return plain(cells.items(self.table, self.name, self.separator)[1])

    @cached_property
    def values(self) -> pa.Array:
        """The different items in the sample."""
        return plain(cells.items(self.sample, self.name, self.separator)[1].unique()).unique()

    @cached_property
    def whole(self) -> bool:
        """Whether the items are whole numbers, which may match others by chance."""
        return share(self.values, r"^-?\d+$") == 1

    @cached_property
    def numbers(self) -> np.ndarray:
        """All different items of a `whole` column, in ascending order."""
        items = self.items.unique()
        items = items.filter(pc.match_substring_regex(items, r"^-?\d+$"))
        return np.sort(items.cast(pa.float64()).to_numpy())

    @cached_property
    def few(self) -> bool:
        """Whether the items are few enough to be categories."""
        return len(self.values) <= min(_MOST_CATEGORIES, 0.8 * len(self.sampled))

    @cached_property
    def graded(self) -> bool:
        """Whether these are few numbers with some text among them, such as ``5+``."""
        mixed = self.kind == "number" and self.few and share(self.cells.unique(), NUMBER) < 1
        return mixed and bool(self.problem(cells.numbers))

    @cached_property
    def timed(self) -> bool:
        """Whether these are dates, numbers named as times, or seconds since 1970."""
        if self.kind != "number":
            return self.kind == "date"
        stamps = self.whole and all(len(text) in (9, 10, 13) for text in self.values.to_pylist())
        return bool(self.words & names.TIME) or (stamps and not self.words & names.ID)

    @cached_property
    def serial(self) -> bool:
        """Whether this counts the rows off: no value twice, and few gaps or the file's order."""
        if not (self.whole or self.kind == "date") or self.distinct < 0.98 * len(self.items):
            return False
        if self.whole and np.ptp(self.numbers) < 10 * len(self.numbers):
            return True
        if self.problem(cells.numbers_or_dates, self.sample):
            return False
        steps = np.sign(np.diff(cells.numbers_or_dates(self.sample, self.name).values))
        return bool(abs(steps.sum()) >= 0.96 * len(steps))

    @cached_property
    def kind(self) -> str:
        """One of split, constant, date, list, number, address, few, text, many and unique."""
        texts = self.sample.cells[self.name]
        if self.table.source.stores_fractions(self.name) and len(self.values) > 1:
            return "number"
        if len(self.values) and not self.problem(cells.splits, self.sample):
            return "split"
        if len(self.values) < 2:
            return "constant"
        if share(texts, r"[-/.,: ]") > 0.8 and looks_dated(texts):
            return "date"
        if self.separator:
            return "list"
        if share(texts, NUMBER) >= 0.8:
            return "number"
        if share(texts, r"^(\w+://|www\.)") >= 0.8:
            return "address"
        if self.few:
            return "few"
        if share(texts, r"(\S+\s+){3}") > 0.5:
            return "text"
        return "many" if self.distinct < 0.9 * len(self.items) else "unique"

    def problem(self, read: Callable[[Table, str], object], table: Table | None = None) -> str:
        """Why ``read`` refuses the column, if it does."""
        try:
            read(table or self.table, self.name)
        except InputError as error:
            return re.sub(r"^.*?, (row \d+), column .*?: ", r"\1: ", str(error))
        return ""

    def determines(self, other: "Column") -> bool:
        """Whether nearly every value comes with only one of the other column's."""
        pairs = pa.table([self.cells, other.cells], ["a", "b"]).drop_null()
        return len(pairs.group_by(["a", "b"]).aggregate([])) <= 1.02 * self.distinct

    def by_chance(self, key: "Column") -> bool:
        """Whether these whole numbers match the key's no better than their neighbours do."""
        if not self.whole or not key.whole or len(self.values) < 5:
            return self.whole
        found, shifted = (np.isin(self.numbers + n, key.numbers).mean() for n in (0, 1))
        return bool(found <= 0.9 or shifted > 0.5)

    def spans(self, key: "Column") -> bool:
        """Whether these whole numbers lie all over the key's ids, as references to them do."""
        if not (self.whole and key.whole) or len(self.values) < 10 or self.within([key]) <= 0.9:
            return False
        places = np.r_[0, np.searchsorted(key.numbers, self.numbers), len(key.numbers)]
        return bool(np.diff(places).max() <= max(0.1, 3 / len(self.numbers)) * len(key.numbers))

    def within(self, others: list["Column"]) -> float:
        """The fraction of the sampled values that the other columns hold."""
        found = [other.items.filter(pc.is_in(other.items, self.values)) for other in others]
        chunks = [chunk for part in found for chunk in part.chunks]
        return len(pa.chunked_array(chunks, pa.string()).unique()) / max(len(self.values), 1)
