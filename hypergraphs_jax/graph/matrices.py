"""Small helpers for matrices that may be dense or sparse."""

from typing import TypeAlias, TypeVar

import numpy as np
import scipy.sparse as sp

Matrix: TypeAlias = np.ndarray | sp.csr_array
Either = TypeVar("Either", np.ndarray, sp.csr_array)

# Above this share of non-zeros, a dense product beats a sparse one on a CPU.
_DENSE_ABOVE = 0.2


def compact(matrix: np.ndarray | sp.sparray) -> Matrix:
    """The matrix in float32, as compressed rows if it is mostly zeros and dense otherwise."""
    if sp.issparse(matrix):
        rows = sp.csr_array(matrix, dtype=np.float32)
        return rows.toarray() if rows.nnz > _DENSE_ABOVE * np.prod(rows.shape) else rows
    filled = matrix != 0
    if np.count_nonzero(filled) > _DENSE_ABOVE * matrix.size:
        return matrix.astype(np.float32, copy=False)
    where = np.divmod(np.flatnonzero(filled), matrix.shape[1])
    return sp.csr_array((matrix[where].astype(np.float32), where), shape=matrix.shape)


def dense(matrix: Matrix) -> np.ndarray:
    """The matrix as an array."""
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def one_hot(columns: np.ndarray, width: int) -> sp.csr_array:
    """A row for each entry, with a one in that column. A negative entry gives an empty row."""
    known = columns >= 0
    parts = np.ones(known.sum(), np.float32), columns[known], np.r_[0, np.cumsum(known)]
    return sp.csr_array(parts, shape=(len(columns), width))


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 where a value is 0."""
    return (values != 0) / np.where(values != 0, values, 1).astype(np.result_type(values, "f"))


def scale_rows(matrix: Either, factors: np.ndarray) -> Either:
    """Each row times its factor."""
    if isinstance(matrix, np.ndarray):
        return matrix * factors[:, None].astype(matrix.dtype)
    values = matrix.data * np.repeat(factors.astype(matrix.dtype), np.diff(matrix.indptr))
    return sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def unit_rows(matrix: Either, *, shortest: float = 0) -> Either:
    """Rows scaled to length one. Zero rows stay zero, and those below ``shortest`` stay short."""
    lengths = np.sqrt((matrix * matrix).sum(axis=1))
    return scale_rows(matrix, reciprocal(np.maximum(lengths, shortest)))


def mean_rows(matrix: sp.csr_array) -> sp.csr_array:
    """Rows scaled to sum to one, so that a product with the result takes means."""
    return scale_rows(matrix, reciprocal(matrix.sum(axis=1)))


def entries_where(matrix: sp.csr_array, chosen: np.ndarray) -> sp.csr_array:
    """Ones at the stored entries that a mask or a list of positions chooses."""
    values = np.zeros(matrix.nnz, np.float32)
    values[chosen] = 1
    ones = sp.csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape, copy=True)
    ones.eliminate_zeros()
    return ones


def without(matrix: sp.csr_array, other: sp.csr_array) -> sp.csr_array:
    """The matrix less its entries where the other has one."""
    return matrix - matrix.multiply(other.astype(bool))


def row_blocks(rows: np.ndarray, width: int, entries: int, least: int = 1) -> list[np.ndarray]:
    """The rows in blocks whose dense form, of this width, has about so many entries."""
    step = max(entries // max(width, 1), least)
    return [rows[start : start + step] for start in range(0, len(rows), step)]
