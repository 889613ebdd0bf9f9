"""MV-HGNN's auxiliary views: each target's top k nodes of each type, by likeness or by diffusion.

Both work on blocks of target rows, so no N×N matrix ever exists.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import scipy.sparse as sp
from scipy.special import gammaln

from hypergraphs_jax.graph.matrices import (
    dense,
    mean_rows,
    reciprocal,
    row_blocks,
    scale_rows,
    unit_rows,
)
from hypergraphs_jax.graph.nearest import nearest
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.machine import ahead

_SPARSE_BLOCK = 2**21
_FEWEST_ROWS = 16
_TAIL = 1e-10  # a diffusion's series is cut where this much weight is left


def _top(scores: sp.csr_array, k: int, keys: np.ndarray) -> sp.csr_array:
    """Each row's k largest positive scores, scaled to sum to one. Ties go to the lowest key."""
    rows = np.repeat(np.arange(scores.shape[0]), np.diff(scores.indptr))
    order = np.lexsort((keys[scores.indices], -scores.data, rows))
    kept = order[np.arange(len(rows)) - scores.indptr[rows] < k]
    best = sp.csr_array((scores.data[kept], (rows[kept], scores.indices[kept])), shape=scores.shape)
    return mean_rows(best)


def borrowed_features(graph: Graph, target: str, features: np.ndarray) -> dict[str, np.ndarray]:
    """The target's features, and their means over one hop or else two for other types (Eq. 1)."""
    found = {target: features}
    for _ in range(2):
        known = dict(found)
        for node_type in graph.nodes.keys() - known.keys():
            steps = [s for s in graph.steps if s.source == node_type and s.target in known]
            if steps:
                sums = sum(graph.adjacency(s) @ known[s.target] for s in steps)
                counts = sum(graph.adjacency(s).sum(axis=1) for s in steps)
                found[node_type] = dense(
                    scale_rows(np.asarray(sums), reciprocal(np.asarray(counts)))
                )
    return found


def similarity_view(
    graph: Graph, target: str, features: Mapping[str, np.ndarray], k: int, candidates: int
) -> dict[str, sp.csr_array]:
    """For each type in ``features``, the k nodes nearest by cosine, weighted by Eq. 2.

    A node whose features are all zero is like no other. See `nearest` for very many nodes.
    """
    view, targets = {}, dense(unit_rows(features[target]))
    for node_type, values in features.items():
        nodes = graph.nodes[node_type]
        columns = nodes.order[values[nodes.order].any(axis=1)]  # by key, which breaks ties
        others = dense(unit_rows(values[columns]))
        best, cosines = nearest(targets, others, min(k, len(columns)), candidates)
        weights = np.exp(cosines) * targets.any(axis=1, keepdims=True)
        parts = weights.ravel(), columns[best].ravel(), np.arange(len(targets) + 1) * best.shape[1]
        view[node_type] = mean_rows(sp.csr_array(parts, shape=(len(targets), len(nodes))))
    return view


def ppr_weights(restart: float) -> np.ndarray:
    """The weight of each power of the adjacency in personalised PageRank (Eq. 3)."""
    return restart * (1 - restart) ** np.arange(int(np.log(_TAIL) / np.log1p(-restart)) + 1)


def heat_weights(time: float) -> np.ndarray:
    """The weight of each power of the adjacency in the heat kernel."""
    powers = np.arange(int(time + 7 * np.sqrt(time)) + 12)
    return np.exp(powers * np.log(time) - time - gammaln(powers + 1))


def diffusion_view(
    graph: Graph,
    target: str,
    types: Sequence[str],
    weights: np.ndarray,
    k: int,
    tolerance: float,
) -> dict[str, sp.csr_array]:
    """For each of ``types``, the top k of Σ weights[l]·(D^-½·A·D^-½)^l on all types merged.

    A walk's mass stops spreading at a node where it would give each edge less than ``tolerance``.
    That bounds the work per target whatever the graph's size. At zero the result is exact.
    """
    adjacency, spans = graph.merged()
    walk, edges = mean_rows(adjacency), np.diff(adjacency.indptr)
    # The symmetric form is the random walk's, times D^½ on the left and D^-½ on the right. The
    # factor on the left cancels when rows are normalised.
    degrees = adjacency.sum(axis=1)
    column_scale = np.where(degrees > 0, reciprocal(np.sqrt(degrees)), 1)
    remaining = np.cumsum(weights[::-1])[::-1]
    reach = min(graph.size, int(1 / max(tolerance, 1 / graph.size)))

    def of_block(rows: np.ndarray) -> list[sp.csr_array]:
        start = np.ones(len(rows), np.float32), rows + spans[target].start, np.arange(len(rows) + 1)
        mass = sp.csr_array(start, shape=(len(rows), graph.size))
        scores = mass * np.float32(weights[0])
        for weight, left in zip(weights[1:], remaining[1:], strict=True):
            mass.data[mass.data * left < tolerance * edges[mass.indices]] = 0
            mass.eliminate_zeros()
            if not mass.nnz:
                break
            mass = mass @ walk
            scores += mass * np.float32(weight)
        scores.data *= column_scale[scores.indices]
        return [_top(scores[:, spans[t]], k, graph.nodes[t].keys) for t in types]

    rows = np.arange(len(graph.nodes[target]))
    found = zip(*ahead(of_block, row_blocks(rows, reach, _SPARSE_BLOCK, _FEWEST_ROWS)), strict=True)
    return {t: sp.vstack(blocks, format="csr") for t, blocks in zip(types, found, strict=True)}
