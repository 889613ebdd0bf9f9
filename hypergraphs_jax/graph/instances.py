"""Counting and sampling a metapath's instances without listing them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.keys import mix, uniform
from hypergraphs_jax.graph.matrices import mean_rows
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.graph.typed import Graph

# A draw's position within its branch is used for the next hop until the branch is this much
# smaller than the gap between draws. By then it has few digits left, and is drawn anew.
_REDRAW_BELOW = 1e-3


def _completions(graph: Graph, path: Metapath) -> list[np.ndarray]:
    """For each position, the number of ways to finish from each node, in float64."""
    counts = [np.ones(len(graph.nodes[path.end]))]
    for step in reversed(path.steps):
        counts.append(graph.adjacency(step).astype(bool) @ counts[-1])
    return counts[::-1]


def count_instances(graph: Graph, path: Metapath) -> np.ndarray:
    """How many instances start at each node, ``[N]``. An instance may visit a node twice."""
    return _completions(graph, path)[0]


class _Hop(NamedTuple):
    """Each node's neighbours in key order, as intervals as wide as their share of instances."""

    offsets: np.ndarray
    neighbours: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, adjacency: sp.csr_array, completions: np.ndarray, order: np.ndarray) -> "_Hop":
        order = order[completions[order] > 0]
        matrix = adjacency[:, order].sorted_indices().astype(np.float64)
        matrix.data = completions[order][matrix.indices]
        # Each row sums to one, so a hub takes no digits from the small rows after it.
        bounds = np.r_[0, np.cumsum(mean_rows(matrix).data)]
        return cls(matrix.indptr, order[matrix.indices], bounds)

    def descend(self, nodes: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, ...]:
        """The neighbour whose interval holds ``at``, the position within it, and its width."""
        first, stop = self.offsets[nodes], self.offsets[nodes + 1]
        point = self.bounds[first] + at
        # A search misses the cache at each turn. Where intervals are equal, as they are on a last
        # hop, none is needed.
        edge = np.clip(first + (at * (stop - first)).astype(np.int64), first, stop - 1)
        off = np.flatnonzero((point < self.bounds[edge]) | (point >= self.bounds[edge + 1]))
        found = np.searchsorted(self.bounds, point[off], "right") - 1
        edge[off] = np.clip(found, first[off], stop[off] - 1)
        width = np.maximum(self.bounds[edge + 1] - self.bounds[edge], np.finfo(float).eps)
        return self.neighbours[edge], (point - self.bounds[edge]) / width, width


class InstanceSampler:
    """Draws instances of one metapath, each with equal chance, in time linear in the sample."""

    def __init__(self, graph: Graph, path: Metapath) -> None:
        self.counts, *onward = _completions(graph, path)
        self._keys = mix(graph.nodes[path.start].keys, path.name)
        self._hops = [
            _Hop.of(graph.adjacency(step), completions, graph.nodes[step.target].order)
            for step, completions in zip(path.steps, onward, strict=True)
        ]

    def sample(self, rows: np.ndarray, cap: int, *salts: int) -> tuple[np.ndarray, np.ndarray]:
        """All instances of each row where they fit ``cap``, else ``cap`` distinct ones.

        Returns the number taken per row, ``[B]``, and their nodes row after row,
        ``[instances, positions]``. The draws are evenly spaced among the row's instances, from an
        offset that depends only on the node's id and the ``salts``.
        """
        taken = np.minimum(self.counts[rows], cap).astype(np.int64)
        owner = np.repeat(np.arange(len(rows)), taken)
        slot = np.arange(len(owner)) - np.repeat(np.cumsum(taken) - taken, taken)
        keys = mix(self._keys[rows], *salts)
        offset = np.where(self.counts[rows] > cap, uniform(keys, "offset"), 0.5)
        at, share = (slot + offset[owner]) / taken[owner], np.ones(len(owner))
        nodes = [rows[owner]]
        for position, hop in enumerate(self._hops):
            spent = np.flatnonzero(share < _REDRAW_BELOW / cap)
            at[spent] = uniform(keys[owner[spent]], position, slot[spent])
            reached, at, width = hop.descend(nodes[-1], at)
            share *= width
            nodes.append(reached)
        return taken, np.stack(nodes, axis=1)
