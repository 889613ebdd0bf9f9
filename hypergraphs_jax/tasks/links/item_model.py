"""EASE (Steck, 2019): each target's column of the link matrix as a ridge regression on the rest."""

import numpy as np
import scipy.linalg
import scipy.sparse as sp

from hypergraphs_jax.graph.matrices import one_hot, row_blocks

# The closed form inverts a matrix over the sources or over the targets, whichever are fewer. If
# both exceed this, it covers only this many targets, the most linked.
_LARGEST_INVERSE = 4096


def _inverse(rows: sp.csr_array, ridge: float) -> np.ndarray:
    """(rows·rowsᵀ + ridge·I)⁻¹."""
    gram = (rows @ rows.T).toarray()
    gram[np.diag_indices_from(gram)] += ridge
    factor = scipy.linalg.cholesky(gram, overwrite_a=True, check_finite=False)
    upper = scipy.linalg.lapack.spotri(factor, overwrite_c=True)[0]
    return np.ascontiguousarray(upper + np.triu(upper, 1).T)


class ItemModel:
    """Scores for pairs that are not linked. ``links`` is ``[sources, targets]``, all ones.

    With P = (XᵀX + ridge·I)⁻¹, an unlinked pair scores −(X·P) / diag(P). Either way it is held
    as ``left[sources] @ inverse @ right[targets].T``.
    """

    def __init__(self, links: sp.csr_array, ridge: float) -> None:
        self._links, self._ridge = links, ridge
        columns, degrees = links.T.tocsr(), links.sum(axis=0)
        sources, targets = np.flatnonzero(links.sum(axis=1)), np.flatnonzero(degrees)
        if not len(sources):
            self._left, self._right = links[:, :1], columns[:, :1]
            self._inverse = np.zeros((1, 1), np.float32)
        elif len(sources) <= min(len(targets), _LARGEST_INVERSE):
            # Woodbury: X·P = K·X and ridge·P = I − Xᵀ·K·X, where K = (X·Xᵀ + ridge·I)⁻¹.
            self._inverse, columns = _inverse(links[sources], ridge), columns[:, sources]
            blocks = (columns[b] for b in row_blocks(np.arange(len(degrees)), len(sources), 2**22))
            explained = np.concatenate([b.multiply(b @ self._inverse).sum(axis=1) for b in blocks])
            self._left = one_hot(sources, links.shape[0]).T.tocsr()
            self._right = sp.diags_array(np.float32(ridge) / (explained - 1)) @ columns
        else:
            targets = targets[np.argsort(-degrees[targets], kind="stable")[:_LARGEST_INVERSE]]
            self._inverse, self._left = _inverse(columns[targets], ridge), links[:, targets]
            parts = -1 / self._inverse.diagonal(), (targets, np.arange(len(targets)))
            self._right = sp.csr_array(parts, shape=(len(degrees), len(targets)))

    def scores(self, sources: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray:
        """``[targets, sources]``, for all targets unless some are given."""
        right = self._right if targets is None else self._right[targets]
        return right @ (self._left[sources] @ self._inverse).T

    def terms(self, source: int, target: int) -> np.ndarray:
        """A pair's score as a sum over the source's links, ``[targets]``.

        Off the diagonal, XᵀX·P = −ridge·P, so P's column follows from that of X·P.
        """
        scores = self._left @ (self._inverse @ self._right[[target]].toarray()[0])
        counted = self._links[[source]].toarray()[0] * (np.diff(self._right.indptr) > 0)
        return counted * (scores.astype(float) @ self._links) / -self._ridge
