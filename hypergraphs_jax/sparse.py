"""A constant sparse matrix that is fast to multiply by, forwards and backwards."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array, lax
from jax.experimental.sparse import BCSR, CSR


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
        """This matrix times ``dense``: ``[columns, d]`` to ``[rows, d]``, under any transform."""
        return lax.platform_dependent(*_parts(self, dense), cpu=_by_rows, default=_by_entries)


def _parts(rows: SparseRows, dense: Array) -> tuple[Array, ...]:
    offsets = jnp.cumulative_sum(rows.lengths.ravel(), include_initial=True, dtype=jnp.int32)
    return jnp.asarray(rows.values, dense.dtype), jnp.asarray(rows.columns), offsets, dense


def _by_rows(values: Array, columns: Array, offsets: Array, dense: Array) -> Array:
    return BCSR((values, columns, offsets), shape=(len(offsets) - 1, len(dense))) @ dense


def _by_cusparse(values: Array, columns: Array, offsets: Array, dense: Array) -> Array:
    """It wants every entry in some row, so the padding joins the last."""
    if len(values) > (len(offsets) - 1) * len(dense):  # it refuses more entries than places
        return _by_entries(values, columns, offsets, dense)
    parts = values, columns, offsets.at[-1].set(len(values))
    return CSR(parts, shape=(len(offsets) - 1, len(dense))) @ dense


def _by_entries(values: Array, columns: Array, offsets: Array, dense: Array) -> Array:
    """A gather that fuses into a scatter. Padding lies beyond the last row, and is dropped."""
    rows = jnp.zeros_like(columns).at[offsets[1:]].add(1, mode="drop").cumsum()
    taken = dense.at[columns].get(mode="promise_in_bounds", wrap_negative_indices=False)
    return jax.ops.segment_sum(values[:, None] * taken, rows, len(offsets) - 1, mode="drop")


@jax.custom_batching.custom_vmap
def fast_times(rows: SparseRows, dense: Array) -> Array:
    """`SparseRows.times` by each platform's own routine. It has no gradient."""
    if not len(rows.values):
        return jnp.zeros((rows.lengths.size, dense.shape[1]), dense.dtype)
    # Lowering cuSPARSE needs JAX's CUDA plugin, which a machine without a GPU lacks.
    cuda = _by_cusparse if jax.default_backend() == "gpu" else _by_entries
    parts = _parts(rows, dense)
    return lax.platform_dependent(*parts, cpu=_by_rows, cuda=cuda, default=_by_entries)


@fast_times.def_vmap
def _side_by_side(count: int, batched: list, rows: SparseRows, dense: Array) -> tuple[Array, bool]:
    """Networks that share the matrix take one wide product: on a GPU, many times faster."""
    if any(batched[0]):
        axes = jax.tree.map(lambda flag: 0 if flag else None, tuple(batched))
        return jax.vmap(SparseRows.times, axes)(rows, dense), True
    _, columns, width = dense.shape
    wide = fast_times(rows, dense.swapaxes(0, 1).reshape(columns, count * width))
    return wide.reshape(-1, count, width).swapaxes(0, 1), True


@jax.custom_vjp
def sparse_product(rows: SparseRows, transposed: SparseRows, dense: Array) -> Array:
    """``rows.times(dense)``, whose gradient is a product with the stored transpose.

    Autodiff would scatter, which is several times slower on a CPU. Only ``dense`` has a gradient.
    """
    return fast_times(rows, dense)


sparse_product.defvjp(
    lambda rows, transposed, dense: (fast_times(rows, dense), transposed),
    lambda transposed, cotangent: (None, None, fast_times(transposed, cotangent)),
)
