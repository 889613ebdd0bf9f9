"""Gromov's δ by the four-point condition: how far a graph's distances are from a tree's."""

from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph

from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.graph.typed import Graph

# Each sampled node costs one search, so a graph of many edges gets fewer of them.
_MOST_SAMPLED, _FEWEST_SAMPLED, _EDGE_VISITS = 64, 16, 2e8


class Hyperbolicity(NamedTuple):
    """δ of the largest component, over all quadruples of some uniformly sampled nodes.

    Four nodes pair off in three ways. Their δ is half the gap between the two largest sums of
    distances. Where ``sampled == nodes`` every figure is exact.
    """

    mean: float
    standard_error: float  # of the mean
    largest: float  # a lower bound on Gromov's δ
    diameter: int  # a lower bound
    nodes: int  # in the component
    sampled: int


@lru_cache(1)
def _quadruples(count: int) -> np.ndarray:
    return np.fromiter(combinations(range(count), 4), (np.intp, 4)).T.copy()


def _depths(edges: sp.csr_array, start: int) -> np.ndarray:
    """Each node's distance from ``start``, or 0 if it is out of reach."""
    parent = csgraph.breadth_first_order(edges, start)[1]
    depth, parent = (parent >= 0).astype(np.int32), np.where(parent >= 0, parent, start)
    while (onward := depth.take(parent)).any():  # each round doubles the reach of `parent`
        depth, parent = depth + onward, parent.take(parent)
    return depth


def _estimate(edges: sp.csr_array, ends: int, hops: int, seed: int) -> Hyperbolicity | None:
    """Among the first ``ends`` nodes of a directed graph in which ``hops`` edges count as one."""
    edges = sp.csr_array(edges, dtype=np.float64)  # or SciPy would convert it for each search
    component = csgraph.connected_components(edges, connection="strong")[1][:ends]
    members = np.flatnonzero(component == np.bincount(component, minlength=1).argmax())
    if len(members) < 4:
        return None
    count = min(
        int(np.clip(_EDGE_VISITS / edges.nnz, _FEWEST_SAMPLED, _MOST_SAMPLED)), len(members)
    )
    chosen = np.random.default_rng(seed).choice(len(members), count, replace=False)
    rows, farthest = [], (0, 0)
    for start in members[chosen]:
        distances = _depths(edges, start)[members] // hops
        rows.append(distances[chosen])
        farthest = max(farthest, (distances.max(), members[distances.argmax()]))
    between, (a, b, c, d) = np.array(rows), _quadruples(count)
    x, y, z = (between[a, i] + between[j, k] for i, j, k in ((b, c, d), (c, b, d), (d, b, c)))
    top, bottom = np.maximum(np.maximum(x, y), z), np.minimum(np.minimum(x, y), z)
    delta = (2 * top + bottom - x - y - z) / 2
    # Quadruples share nodes, so the error is that of a U-statistic, from each node's own mean.
    own = sum(np.bincount(at, delta, count) for at in (a, b, c, d)) / (4 * len(delta) / count)
    error = 4 * np.std(own, ddof=1) * np.sqrt(1 / count - 1 / len(members))
    diameter = int(_depths(edges, farthest[1])[members].max()) // hops
    return Hyperbolicity(
        float(delta.mean()), float(error), float(delta.max()), diameter, len(members), count
    )


def hyperbolicity(adjacency: sp.sparray | np.ndarray, *, seed: int = 0) -> Hyperbolicity | None:
    """Of a graph whose weights and directions are ignored. None if no four nodes are connected."""
    if adjacency.ndim != 2 or adjacency.shape[0] != adjacency.shape[1]:
        raise InputError(f"An adjacency cannot have the shape {adjacency.shape}. Make it square.")
    edges = sp.csr_array(adjacency) != 0
    return _estimate(edges + edges.T, edges.shape[0], 1, seed)


def metapath_hyperbolicity(graph: Graph, path: Metapath, *, seed: int = 0) -> Hyperbolicity | None:
    """`hyperbolicity` of the graph that joins the two ends of each instance.

    That graph can be nearly complete, so it is never formed. Searches pass through a copy of the
    nodes for each inner position, along the metapath and against it.
    """
    if not path.steps:
        return None
    end, forward = int(path.end != path.start), [graph.adjacency(step) for step in path.steps]
    routes = [(0, end, forward)]
    if any(
        a[:2] != (b.relation, not b.reverse)
        for a, b in zip(path.steps, path.steps[::-1], strict=True)
    ):
        routes.append((end, 0, [matrix.T for matrix in reversed(forward)]))
    inner = len(forward) - 1
    layers = end + 1 + inner * len(routes)
    blocks = np.full((layers, layers), None)
    for index, (first, last, matrices) in enumerate(routes):
        stops = [first, *(end + 1 + index * inner + np.arange(inner)), last]
        for source, target, matrix in zip(stops, stops[1:], matrices, strict=False):
            earlier = blocks[source, target]
            blocks[source, target] = matrix if earlier is None else earlier + matrix
    ends = sum(len(graph.nodes[t]) for t in {path.start, path.end})
    return _estimate(sp.block_array(blocks, format="csr"), ends, len(forward), seed)
