"""Training labels as inputs, with no echo: no node receives its own label along any path."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.keys import mix
from hypergraphs_jax.graph.matrices import reciprocal
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.graph.propagation import propagate
from hypergraphs_jax.graph.typed import Graph

_FOLDS = 8
WIDEST_CODE = 128  # with more classes than this, each gets a random code of this width
BLOCK_ENTRIES, _NARROWEST_BLOCK = 2**27, 11  # codes are spread a few columns at a time


def _codes(classes: int) -> np.ndarray:
    if classes <= WIDEST_CODE:
        return np.eye(classes, dtype=np.float32) - np.float32(1 / classes)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (classes, WIDEST_CODE))
    return signs / np.float32(np.sqrt(WIDEST_CODE))


class LabelSpreader:
    """Spreads labels along metapaths that return to their type, and along ``direct`` matrices.

    Each node has a fold, fixed by its id. Folds are spread apart, and a labelled node receives
    all but its own, so its label never enters a sum that it reads.
    """

    def __init__(
        self,
        graph: Graph,
        node_type: str,
        paths: Sequence[Metapath],
        direct: Sequence[sp.csr_array],
    ) -> None:
        self._graph, self._node_type, self._paths, self._direct = graph, node_type, paths, direct
        self._folds = (mix(graph.nodes[node_type].keys, "label fold") % _FOLDS).astype(int)

    def open_to(self, labels: sp.csr_array, row: int) -> tuple[np.ndarray, np.ndarray]:
        """Whether a row may receive each node's label, ``[N]``, and the labels' codes."""
        labelled = np.diff(labels.indptr) > 0
        hidden = labelled[row] & (self._folds == self._folds[row])
        return labelled & ~hidden, labels @ _codes(labels.shape[1])

    def _spread_columns(self, rows: np.ndarray, codes: np.ndarray, result: np.ndarray) -> None:
        size = len(result)
        sources = np.zeros((size, _FOLDS, codes.shape[1] + 1), np.float32)
        sources[rows, self._folds[rows]] = np.c_[codes, np.ones(len(rows))]
        flat = sources.reshape(size, -1)
        shown = np.ones((size, _FOLDS), np.float32)
        shown[rows, self._folds[rows]] = 0

        along = propagate(self._graph, self._paths, {self._node_type: flat})
        across = enumerate((matrix @ flat for matrix in self._direct), len(self._paths))
        for index, received in chain(along, across):
            sums = np.einsum("nf,nfk->nk", shown, received.reshape(sources.shape))
            result[:, index] = sums[:, :-1] * reciprocal(sums[:, -1:])

    def spread(self, labels: sp.csr_array, dtype: str = "float32") -> np.ndarray:
        """The mean label code of the labelled nodes that each route reaches, ``[N, routes, K]``."""
        size, rows = labels.shape[0], np.flatnonzero(np.diff(labels.indptr))
        labels, codes = labels[rows], _codes(labels.shape[1])
        result = np.zeros((size, len(self._paths) + len(self._direct), codes.shape[1]), dtype)
        width = max(BLOCK_ENTRIES // (self._graph.size * _FOLDS), _NARROWEST_BLOCK)
        for start in range(0, codes.shape[1], width):
            columns = slice(start, start + width)
            self._spread_columns(rows, labels @ codes[:, columns], result[..., columns])
        return result
