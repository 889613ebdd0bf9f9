"""A row of numbers for each node of one type, as trees and a network's table branch read it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import compress
from typing import NamedTuple, TypeAlias

import numpy as np

from hypergraphs_jax.graph.metapaths import Metapath

# By a metapath's name, the rows of the nodes that it no longer reaches, or None for all of them.
Lost: TypeAlias = Mapping[str, Sequence[int] | None]


class TableBatch(NamedTuple):
    """The table's rows for one batch. Zeros stand for a gap, and so for padding too."""

    numbers: np.ndarray  # [B, K, 2] the standardised value, and one plus its rank from 0 to 1
    shares: np.ndarray  # [B, S] of categories


class Table(NamedTuple):
    """Own columns and aggregates along metapaths: K numbers, then S shares of categories."""

    titles: list[str]  # [K + S] the input that each is made from, in the user's words
    paths: list[Metapath]  # [K + S]
    values: np.ndarray  # [N, K + S] float32, NaN in a gap
    ranks: np.ndarray  # [N, K] float16, from 0 to 1
    usual: np.ndarray  # [K + S] the median number, or the mean share
    remade: Callable[[int, int, Sequence[int] | None], tuple[float, float]]  # see `without`

    @property
    def inputs(self) -> list[str]:
        """The distinct titles."""
        return list(dict.fromkeys(self.titles))

    def batch(self, rows: np.ndarray) -> TableBatch:
        """These rows, for a network."""
        values, count = self.values[rows], self.ranks.shape[1]
        numbers = np.stack([values[:, :count], 1 + self.ranks[rows].astype(np.float32)], axis=-1)
        return TableBatch(np.nan_to_num(numbers), np.nan_to_num(values[:, count:]))

    def along(self, paths: Collection[Metapath]) -> "Table":
        """Only the columns that are made along these metapaths."""
        kept = np.array([path in paths for path in self.paths], bool)
        if kept.all():
            return self
        return Table(
            list(compress(self.titles, kept)),
            list(compress(self.paths, kept)),
            self.values[:, kept],
            self.ranks[:, kept[: self.ranks.shape[1]]],
            self.usual[kept],
            lambda column, *rest: self.remade(int(np.flatnonzero(kept)[column]), *rest),
        )

    def without(self, row: int, removals: Sequence[tuple[Collection[str], Lost]]) -> "Table":
        """A copy of one row for each removal: the titles to make as usual, and what is lost.

        ``remade(column, row, lost)`` gives a value and its rank without the nodes that are lost.
        """
        count = self.ranks.shape[1]
        values = np.tile(self.values[row], (len(removals), 1))
        ranks = np.tile(np.pad(self.ranks[row], (0, len(self.paths) - count)), (len(removals), 1))
        for column, (title, path) in enumerate(zip(self.titles, self.paths, strict=True)):
            name = path.name
            for at, (titles, lost) in enumerate(removals):
                if title in titles or (name in lost and not path.steps):
                    values[at, column], ranks[at, column] = self.usual[column], 0.5
                elif name in lost:
                    values[at, column], ranks[at, column] = self.remade(column, row, lost[name])
        return self._replace(values=values, ranks=ranks[:, :count])
