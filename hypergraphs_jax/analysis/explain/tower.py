"""One node through one tower of some members, with pieces of its evidence removed."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from hypergraphs_jax.analysis.explain.prediction import COLUMN
from hypergraphs_jax.graph.table import Lost, Table
from hypergraphs_jax.models.contract import Model, Piece, Removal, Source, Weighed, removed_nodes
from hypergraphs_jax.training.inference import Inference
from hypergraphs_jax.training.network import Network

_FEWEST_ROWS = 16
_PATH_VIEWS = "metapath", "original"  # whose sources are named as the metapaths of the table are


@partial(jax.jit, static_argnums=(0, 1))
def _read(network: Network, tower: int, params: Any, batch: Any) -> Any:
    def method(bound: Network) -> Any:
        embedding, _, attention = bound.towers[tower](batch)
        return bound.decode(embedding) if len(bound.towers) == 1 else embedding, attention

    return network.apply({"params": params}, method=method)


def _mean(members: Sequence[Weighed]) -> Weighed:
    """Members attend differently and see different labels. They share the paths."""

    def shares() -> np.ndarray:
        each = [member.shares() for member in members]
        return np.mean([np.pad(s, (0, max(map(len, each)) - len(s))) for s in each], axis=0)

    known = [member.attention for member in members if member.attention is not None]
    return Weighed(float(np.mean(known)) if known else None, shares, members[0].walk)


class Tower:
    """The model's sources come first, then the inputs of the ``table``, if one is given.

    All batches have one shape, whatever the node and the removals: one compiled program.
    """

    def __init__(
        self,
        model: Model,
        members: Sequence[Inference],
        tower: int,
        row: int,
        table: Table | None = None,
    ) -> None:
        self._members, self._tower, self._row, self._table = members, tower, row, table
        self._evidence = [model.evidence(member.inputs[tower], row) for member in members]
        self.sources = self._evidence[0].sources
        self._rows = max(len(self.sources) + 1, _FEWEST_ROWS)
        self._columns = dict(enumerate(table.inputs if table else (), len(self.sources)))
        self._results: dict[Removal, np.ndarray] = {}
        wholes = [frozenset([Piece(source)]) for source in range(len(self.sources))]
        seen = zip(self._evidence, self._run([frozenset(), *wholes]), strict=True)
        weighed = [each.weigh(batch, jax.device_get(found)) for each, (batch, found) in seen]
        self.weighed = [_mean(each) for each in zip(*weighed, strict=True)]
        self.sources = self.sources + [Source(name, COLUMN) for name in self._columns.values()]
        self.weighed += [Weighed() for _ in self._columns]

    def _of_table(self, removal: Removal) -> tuple[list[str], Lost]:
        lost = removed_nodes(removal)
        paths = {s: self.sources[s].name for s in lost if self.sources[s].view in _PATH_VIEWS}
        titles = [self._columns[source] for source in lost if source in self._columns]
        return titles, {name: lost[source] for source, name in paths.items()}

    def table_without(self, removals: Sequence[Removal]) -> Table:
        """The node's row of the table for each removal, which may name sources after these."""
        assert self._table
        own = [frozenset(p for p in each if p.source < len(self.sources)) for each in removals]
        return self._table.without(self._row, [*map(self._of_table, own)])

    def _run(self, removals: list[Removal]) -> list[tuple[Any, Any]]:
        """Store the results of one batch's worth. Returns each member's batch and attention."""
        padded = removals + [frozenset()] * (self._rows - len(removals))
        paths = [frozenset(p for p in each if p.source not in self._columns) for each in padded]
        batches = [evidence.batch(paths) for evidence in self._evidence]
        if read := self._members[0].inputs[self._tower].table:
            rows = self.table_without(padded).along(set(read.paths)).batch(np.arange(len(padded)))
            batches = [batch.replace(table=rows) for batch in batches]
        found = [
            _read(member.network, self._tower, member.params, batch)
            for member, batch in zip(self._members, batches, strict=True)
        ]
        self._results.update(zip(padded, np.stack([f[0] for f in found], axis=1), strict=True))
        return [(batch, f[1]) for batch, f in zip(batches, found, strict=True)]

    def without(self, removals: Sequence[Removal], first: int = 0) -> np.ndarray:
        """``[removals, members, d]``: embeddings or, for an only tower, the head's outputs.

        The removals count this tower's sources from ``first``, and may hold others.
        """
        own = range(first, first + len(self.sources))
        removals = [
            frozenset(Piece(source - first, node) for source, node in each if source in own)
            for each in removals
        ]
        new = [each for each in dict.fromkeys(removals) if each not in self._results]
        for start in range(0, len(new), self._rows):
            self._run(new[start : start + self._rows])
        return np.array([self._results[each] for each in removals])
