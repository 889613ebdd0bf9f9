"""Find the columns and relations that give the label away, by measuring them against it."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.dataset import TEST
from hypergraphs_jax.data.leaks import explained
from hypergraphs_jax.data.proposal.columns import Column
from hypergraphs_jax.data.proposal.goal import task_kind
from hypergraphs_jax.data.proposal.joins import Keyed
from hypergraphs_jax.data.proposal.schema import Edges, Schema
from hypergraphs_jax.data.tables import cells
from hypergraphs_jax.data.tables.reading import flags
from hypergraphs_jax.data.tables.source import folded
from hypergraphs_jax.data.tables.spelling import plain

_SAME = "it gives the label away"
_FILLED = f"{_SAME}: whether it is filled in depends on the outcome"
_SERIAL = f"{_SAME}: it counts off rows that were sorted by the label"
_FEWEST_ROWS = 20
_MOST_OUTCOMES = 20  # of several labels per node


def _codes(texts: pa.ChunkedArray) -> np.ndarray:
    """A number from zero for each different cell. The empty cell is one of them."""
    return texts.combine_chunks().dictionary_encode("encode").indices.to_numpy()


def _follows_outcome(filled: np.ndarray, classes: np.ndarray) -> bool:
    """Whether some classes next to never have what others have often, or always."""
    sizes, hits = np.bincount(classes), np.bincount(classes, filled)
    rates = hits / np.maximum(sizes, 1)
    reached = rates > 0.05 * rates[sizes >= 5].max(initial=0)
    rate = hits[reached].sum() / max(sizes[reached].sum(), 1)
    never = ~reached & (sizes * rate >= 5)
    if sizes[never].sum() * rate < 10 or hits[~reached].sum() > 0.1 * hits.sum():
        return False
    narrow = reached.sum() == 1 or sizes[never].sum() >= len(classes) / 2
    return bool(rate >= (0.2 if narrow else 0.95))


def _marks_a_class(marked: np.ndarray, classes: np.ndarray) -> bool:
    """Whether the marked rows are all but exactly those of one class, or those of all others."""
    sizes, hits = np.bincount(classes), np.bincount(classes, marked)
    wrong = sizes + marked.sum() - 2 * hits
    smaller = np.minimum(sizes, len(classes) - sizes)
    return bool(
        np.any((np.minimum(wrong, len(classes) - wrong) <= 0.05 * smaller) & (smaller >= 10))
    )


def _renames(own: np.ndarray, classes: np.ndarray) -> bool:
    """Whether the codes are the classes under other names, in all but a few rows."""
    count = len(np.unique(classes))
    if not len(np.unique(own)) == count <= len(classes) / 2:
        return False
    pairs, sizes = np.unique(np.c_[own, classes], axis=0, return_counts=True)
    top = np.argsort(-sizes)[:count]
    matched = all(len(np.unique(side)) == count for side in pairs[top].T)
    return matched and sizes[top].sum() >= len(classes) - 0.05 * (len(classes) - sizes.max())


class Giveaways:
    """Measures against the labels of some rows. It reads none that the data marks for testing."""

    def __init__(self, label: Column, table: Keyed, schema: Schema) -> None:
        self._label, self._key, self._schema = label, table.key, schema
        self._home, self._ordered = schema.home[table.key], task_kind(label) == "regress"
        tested = np.zeros(len(label.cells), bool)
        for column in table.sheet.columns:
            if column.kind == "split" and column is not label and not column.problem(cells.splits):
                tested |= cells.splits(column.table, column.name) == TEST
        if table.sheet.file_splits is not None:
            tested |= table.sheet.file_splits == TEST
        self._rows = label.sampled[~tested[label.sampled]]
        self._ids = plain(table.key.cells.take(self._rows))
        labels = label.table.take(self._rows)
        self._classes = self._values = _codes(plain(labels.cells[label.name]))
        self._outcomes = [self._classes]
        if self._ordered:
            self._values = np.nan_to_num(cells.numbers(label.table, label.name).values[self._rows])
            usual = self._classes == np.bincount(self._classes, minlength=1).argmax()
            self._outcomes = [usual.astype(int)] if usual.sum() >= 0.1 * len(usual) else []
        elif label.separator:
            rows, items = cells.items(labels, label.name, label.separator)
            codes, everyone = _codes(items), np.arange(len(self._rows))
            common = np.argsort(-np.bincount(codes))[:_MOST_OUTCOMES]
            self._outcomes = [np.isin(everyone, rows[codes == c]).astype(int) for c in common]
        self.of_column = cache(self._of_column)

    def _places(self, column: Column) -> pa.ChunkedArray | np.ndarray | None:
        """The labelled nodes' rows in a column's table, if that table is about those nodes."""
        if column.table is self._label.table:
            return self._rows
        for table in self._schema.nodes + self._schema.sides:
            if table.key.table is column.table and self._schema.home[table.key] is self._home:
                return pc.index_in(self._ids, plain(table.key.cells).combine_chunks())
        return None

    def _by_presence(self, filled: np.ndarray) -> str:
        return _FILLED * any(_follows_outcome(filled, classes) for classes in self._outcomes)

    def _of_column(self, column: Column) -> str:
        """Why a column must not be an input, or nothing."""
        if folded(column.name) == folded(self._label.name):
            return _SAME
        if column in (self._key, self._home.key) or not len(self._rows):
            return ""
        if (places := self._places(column)) is None:
            return ""
        measured = column.kind == "number" and not column.whole and places is self._rows
        if (
            measured
            and not column.cells.null_count
            and len(column.sampled) - len(column.values) < 9
        ):
            return ""  # no gap, no usual value and no count: most columns of a wide table
        texts = column.cells.take(places)
        filled, codes = flags(texts.is_valid()), _codes(texts)
        unusual = codes != np.bincount(codes).argmax()
        if reason := self._by_presence(filled):
            return reason
        if filled.sum() >= len(filled) / 2 and _renames(codes[filled], self._classes[filled]):
            return _SAME
        if any(_marks_a_class(unusual, classes) for classes in self._outcomes):
            return _SAME
        if (
            filled.sum() < _FEWEST_ROWS
            or not column.serial
            or column.problem(cells.numbers_or_dates)
        ):
            return ""
        numbers = pa.array(cells.numbers_or_dates(column.table, column.name).values).take(places)
        inputs = numbers.to_numpy(zero_copy_only=False)[filled, None]
        known = np.random.default_rng(0).permutation(len(inputs)) % 2 == 0
        share = explained(inputs, self._values[filled], known, ordered=self._ordered)[0]
        return _SERIAL * bool(share >= 0.5)

    def of_edges(self, edges: Edges) -> str:
        """Why a relation must not be an input, or nothing."""
        ends = [edges.source, *edges.targets]
        if self._places(edges.source) is not None:  # the columns of a node table
            return self.of_column(edges.targets[0]) or _SAME * (self._label in edges.targets)
        if any(folded(column.name) == folded(self._label.name) for column in ends):
            return _SAME
        own = [column for column in ends if self._schema.home.get(column) is self._home]
        named = [flags(pc.is_in(self._ids, column.items.unique())) for column in own]
        return self._by_presence(np.any(named, axis=0)) if own and len(self._rows) else ""
