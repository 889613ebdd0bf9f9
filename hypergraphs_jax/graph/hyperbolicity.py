"""Gromov's δ by the four-point condition: how far a graph's distances are from a tree's."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph

from hypergraphs_jax.errors import InputError

# Each sampled node costs one search, so a graph of many edges gets fewer of them.
_MOST_SAMPLED, _FEWEST_SAMPLED, _EDGE_VISITS = 512, 16, 1e8
_MOST_QUADRUPLES = 500_000


class Hyperbolicity(NamedTuple):
    """δ of the largest component, over quadruples of some uniformly sampled nodes.

    Four nodes pair off in three ways. Their δ is half the gap between the two largest sums of
    distances. With up to 60 nodes, every figure is exact.
    """

    mean: float
    standard_error: float  # of the mean
    largest: float  # a lower bound on Gromov's δ
    diameter: int  # a lower bound
    nodes: int  # in the component
    sampled: int


def _depths(edges: sp.csr_array, start: int) -> np.ndarray:
    """Each node's distance from ``start`` in a connected graph. SciPy's Dijkstra is far slower."""
    parent = csgraph.breadth_first_order(edges, start)[1]
    depth, parent = (parent >= 0).astype(np.int32), np.where(parent >= 0, parent, start)
    while (onward := depth.take(parent)).any():  # each round doubles the reach of `parent`
        depth, parent = depth + onward, parent.take(parent)
    return depth


def _quadruples(count: int, rng: np.random.Generator) -> np.ndarray:
    """``[4, Q]``: all sets of four where they are few, else a sample."""
    if math.comb(count, 4) <= _MOST_QUADRUPLES:
        return np.array(list(combinations(range(count), 4))).T
    drawn = np.sort(rng.integers(count, size=(_MOST_QUADRUPLES, 4))).T
    return drawn[:, np.diff(drawn, axis=0).all(axis=0)]


def hyperbolicity(
    adjacency: sp.sparray | np.ndarray, *, among: slice = slice(None), seed: int = 0
) -> Hyperbolicity | None:
    """Of a graph whose weights and directions are ignored, sampled ``among`` a range of its nodes.

    None if the largest component has fewer than four of them.
    """
    if adjacency.ndim != 2 or adjacency.shape[0] != adjacency.shape[1]:
        raise InputError(f"An adjacency cannot have the shape {adjacency.shape}. Make it square.")
    edges, rng = sp.csr_array(adjacency) != 0, np.random.default_rng(seed)
    component = csgraph.connected_components(edges, directed=False)[1]
    members = np.flatnonzero(component == np.bincount(component, minlength=1).argmax())
    pool = np.flatnonzero(np.isin(members, np.arange(len(component))[among]))
    if (size := len(pool)) < 4:
        return None
    edges = (edges + edges.T)[members][:, members].astype(float)  # or each search would convert it
    count = min(int(np.clip(_EDGE_VISITS / edges.nnz, _FEWEST_SAMPLED, _MOST_SAMPLED)), size)
    chosen, rows, farthest = rng.choice(pool, count, replace=False), [], (0, 0)
    for start in chosen:
        depths = _depths(edges, start)
        rows.append(depths[chosen])
        farthest = max(farthest, (int(depths.max()), int(depths.argmax())))

    between, (a, b, c, d) = np.array(rows), (quadruples := _quadruples(count, rng))
    sums = [between[a, i] + between[j, k] for i, j, k in ((b, c, d), (c, b, d), (d, b, c))]
    delta = np.diff(np.sort(sums, axis=0)[1:], axis=0)[0] / 2
    # Quadruples share nodes, so the mean is a U-statistic: its error comes from each node's mean.
    own = np.bincount(quadruples.ravel(), np.tile(delta, 4)) / np.bincount(quadruples.ravel())
    variance = 16 * own.var(ddof=1) * (1 / count - 1 / size)
    variance += delta.var() / len(delta) * (len(delta) < math.comb(count, 4))
    diameter = int(_depths(edges, farthest[1]).max())
    return Hyperbolicity(
        float(delta.mean()), math.sqrt(variance), float(delta.max()), diameter, len(members), count
    )
