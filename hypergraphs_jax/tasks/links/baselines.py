"""Cheap ways to rank targets that a model has to beat."""

from functools import cache

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.matrices import scale_rows
from hypergraphs_jax.tasks.links.item_model import ItemModel
from hypergraphs_jax.tasks.links.ranking import Scores, link_scores

_RIDGES = (1, 3, 10, 30, 100, 300, 1000, 3000, 10_000)
_MOST_SOURCES = 1000  # that choose among them


def popularity(links: sp.csr_array) -> Scores:
    """Every source ranks the targets by their number of links."""
    counts = links.astype(bool).sum(axis=0)
    return lambda rows: np.broadcast_to(counts, (len(rows), len(counts)))


def item_scores(links: sp.csr_array, ridge: float) -> Scores:
    """The linear item model."""
    model = ItemModel(links, ridge)
    return lambda rows: np.ascontiguousarray(model.scores(rows).T)


def choose_ridge(links: sp.csr_array, validation: sp.csr_array, known: sp.csr_array) -> float:
    """The item model's penalty, by climbing the validation links' NDCG from the middle value."""
    counts = np.cumsum(np.diff(validation.indptr) > 0)
    sample = scale_rows(validation.copy(), counts <= _MOST_SOURCES)
    sample.eliminate_zeros()

    @cache
    def merit(index: int) -> float:
        scores = item_scores(links, _RIDGES[index])
        return link_scores(scores, sample, known, np.zeros(0), sample)["ndcg_at_20"] or 0

    best = len(_RIDGES) // 2
    for step in -1, 1:
        while 0 <= best + step < len(_RIDGES) and merit(best + step) > merit(best):
            best += step
    return _RIDGES[best]
