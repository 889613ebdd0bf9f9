"""From a graph to MSGAT's padded instance arrays."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self, TypeAlias

import flax.struct
import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.instances import InstanceSampler
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.graph.table import TableBatch
from hypergraphs_jax.models.contract import State, Visible, metapaths_for, table_for
from hypergraphs_jax.models.msgat.features import DenseRows, NodeTable, fit_columns
from hypergraphs_jax.models.msgat.settings import MSGATSettings
from hypergraphs_jax.sparse import SparseRows

BLOCK = 8  # instances per block: one vector register of float32
LANE = 64  # blocks per lane, unless one node's instances need more

# One metapath's instances: how many each row has, [B], and their nodes, [instances, positions].
Sample: TypeAlias = tuple[np.ndarray, np.ndarray]


@flax.struct.dataclass
class InstanceBatch:
    """The instances of B rows, and the n nodes that they visit.

    One row's instances of one metapath are a *group*, cut into *blocks* of W. Whole groups of one
    metapath fill a *lane* of R blocks, and a metapath takes as many of the L lanes as it needs.
    So padding stays small however unevenly instances are spread. Node 0 is blank: it fills unused
    slots, and the positions beyond a short metapath's end.
    """

    dense: tuple[DenseRows, ...]
    sparse: SparseRows  # [n, F] all input columns, empty in the dense spaces
    sparse_transposed: SparseRows
    nodes: tuple[np.ndarray, ...]  # [L, R, W] per position: the node there
    visits: SparseRows  # [n, L·R·W] the instances that visit each node; per position for CONCAT
    metapath: np.ndarray  # [L]
    segment: np.ndarray  # [L, R] the block's group, counted within its lane
    row: np.ndarray  # [L, R] the block's row
    present: np.ndarray  # [B, M] whether the row has an instance of the metapath
    lengths: tuple[int, ...] = flax.struct.field(pytree_node=False)  # nodes in each metapath
    columns: int = flax.struct.field(pytree_node=False)  # all input columns
    spaces: tuple[int, ...] = flax.struct.field(pytree_node=False)  # width of each feature space
    # [L, R, W] where edges have weights: the logarithm of the product of the instance's
    log_weights: np.ndarray | None = None
    table: TableBatch | None = None


def _fit(visible: Visible, node_type: str, settings: MSGATSettings, seed: int) -> State:
    paths = metapaths_for(visible.graph, node_type, settings)
    types = sorted({t for path in paths for t in path.types})
    relations = visible.graph.relations.items() if settings.edge_weights else ()
    weighted = [name for name, r in relations if r.adjacency.nnz and np.ptp(r.adjacency.data)]
    columns = fit_columns(visible, types, settings)
    return {"metapaths": paths, "columns": columns, "weighted": weighted, "seed": seed}


def _lay_out(taken: np.ndarray, lane: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pack one metapath's groups into lanes: each instance's slot, each block's segment and row."""
    blocks = -(-taken // BLOCK)
    before = np.cumsum(blocks) - blocks
    # A group starts within a lane's first `stride` blocks, so that it also ends in that lane.
    stride = lane - max(blocks.max(initial=0), 1) + 1
    first = before // stride * lane + before % stride
    slots = np.repeat(first * BLOCK - (np.cumsum(taken) - taken), taken) + np.arange(taken.sum())
    lanes = slots.max(initial=-1) // (lane * BLOCK) + 1
    segment, row = np.zeros((2, lanes * lane), np.int32)
    segment[slots // BLOCK] = np.repeat(first % lane, taken)
    row[slots // BLOCK] = np.repeat(np.arange(len(taken)), taken)
    return slots, segment.reshape(-1, lane), row.reshape(-1, lane)


def _renumbered(numbers: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, and always with the blank node, but without sorting."""
    seen, places = np.zeros(size, bool), np.empty(size, np.int32)
    seen[0] = seen[numbers] = True
    distinct = np.flatnonzero(seen)
    places[distinct] = np.arange(len(distinct))
    return distinct, places[numbers]


class MSGATInputs:
    """Samples instances for any rows of the target type. With no ``state``, one is fitted."""

    def __init__(
        self,
        visible: Visible,
        node_type: str,
        settings: MSGATSettings,
        *,
        seed: int = 0,
        state: State | None = None,
    ) -> None:
        self.state = state or _fit(visible, node_type, settings, seed)
        self.metapaths = [Metapath.restore(path) for path in self.state["metapaths"]]
        self._graph, self._node_type, self._settings = visible.graph, node_type, settings
        self.table = table_for(visible, settings, self.metapaths)
        self._samplers = [InstanceSampler(visible.graph, path) for path in self.metapaths]
        self._table = NodeTable(visible, node_type, self.state["columns"], settings)

    def with_labels(self, labels: Mapping[str, sp.csr_array]) -> Self:
        """The same inputs with other labels visible."""
        other, visible = copy.copy(self), Visible(self._graph, labels)
        other._table = NodeTable(visible, self._node_type, self.state["columns"], self._settings)
        return other

    def _numbered(self, path: Metapath, instances: np.ndarray) -> np.ndarray:
        """Instances in the node table's numbering."""
        numbers = instances + [self._table.starts[t] for t in path.types]
        return np.where(numbers == numbers[:, :1], instances + self._table.own_start, numbers)

    def _log_weights(self, path: Metapath, instances: np.ndarray) -> np.ndarray:
        total = np.zeros(len(instances), np.float32)
        for at, step in enumerate(path.steps if len(instances) else ()):
            if step.relation in self.state["weighted"]:
                total += np.log(self._graph.adjacency(step)[instances[:, at], instances[:, at + 1]])
        return total

    def _cap(self, draw: int) -> int:
        return self._settings.cap if draw else self._settings.predict_cap

    def _lane(self, draw: int) -> int:
        return max(LANE, 2 * -(-self._cap(draw) // BLOCK))

    def largest(self, copies: int) -> tuple[int, int, int]:
        """The most lanes, nodes and sparse entries that copies of any one row take to predict."""
        most = [int(min(each.counts.max(initial=0), self._cap(0))) for each in self._samplers]
        lanes = sum(len(_lay_out(np.full(copies, taken), self._lane(0))[1]) for taken in most)
        visits = sum(n * len(path.steps) for n, path in zip(most, self.metapaths, strict=True))
        nodes = min(visits + 2, self._table.size)  # with the blank node and the row itself
        return lanes, nodes, int(np.sort(self._table.lengths)[-nodes:].sum())

    def sample(self, rows: np.ndarray, draw: int = 0) -> list[Sample]:
        """Each metapath's instances. Each ``draw`` samples anew where they exceed the cap."""
        cap, seed = self._cap(draw), self.state["seed"]
        return [sampler.sample(np.asarray(rows), cap, seed, draw) for sampler in self._samplers]

    def batch(self, rows: np.ndarray, draw: int = 0) -> InstanceBatch:
        """The batch for these rows."""
        rng = np.random.default_rng([self.state["seed"], draw, *rows[:1]]) if draw else None
        batch = self.packed(self.sample(rows, draw), rng)
        return replace(batch, table=self.table and self.table.batch(rows))

    def packed(
        self, samples: Sequence[Sample], rng: np.random.Generator | None = None
    ) -> InstanceBatch:
        """The batch of these instances. One for training takes ``rng``, to thin the features."""
        lengths = tuple(len(path.types) for path in self.metapaths)
        lane, positions = self._lane(rng is not None), max(lengths)
        parts = []
        for index, (taken, instances) in enumerate(samples):
            slots, segment, row = _lay_out(taken, lane)
            numbers = np.zeros((segment.size * BLOCK, positions), np.int64)
            numbers[slots, : lengths[index]] = self._numbered(self.metapaths[index], instances)
            weights = np.zeros(len(numbers), np.float32)
            weights[slots] = self._log_weights(self.metapaths[index], instances)
            own = np.full(len(row), index, np.int32)
            parts.append((numbers, weights, own, segment, row, [taken > 0]))
        numbers, weights, metapath, segment, row, present = map(
            np.concatenate, zip(*parts, strict=True)
        )

        visited, nodes = _renumbered(numbers, self._table.size)
        dense, sparse = self._table.take(visited)
        if rng is not None:
            sparse = self._table.thinned(sparse, rng)

        slot, position = np.nonzero(nodes)
        copies = positions if self._settings.variant == "concat" else 1
        visitor = nodes[slot, position] * copies + position % copies
        shape = sparse.shape[0] * copies, len(nodes)
        visits = SparseRows.of(sp.coo_array((np.ones(len(slot)), (visitor, slot)), shape=shape))
        return InstanceBatch(
            dense=dense,
            sparse=SparseRows.of(sparse),
            sparse_transposed=SparseRows.of(sparse.T),
            nodes=tuple(np.ascontiguousarray(nodes.T).reshape(positions, -1, lane, BLOCK)),
            visits=visits._replace(lengths=visits.lengths.reshape(-1, copies)),
            metapath=metapath,
            segment=segment,
            row=row,
            present=present.T,
            lengths=lengths,
            columns=sparse.shape[1],
            spaces=tuple(space["width"] for space in self.state["columns"]["spaces"]),
            log_weights=weights.reshape(-1, lane, BLOCK) if self.state["weighted"] else None,
        )
