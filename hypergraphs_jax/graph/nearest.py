"""The nearest rows by cosine: among all of them, or among a few clusters of them."""

import math
from functools import partial

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from hypergraphs_jax.graph.matrices import one_hot, row_blocks, unit_rows
from hypergraphs_jax.machine import ahead

_BLOCK, _FEWEST_ROWS = 2**18, 128  # of cosines. With fewer rows, a product waits for memory
_COLUMN = 0xFFFFFFFF  # the part of a rank that holds it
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


def _contenders(cosines: np.ndarray, k: int) -> np.ndarray:
    """From ``[others, B]``, a few of the others for each query, among them its k nearest.

    Ranking costs far more than a maximum does. So runs of others are ranked by their maxima, and
    only the best k runs can hold any of the best k.
    """
    (count, queries), run = cosines.shape, math.isqrt(len(cosines) // (2 * max(k, 1)))
    if run < 2:
        return np.broadcast_to(np.arange(count), (queries, count))
    runs = count // run
    peaks = cosines[: runs * run].reshape(runs, run, queries).max(axis=1)
    best = _best(_ranks(np.ascontiguousarray(peaks.T), np.arange(runs)), k) & _COLUMN
    within = (best[:, :, None] * run + np.arange(run)).reshape(queries, k * run)
    return np.hstack([within, np.tile(np.arange(runs * run, count), (queries, 1))])


def _exact_block(others: np.ndarray, k: int, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cosines, each = others @ queries.T, np.arange(len(queries))[:, None]
    columns = _contenders(cosines, k)
    best = _best(_ranks(cosines.take(columns * len(each) + each), columns), k) & _COLUMN
    return best, cosines[best, each]


def exact(queries: np.ndarray, others: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Each query's k nearest rows of ``others`` and their cosines. All rows have length one."""
    blocks = row_blocks(queries, len(others), _BLOCK, _FEWEST_ROWS)
    with threadpool_limits(1):  # BLAS could share out the products, but not the ranking
        best, cosines = zip(*ahead(partial(_exact_block, others, k), blocks), strict=True)
    return np.vstack(best), np.vstack(cosines)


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
    others: np.ndarray, held: list, k: int, asked: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """The ranks of some queries' nearest rows in the clusters that each names."""
    queries, clusters = asked
    best = np.full((len(queries), k), np.int64(2 * _GRID) << 32)
    for columns, of_cluster in zip(held, _members(clusters, len(held)), strict=True):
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
    clusters = exact(queries, centres, math.ceil(candidates / count))[0]
    asked = zip(*(row_blocks(x, 1, _QUERIES_AT_ONCE) for x in (queries, clusters)), strict=True)
    with threadpool_limits(1):  # the blocks are too small for BLAS to share out
        best: np.ndarray = np.vstack(list(ahead(partial(_search, others, held, k), asked)))
    cosines = ((best >> 32) / -_GRID).astype(np.float32)
    return best & _COLUMN, np.where(cosines < -1.5, -np.inf, cosines)
