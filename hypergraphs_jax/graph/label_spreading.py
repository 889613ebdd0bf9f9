"""Training labels as inputs, with no echo: no node receives its own label along any path."""

from collections.abc import Callable, Sequence
from functools import cache, reduce

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

from hypergraphs_jax.graph.keys import mix
from hypergraphs_jax.graph.matrices import reciprocal
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.graph.typed import Graph, Step
from hypergraphs_jax.machine import ahead, cores

_FOLDS = 8
WIDEST_CODE = 128  # with more classes than this, each gets a random code of this width
BLOCK_ENTRIES, _NARROWEST_BLOCK = 2**25, 8  # codes are spread a few columns at a time
# The folds that a node receives, by its own. The last row is for a node without a label.
_RECEIVED = 1 - np.eye(_FOLDS + 1, _FOLDS, dtype=np.float32)
_THREADS = 2  # each holds a block


def _codes(classes: int) -> np.ndarray:
    if classes <= WIDEST_CODE:
        return np.eye(classes, dtype=np.float32) - np.float32(1 / classes)
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (classes, WIDEST_CODE))
    return signs / np.float32(np.sqrt(WIDEST_CODE))


def _by_fold(means: sp.csr_array, folds: np.ndarray) -> sp.csr_array:
    """A first hop that keeps the folds of its columns apart: ``[folds · rows, columns]``."""
    edges, (rows, columns) = means.tocoo(), means.shape
    kept = np.flatnonzero(folds[edges.col] < _FOLDS)
    at = folds[edges.col[kept]] * rows + edges.row[kept], edges.col[kept]
    return sp.csr_array((edges.data[kept], at), shape=(_FOLDS * rows, columns))


def _for_fold(means: sp.csr_array, folds: np.ndarray) -> sp.csr_array:
    """A last hop whose rows read their fold's own copy of the columns."""
    rows, columns = means.shape
    at = np.repeat(folds, np.diff(means.indptr)) * columns + means.indices
    return sp.csr_array((means.data, at, means.indptr), shape=(rows, len(_RECEIVED) * columns))


def _across_folds(means: sp.csr_array, folds: np.ndarray) -> sp.csr_array:
    """A single hop, with zeros within a fold."""
    values = means.data * (np.repeat(folds, np.diff(means.indptr)) != folds[means.indices])
    return sp.csr_array((values, means.indices, means.indptr), shape=means.shape)


def _sums(route: Sequence[sp.csr_array], values: np.ndarray) -> np.ndarray:
    """What each node receives along a route. Only the hops between its ends work on every fold."""
    if len(route) == 1:
        return route[0] @ values
    first, *between, last = route
    width = values.shape[1]
    apart = (first @ values).reshape(_FOLDS, -1, width)
    if between:
        wide = reduce(lambda x, hop: hop @ x, between, np.hstack(list(apart)))
        apart = np.stack(np.hsplit(wide, _FOLDS))
    return last @ (_RECEIVED @ apart.reshape(_FOLDS, -1)).reshape(-1, width)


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

    def _routes(self, folds: np.ndarray) -> list[list[sp.csr_array]]:
        """Each route's matrices, in the order in which labels pass them."""

        @cache
        def end(kind: Callable[..., sp.csr_array], step: Step) -> sp.csr_array:
            return kind(self._graph.means(step), folds)

        routes = []
        for last, *rest in (path.steps for path in self._paths):
            if rest:
                between = map(self._graph.means, rest[-2::-1])
                routes.append([end(_by_fold, rest[-1]), *between, end(_for_fold, last)])
            else:
                routes.append([end(_across_folds, last)])
        return routes + [[_across_folds(matrix, folds)] for matrix in self._direct]

    def spread(self, labels: sp.csr_array, dtype: str = "float32") -> np.ndarray:
        """The mean label code of the labelled nodes that each route reaches, ``[N, routes, K]``."""
        labelled, codes = np.diff(labels.indptr) > 0, _codes(labels.shape[1])
        routes = self._routes(np.where(labelled, self._folds, _FOLDS).astype(np.int32))
        result = np.zeros((len(labelled), len(routes), codes.shape[1]), dtype)
        marks = labelled[:, None].astype(np.float32)
        scales = [reciprocal(_sums(route, marks)) for route in routes]
        width = max(BLOCK_ENTRIES // (self._graph.size * _FOLDS), _NARROWEST_BLOCK)

        def fill(start: int) -> None:
            columns = slice(start, start + width)
            sources = labels @ codes[:, columns]
            for index, route in enumerate(routes):
                result[:, index, columns] = _sums(route, sources) * scales[index]

        with threadpool_limits(1):
            list(ahead(fill, range(0, codes.shape[1], width), min(cores(), _THREADS)))
        return result
