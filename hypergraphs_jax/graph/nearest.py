"""The nearest rows by cosine: among all of them, or among a few clusters of them."""

import math
from functools import partial

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from hypergraphs_jax.graph.matrices import one_hot, row_blocks, unit_rows
from hypergraphs_jax.machine import ahead

_BLOCK, _FEWEST_ROWS = 2**18, 16  # a block of cosines stays in the cache
_GRID = 2.0**16
_MOST_PAIRS = 2**31  # so many comparisons are always affordable
_ROUNDS, _SAMPLE_PER_CLUSTER = 6, 64
_QUERIES_AT_ONCE = 2**15


def _best(ranks: np.ndarray, k: int) -> np.ndarray:
    return np.partition(ranks, k - 1, axis=1)[:, :k].copy()


def _ranks(cosines: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Lowest is nearest. Rounding must not decide between equal scores: on a grid they tie, and
    the column breaks the tie."""
    return np.rint(cosines * -_GRID).astype(np.int64) << 32 | columns


def exact(queries: np.ndarray, others: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's k nearest rows of ``others`` and their cosines. All rows have length one."""
    found = []
    for rows in row_blocks(np.arange(len(queries)), len(others), _BLOCK, _FEWEST_ROWS):
        cosines = queries[rows] @ others.T
        best = _best(_ranks(cosines, np.arange(len(others))), k) & 0xFFFFFFFF
        found.append((best, np.take_along_axis(cosines, best, 1)))
    return np.vstack([each[0] for each in found]), np.vstack([each[1] for each in found])


def _centres(rows: np.ndarray, count: int) -> np.ndarray:
    """Spherical k-means on the first rows."""
    centres, sample = rows[:count], rows[: count * _SAMPLE_PER_CLUSTER]
    for _ in range(_ROUNDS):
        centres = unit_rows(one_hot(exact(sample, centres, 1)[0][:, 0], count).T @ sample)
    return centres


def _members(clusters: np.ndarray, count: int) -> list[np.ndarray]:
    """For each cluster, the rows of ``clusters`` ``[N, P]`` that name it."""
    table = sp.csc_array(one_hot(clusters.ravel(), count))
    return np.split(table.indices // clusters.shape[1], table.indptr[1:-1])


def _search(
    others: np.ndarray, centres: np.ndarray, held: list, probes: int, k: int, queries: np.ndarray
) -> np.ndarray:
    best = np.full((len(queries), k), np.int64(2 * _GRID) << 32)
    asking = _members(exact(queries, centres, probes)[0], len(centres))
    for columns, of_cluster in zip(held, asking, strict=True):
        candidates = others[columns].T
        for rows in row_blocks(of_cluster, len(columns), _BLOCK, _FEWEST_ROWS):
            ranks = _ranks(queries[rows] @ candidates, columns)
            best[rows] = _best(np.hstack([best[rows], ranks]), k)
    return best


def nearest(
    queries: np.ndarray, others: np.ndarray, k: int, candidates: int
) -> tuple[np.ndarray, np.ndarray]:
    """`exact` where that is affordable. Else a query searches only the clusters nearest to it.

    Those hold about ``candidates`` rows or more. The rows of ``others`` must come in a random
    order. A place left unfilled has cosine -inf.
    """
    candidates = max(_MOST_PAIRS // len(queries), candidates)
    if len(others) <= 2 * candidates:
        return exact(queries, others, k)
    count = math.isqrt(len(others))
    centres = _centres(others, count)
    # Equal rows share a cluster however many they are, and a few of them are enough.
    held = [rows[:candidates] for rows in _members(exact(others, centres, 1)[0], count)]
    search = partial(_search, others, centres, held, math.ceil(candidates / count), k)
    with threadpool_limits(1):  # the blocks are too small for BLAS to share out
        best: np.ndarray = np.vstack(list(ahead(search, row_blocks(queries, 1, _QUERIES_AT_ONCE))))
    cosines = ((best >> 32) / -_GRID).astype(np.float32)
    return best & 0xFFFFFFFF, np.where(cosines < -1.5, -np.inf, cosines)
