"""Cheap ways to rank targets that a model has to beat."""

from functools import cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.matrices import scale_rows
from hypergraphs_jax.tasks.links.item_model import ItemModel
from hypergraphs_jax.tasks.links.ranking import CUT, Scores, link_scores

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


def choose_ridge(
    links: sp.csr_array, validation: sp.csr_array, known: sp.csr_array
) -> tuple[float, bool]:
    """The item model's penalty, and whether its recall is then clearly above chance.

    The search climbs the validation links' NDCG from the middle value.
    """
    counts = np.cumsum(np.diff(validation.indptr) > 0)
    sample = scale_rows(validation.copy(), counts <= _MOST_SOURCES)
    sample.eliminate_zeros()

    @cache
    def scored(index: int) -> dict[str, Any]:
        return link_scores(item_scores(links, _RIDGES[index]), sample, known, np.zeros(0), sample)

    def merit(index: int) -> float:
        return float(scored(index)["ndcg_at_20"])

    best = len(_RIDGES) // 2
    for step in -1, 1:
        while 0 <= best + step < len(_RIDGES) and merit(best + step) > merit(best):
            best += step
    chance, sources = CUT / links.shape[1], min(counts[-1], _MOST_SOURCES)
    return _RIDGES[best], bool(
        scored(best)["recall_at_20"] > chance + 4 * np.sqrt(chance / sources)
    )
