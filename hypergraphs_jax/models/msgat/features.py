"""The input row of every node, in columns that one projection covers.

The columns are the dense feature spaces, the sparse ones, then the marks: a node's type, its id
if it is a hub or has no features, and its training label.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.keys import find
from hypergraphs_jax.graph.matrices import Matrix, dense, one_hot, unit_rows
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State, Visible
from hypergraphs_jax.models.msgat.settings import MSGATSettings

# Every id with a column adds a row of weights that each step must update.
MOST_IDS_PER_TYPE = 50_000
_HUB_DEGREE = 64


class DenseRows(NamedTuple):
    """One feature space, for those of a batch's nodes that are in it."""

    nodes: np.ndarray  # [m]
    values: np.ndarray  # [m, F]


def _id_columns(graph: Graph, node_type: str, settings: MSGATSettings) -> State:
    """The sorted keys of the nodes whose id is an input, and the value that each one gets.

    With ``hub_ids`` the value grows with the degree: a node that many instances visit is strong
    evidence, and must not be drowned by the features of the many that few visit.
    """
    nodes, degrees = graph.nodes[node_type], graph.degrees(node_type)
    # A node with one edge connects nothing.
    least = 2 if nodes.features is None else _HUB_DEGREE if settings.hub_ids else np.inf
    rows = graph.best_connected(node_type, least=least, most=MOST_IDS_PER_TYPE)
    values = (
        0.4 * np.sqrt(np.minimum(degrees[rows], 256)) if settings.hub_ids else np.ones(len(rows))
    )
    return {"keys": nodes.keys[rows], "values": values.astype(np.float32)}


def fit_columns(visible: Visible, types: list[str], settings: MSGATSettings) -> State:
    """Decide which types share a feature space, and which ids and labels get a column."""
    nodes = visible.graph.nodes
    features = {t: matrix for t in types if (matrix := nodes[t].features) is not None}
    shared = not settings.per_type_projection and len({m.shape[1] for m in features.values()}) == 1
    spaces = [
        {
            "types": group,
            "width": features[group[0]].shape[1],
            "dense": all(isinstance(features[t], np.ndarray) for t in group),
        }
        for group in ([list(features)] if shared else [[t] for t in features])
    ]
    return {
        "types": types,
        "spaces": sorted(spaces, key=lambda space: not space["dense"]),
        "ids": {t: _id_columns(visible.graph, t, settings) for t in types},
        "labels": [t for t in types if t in visible.labels and settings.label_inputs],
    }


class NodeTable:
    """Input rows under one numbering: a blank row, every type's nodes, then the targets again.

    The second copy of the targets stands for a node within its own instances. It lacks the
    node's label, and its id where labels are visible, since either would give the answer away.
    """

    def __init__(
        self, visible: Visible, target: str, columns: State, settings: MSGATSettings
    ) -> None:
        nodes = visible.graph.nodes
        parts = [(t, False) for t in columns["types"]] + [(target, True)]
        sizes = [len(nodes[t]) for t, _ in parts]
        *starts, self.own_start, self.size = np.cumsum([1, *sizes]).tolist()
        self.starts = dict(zip(columns["types"], starts, strict=True))

        def column(blocks: dict[str, Matrix], *, hide_own: bool = False) -> sp.csr_array:
            width = next(iter(blocks.values())).shape[1]
            rows = [sp.csr_array((1, width), dtype=np.float32)]
            for (t, own), size in zip(parts, sizes, strict=True):
                shown = t in blocks and not (own and hide_own)
                rows.append(sp.csr_array(blocks[t] if shown else (size, width), dtype=np.float32))
            return sp.vstack(rows, format="csr")

        self._dense: list[list[tuple[int, np.ndarray]]] = []
        sparse = []
        for space in columns["spaces"]:
            blocks = {t: nodes[t].features for t in space["types"]}
            if settings.scale_features:
                blocks = {t: unit_rows(block) for t, block in blocks.items()}
            if space["dense"]:
                arrays = {t: np.ascontiguousarray(dense(m), np.float32) for t, m in blocks.items()}
                placed = [(self.starts[t], array) for t, array in arrays.items()]
                placed += [(self.own_start, arrays[target])] if target in arrays else []
                self._dense.append(placed)
                sparse.append(sp.csr_array((self.size, space["width"]), dtype=np.float32))
            else:
                sparse.append(column(blocks))
        self._features, self._cap = sum(block.shape[1] for block in sparse), settings.feature_cap
        if settings.per_type_projection:
            sparse += [column({t: np.ones((len(nodes[t]), 1))}) for t in columns["types"]]
        for t, ids in columns["ids"].items():
            marks = one_hot(find(nodes[t].keys, ids["keys"]), len(ids["keys"]))
            marks.data *= ids["values"][marks.indices]
            sparse.append(column({t: marks}, hide_own=t in visible.labels))
        sparse += [column({t: visible.labels[t]}, hide_own=True) for t in columns["labels"]]
        # One spare column keeps the matrix from being empty when there is nothing else.
        self._sparse = sp.hstack([*sparse, sp.csr_array((self.size, 1), dtype="f")], format="csr")

    @property
    def lengths(self) -> np.ndarray:
        """Each row's number of sparse entries."""
        return np.diff(self._sparse.indptr)

    def thinned(self, sparse: sp.csr_array, rng: np.random.Generator) -> sp.csr_array:
        """About ``feature_cap`` of each row's features, scaled to keep the mean, and all marks.

        This is dropout that also saves the work, so long rows cost a step no more than short ones.
        """
        if not self._cap:
            return sparse
        lengths = np.diff(sparse.indptr)
        chance = np.repeat(np.minimum(self._cap / np.maximum(lengths, 1), 1).astype("f"), lengths)
        chance[sparse.indices >= self._features] = 1
        kept = np.flatnonzero(rng.random(len(chance), np.float32) < chance)
        parts = sparse.data[kept] / chance[kept], sparse.indices[kept]
        return sp.csr_array((*parts, np.searchsorted(kept, sparse.indptr)), shape=sparse.shape)

    def take(self, numbers: np.ndarray) -> tuple[tuple[DenseRows, ...], sp.csr_array]:
        """The dense spaces and the sparse columns of the nodes with these sorted numbers."""
        spaces = []
        for placed in self._dense:
            bounds = np.searchsorted(numbers, [(at, at + len(block)) for at, block in placed])
            nodes = [np.arange(*each, dtype=np.int32) for each in bounds]
            values = np.empty((sum(map(len, nodes)), placed[0][1].shape[1]), np.float32)
            parts = np.split(values, np.cumsum([len(each) for each in nodes])[:-1])
            for (start, block), own, part in zip(placed, nodes, parts, strict=True):
                block.take(numbers[own] - start, 0, part, "clip")  # any other mode copies twice
            spaces.append(DenseRows(np.concatenate(nodes), values))
        return tuple(spaces), self._sparse[numbers]
