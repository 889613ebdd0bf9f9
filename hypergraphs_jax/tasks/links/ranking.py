"""Ranking all targets for some sources, a block of sources at a time."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.keys import uniform
from hypergraphs_jax.graph.matrices import row_blocks
from hypergraphs_jax.machine import ahead
from hypergraphs_jax.tasks.metrics import roc_auc

# From sources [B] to their scores for all targets [B, targets].
Scores: TypeAlias = Callable[[np.ndarray], np.ndarray]

_BLOCK = 2**19  # pairs at a time
CUT = 20
BY_HGB = "hgb_roc_auc", "hgb_mrr"  # within fixed pairs, as the benchmark of Lv et al. scores links
_DISCOUNTS = 1 / np.log2(np.arange(CUT) + 2)


def block_rows(targets: int) -> int:
    """The most sources that a `Scores` is asked for at once."""
    return int(np.clip(_BLOCK // max(targets, 1), 1, 256))


def _blocks(scores: Scores, sources: np.ndarray, width: int) -> Iterator[tuple[np.ndarray, ...]]:
    """Each block's rows and scores, in order."""
    blocks = row_blocks(sources, 1, block_rows(width))
    return ahead(lambda rows: (rows, np.array(scores(rows), np.float32)), blocks)


def _best(block: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's highest scores, best first."""
    count = min(count, block.shape[1])
    columns = np.sort(np.argpartition(-block, count - 1, axis=1)[:, :count])
    order = np.argsort(-np.take_along_axis(block, columns, 1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, 1)


def best_targets(
    scores: Scores, sources: np.ndarray, known: sp.csr_array, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each source's best targets and their scores, ``[sources, count]``. Known ones score -inf."""
    found = []
    for rows, block in _blocks(scores, sources, known.shape[1]):
        block[known[rows].nonzero()] = -np.inf
        columns = _best(block, count)
        found.append((columns, np.take_along_axis(block, columns, 1)))
    return np.vstack([f[0] for f in found]), np.vstack([f[1] for f in found])


def best_sources(
    scores: Scores, targets: np.ndarray, known: sp.csr_array, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `best_targets`, the other way round."""
    sources, values = np.zeros((len(targets), 0), int), np.zeros((len(targets), 0), np.float32)
    for rows, block in _blocks(scores, np.arange(known.shape[0]), known.shape[1]):
        block[known[rows].nonzero()] = -np.inf
        sources = np.hstack([sources, np.broadcast_to(rows, (len(targets), len(rows)))])
        values = np.hstack([values, block[:, targets].T])
        kept = _best(values, count)
        sources, values = (np.take_along_axis(array, kept, 1) for array in (sources, values))
    return sources, values


def _negatives(truth: sp.csr_array, known: sp.csr_array, keys: np.ndarray) -> sp.csr_array:
    """For each link, -1 at a uniformly drawn target that its source is not linked to."""
    taken = (truth + known).sorted_indices()
    rows, width = truth.tocoo().row.astype(np.int64), truth.shape[1]
    free = width - np.diff(taken.indptr)[rows]
    draw = (
        uniform(keys[rows], "negative", np.arange(len(rows)) - truth.indptr[rows]) * free
    ).astype(int)
    # The n-th free column lies beyond each taken one that has at most n free ones before it.
    owner = taken.tocoo().row.astype(np.int64)
    before = owner * (width + 1) + taken.indices - (np.arange(taken.nnz) - taken.indptr[owner])
    columns = (
        draw + np.searchsorted(before, rows * (width + 1) + draw, "right") - taken.indptr[rows]
    )
    at = rows[free > 0], columns[free > 0]
    return sp.csr_array((-np.ones(len(at[0]), np.float32), at), shape=truth.shape)


def _pairs_mrr(sources: np.ndarray, scores: np.ndarray, counts: np.ndarray) -> float:
    """The mean reciprocal rank of each source's best link among its own listed pairs alone."""
    best = np.full(sources.max() + 1, -np.inf)
    np.maximum.at(best, sources[counts > 0], scores[counts > 0])
    before = np.maximum(-counts, 0) * ((scores > best[sources]) + (scores == best[sources]) / 2)
    return float(np.mean(1 / (1 + np.bincount(sources, before)[best > -np.inf])))


def link_scores(
    scores: Scores,
    truth: sp.csr_array,
    known: sp.csr_array,
    keys: np.ndarray,
    pairs: sp.csr_array | None = None,
) -> dict[str, float | None]:
    """Ranking scores for the links in ``truth``, among all targets but the ``known`` ones.

    ``pairs`` are fixed ones, above zero for a link and below for none. They give the AUC, and the
    `BY_HGB` scores too. Without them, each link gets one negative, drawn by the sources' ``keys``.
    """
    names = f"recall_at_{CUT}", f"ndcg_at_{CUT}", "mrr", "roc_auc"
    if not truth.nnz:
        return dict.fromkeys(names)
    fixed = pairs is not None
    pairs = truth + _negatives(truth, known, keys) if pairs is None else pairs
    per_source, of_pairs = [], []
    sources = np.flatnonzero(np.diff(truth.indptr) + np.diff(pairs.indptr))
    for rows, block in _blocks(scores, sources, truth.shape[1]):
        asked = pairs[rows].tocoo()
        of_pairs.append(np.c_[rows[asked.row], block[asked.coords], asked.data])
        block[known[rows].nonzero()] = -np.inf
        has_link = np.diff(truth.indptr)[rows] > 0
        block, true = block[has_link], truth[rows[has_link]].astype(bool).toarray()
        hits, counts = np.take_along_axis(true, _best(block, CUT), 1), true.sum(axis=1)
        ideal = np.cumsum(_DISCOUNTS)[np.minimum(counts, CUT) - 1]
        first = np.where(true, block, -np.inf).max(axis=1, keepdims=True)
        # The best link stands in the middle of the other targets that tie with it.
        rank = 1 + (block > first).sum(axis=1) + ((block == first) & ~true).sum(axis=1) / 2
        gain = hits @ _DISCOUNTS[: hits.shape[1]]
        per_source.append(np.c_[hits.sum(axis=1) / counts, gain / ideal, 1 / rank])
    means = np.vstack(per_source).mean(axis=0).tolist()
    owners, values, counts = np.vstack(of_pairs).T
    found = dict(zip(names, [*means, auc := roc_auc(values, counts)], strict=True))
    by_hgb = zip(BY_HGB, (auc, _pairs_mrr(owners.astype(int), values, counts)), strict=True)
    return found | dict(by_hgb) if fixed else found
