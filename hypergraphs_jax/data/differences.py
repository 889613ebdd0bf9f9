"""Say how new data differs from a run's training data: what is unseen, and what is lacking."""

import logging
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.dataset import Dataset
from hypergraphs_jax.data.encoders import by_column, filled_share
from hypergraphs_jax.graph.typed import Graph, Relation, edge_matrix

log = logging.getLogger(__name__)

_MOST = 0.5  # with less than this share of what training had, most of it is lacking


def _unseen_edges(new: Relation, old: Relation, rows: dict[str, np.ndarray]) -> int:
    """``rows`` has each new node's row in the old graph, or -1."""
    sources, targets = new.adjacency.nonzero()
    sources, targets = rows[new.source][sources], rows[new.target][targets]
    known = (sources >= 0) & (targets >= 0)
    placed = edge_matrix(sources[known], targets[known], old.adjacency.shape)
    return int(len(known) - placed.multiply(old.adjacency).count_nonzero())


def note_unseen(new: Graph, old: Graph, categories: dict[str, int]) -> dict[str, dict[str, int]]:
    """Count the ``nodes`` and ``edges`` that training did not have, and note all three counts."""
    rows = {name: new.nodes[name].rows_in(nodes) for name, nodes in old.nodes.items()}
    unseen = {
        "nodes": {name: int(np.sum(found < 0)) for name, found in rows.items()},
        "edges": {n: _unseen_edges(new.relations[n], r, rows) for n, r in old.relations.items()},
        "categories": categories,
    }
    found = [
        f"{what} ({', '.join(f'{name} {n:,}' for name, n in counts.items() if n)})"
        for what, counts in unseen.items()
        if any(counts.values())
    ]
    log.warning("Not seen in training: %s.", "; ".join(found) or "nothing")
    return unseen


def _edges_per_node(graph: Graph, relation: str, node_type: str) -> float:
    return graph.relations[relation].adjacency.nnz / max(len(graph.nodes[node_type]), 1)


def note_lacking(new: Graph, old: Dataset) -> None:
    """Name each relation of which the new nodes have far less than the old had.

    A few new rows bring few edges, so edges are counted per node: at the predicted type if the
    relation ends there, and otherwise at the end that has kept more.
    """
    for name, relation in old.graph.relations.items():
        ends = {relation.source, relation.target}
        rates = [
            (end, _edges_per_node(new, name, end), _edges_per_node(old.graph, name, end))
            for end in sorted(ends & set(old.task_types[:1]) or ends)
        ]
        if relation.adjacency.nnz and not new.relations[name].adjacency.nnz:
            log.warning(
                "The new data has no edge of the relation %r, which had %d in training. "
                "Predictions that relied on it will be poor.",
                *(name, relation.adjacency.nnz),
            )
        elif all(now < _MOST * before for _, now, before in rates):
            log.warning(
                "The new data lacks most of the relation %r: each %s has %.2g of its edges, "
                "against %.2g in training.",
                *(name, *rates[0]),
            )


def note_empty(old: Dataset, node_type: str, columns: Sequence[pa.ChunkedArray]) -> None:
    """Name each of a type's new columns, one for each old encoder, that is far emptier now."""
    encoders = old.encoders[node_type]
    blocks = by_column(encoders, old.graph.nodes[node_type].features)
    for encoder, block, column in zip(encoders, blocks, columns, strict=True):
        empty = pc.mean(column.is_null(nan_is_null=True)).as_py() or 0
        if 1 - empty < _MOST * (before := filled_share(encoder, block)):
            log.warning(
                "The column %r of %r is filled in %.0f%% of the new rows, against %.0f%% in "
                "training.",
                *(encoder["column"], node_type, 100 * (1 - empty), 100 * before),
            )
