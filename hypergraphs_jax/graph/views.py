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
from hypergraphs_jax.graph.typed import Graph

_DENSE_BLOCK = 2**18  # entries: a block of cosines stays in the cache
_SPARSE_BLOCK = 2**22
_FEWEST_ROWS = 16
_MOST_PAIRS, _FEWEST_CANDIDATES = 2**31, 2048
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
    graph: Graph, target: str, features: Mapping[str, np.ndarray], k: int
) -> dict[str, sp.csr_array]:
    """For each type in ``features``, the k nodes nearest by cosine, weighted by Eq. 2.

    A node whose features are all zero is like no other. Where there are too many pairs to
    compare, the nearest are taken from a sample of the type's nodes.
    """
    view, targets = {}, dense(unit_rows(features[target]))
    candidates = max(_MOST_PAIRS // len(targets), _FEWEST_CANDIDATES)
    for node_type, values in features.items():
        nodes = graph.nodes[node_type]
        columns = nodes.order[values[nodes.order].any(axis=1)][:candidates]
        others, count = dense(unit_rows(values[columns])).T, min(k, len(columns))
        parts = []
        for rows in row_blocks(np.arange(len(targets)), len(columns), _DENSE_BLOCK, _FEWEST_ROWS):
            cosines = targets[rows] @ others
            # Rounding must not decide between equal scores: on a grid they tie, and the column,
            # which is in key order, breaks the tie.
            ranks = np.rint(cosines * -(2.0**16)).astype(np.int64) << 32 | np.arange(len(columns))
            best = np.partition(ranks, count - 1, axis=1)[:, :count] & 0xFFFFFFFF
            weights = np.exp(np.take_along_axis(cosines, best, 1))
            weights *= targets[rows].any(axis=1, keepdims=True)
            block = weights.ravel(), columns[best].ravel(), np.arange(len(rows) + 1) * count
            parts.append(sp.csr_array(block, shape=(len(rows), len(nodes))))
        view[node_type] = mean_rows(sp.vstack(parts, format="csr"))
    return view


def ppr_weights(restart: float) -> np.ndarray:
    """The weight of each power of the adjacency in personalised PageRank (Eq. 3)."""
    return restart * (1 - restart) ** np.arange(int(np.log(_TAIL) / np.log1p(-restart)) + 1)


def heat_weights(time: float) -> np.ndarray:
    """The weight of each power of the adjacency in the heat kernel."""
    powers = np.arange(int(time + 7 * np.sqrt(time)) + 12)
    return np.exp(powers * np.log(time) - time - gammaln(powers + 1))


def diffusion_view(
    graph: Graph, target: str, types: Sequence[str], weights: np.ndarray, k: int, tolerance: float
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
    parts: dict[str, list[sp.csr_array]] = {t: [] for t in types}
    for rows in row_blocks(np.arange(len(graph.nodes[target])), reach, _SPARSE_BLOCK, _FEWEST_ROWS):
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
        for t in types:
            parts[t].append(_top(scores[:, spans[t]], k, graph.nodes[t].keys))
    return {t: sp.vstack(blocks, format="csr") for t, blocks in parts.items()}
