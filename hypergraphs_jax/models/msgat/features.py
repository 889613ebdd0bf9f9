"""The input row of every node, in columns that one projection covers.

The columns are the dense feature spaces, the sparse ones, then the marks: a node's type, its id
where its type has no features, and its training label.
"""

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.keys import find
from hypergraphs_jax.graph.matrices import Matrix, dense, one_hot, unit_rows
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State, Visible
from hypergraphs_jax.models.msgat.settings import MSGATSettings

# Every id with a column adds a row of weights that each step must update.
_MOST_IDS_PER_TYPE = 50_000
# A dense space has a row for each node of every type, so a rare type is cheaper kept sparse.
_DENSE_SHARE = 0.1


def _id_vocabulary(graph: Graph, node_type: str, least) -> np.ndarray:
    """Sorted keys of the best-connected nodes. A node with one edge connects nothing."""
    keys, degrees = graph.nodes[node_type].keys, graph.degrees(node_type)
    best = np.lexsort((keys, -degrees))[:_MOST_IDS_PER_TYPE]
    return np.sort(keys[best[degrees[best] > least]])


def fit_columns(visible: Visible, types: list[str], settings: MSGATSettings) -> State:
    """Decide which types share a feature space, and which ids and labels get a column."""
    nodes = visible.graph.nodes
    features = {t: matrix for t in types if (matrix := nodes[t].features) is not None}
    shared = not settings.per_type_projection and len({m.shape[1] for m in features.values()}) == 1
    total = sum(len(nodes[t]) for t in types)
    spaces = [
        {
            "types": group,
            "width": features[group[0]].shape[1],
            "dense": all(isinstance(features[t], np.ndarray) for t in group)
            and sum(len(nodes[t]) for t in group) >= _DENSE_SHARE * total,
        }
        for group in ([list(features)] if shared else [[t] for t in features])
    ]
    return {
        "types": types,
        "spaces": sorted(spaces, key=lambda space: not space["dense"]),
        "ids": {t: _id_vocabulary(visible.graph, t, 1 if t not in features else 15 if settings.hub else 1e9) for t in types},
        "labels": [t for t in types if t in visible.labels and settings.label_inputs],
    }


class NodeTable:
    """Input rows under one numbering: a blank row, every type's nodes, then the targets again.

    The second copy of the targets stands for a node within its own instances. It lacks the
    node's label, and its id where labels are visible, since either would give the answer away.
    """

    def __init__(self, visible: Visible, target: str, columns: State, settings: MSGATSettings):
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

        self._dense: list[tuple[int, list[tuple[int, np.ndarray]]]] = []
        sparse = []
        for space in columns["spaces"]:
            blocks = {t: nodes[t].features for t in space["types"]}
            if settings.scale_features:
                blocks = {t: unit_rows(block) for t, block in blocks.items()}
            if space["dense"]:
                placed = [(self.starts[t], dense(block)) for t, block in blocks.items()]
                placed += [(self.own_start, dense(blocks[target]))] if target in blocks else []
                self._dense.append((space["width"], placed))
            else:
                sparse.append(column(blocks))
        if settings.per_type_projection:
            sparse += [column({t: np.ones((len(nodes[t]), 1))}) for t in columns["types"]]
        for t, vocabulary in columns["ids"].items():
            ids = one_hot(find(nodes[t].keys, vocabulary), len(vocabulary))
            if settings.hub:
                from hypergraphs_jax.graph.matrices import scale_rows
                ids = scale_rows(ids, np.minimum(np.sqrt(visible.graph.degrees(t)), 16) * settings.hub)
            sparse.append(column({t: ids}, hide_own=t in visible.labels))
        sparse += [column({t: visible.labels[t] * settings.label}, hide_own=True) for t in columns["labels"]]
        # One spare column keeps the matrix from being empty when there is nothing else.
        self._sparse = sp.hstack([*sparse, sp.csr_array((self.size, 1), dtype="f")], format="csr")

    def take(self, numbers: np.ndarray) -> tuple[tuple[np.ndarray, ...], sp.csr_array]:
        """The dense spaces and the sparse columns of the nodes with these sorted numbers."""
        spaces = []
        for width, placed in self._dense:
            space = np.zeros((len(numbers), width), np.float32)
            for start, block in placed:
                low, high = np.searchsorted(numbers, [start, start + len(block)])
                space[low:high] = block[numbers[low:high] - start]
            spaces.append(space)
        return tuple(spaces), self._sparse[numbers]
