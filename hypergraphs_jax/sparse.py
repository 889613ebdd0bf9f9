"""A constant sparse matrix that is fast to multiply by, forwards and backwards."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array, lax
from jax.experimental.sparse import BCSR


class SparseRows(NamedTuple):
    """Compressed rows. Lengths stand in for offsets, so that zeros pad every array."""

    values: Array | np.ndarray  # [entries]
    columns: Array | np.ndarray  # [entries]
    lengths: Array | np.ndarray  # [rows], in any shape

    @classmethod
    def of(cls, matrix: sp.sparray) -> "SparseRows":
        """The rows of a SciPy matrix."""
        rows = sp.csr_array(matrix)
        lengths = np.diff(rows.indptr).astype(np.int32)
        return cls(rows.data.astype(np.float32), rows.indices.astype(np.int32), lengths)

    def times(self, dense: Array) -> Array:
        """This matrix times ``dense``: ``[columns, d]`` to ``[rows, d]``."""
        offsets = jnp.cumulative_sum(self.lengths.ravel(), include_initial=True, dtype=jnp.int32)
        parts = jnp.asarray(self.values, dense.dtype), jnp.asarray(self.columns), offsets
        return lax.platform_dependent(*parts, dense, cpu=_by_rows, default=_by_entries)


def _by_rows(values: Array, columns: Array, offsets: Array, dense: Array) -> Array:
    return BCSR((values, columns, offsets), shape=(len(offsets) - 1, len(dense))) @ dense


def _by_entries(values: Array, columns: Array, offsets: Array, dense: Array) -> Array:
    """A gather that fuses into a scatter. Padding lies beyond the last row, and is dropped."""
    rows = jnp.zeros_like(columns).at[offsets[1:]].add(1, mode="drop").cumsum()
    taken = dense.at[columns].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return jax.ops.segment_sum(
        values[:, None] * taken, rows, len(offsets) - 1, indices_are_sorted=True, mode="drop"
    )


@jax.custom_vjp
def sparse_product(rows: SparseRows, transposed: SparseRows, dense: Array) -> Array:
    """``rows.times(dense)``, whose gradient is a product with the stored transpose.

    Autodiff would scatter, which is several times slower on a CPU. Only ``dense`` has a gradient.
    """
    return rows.times(dense)


sparse_product.defvjp(
    lambda rows, transposed, dense: (rows.times(dense), transposed),
    lambda transposed, cotangent: (None, None, transposed.times(cotangent)),
)
