"""Softmax over groups of different sizes."""

import jax.numpy as jnp
import jraph
from jax import Array, lax
from jax.typing import ArrayLike


def segment_softmax(
    logits: ArrayLike, segment_ids: ArrayLike, num_segments: int, mask: ArrayLike | None = None
) -> Array:
    """Softmax among the entries that share a segment id (MSGAT, Eq. 5).

    ``logits`` is ``[n, ...]`` and ``segment_ids`` is ``[n]``. ``mask`` covers the leading axes of
    ``logits`` and is false on padding. Padding gets weight and gradient zero whatever its logit,
    so a fully masked segment is all zeros. An id outside ``[0, num_segments)`` is padding too.
    Further axes, such as heads, are independent.
    """
    logits, ids = jnp.asarray(logits), jnp.asarray(segment_ids)
    rank = logits.ndim
    logits = logits.astype(jnp.result_type(logits, float))

    def widened(flags: Array) -> Array:
        return jnp.expand_dims(flags, tuple(range(flags.ndim, rank)))

    real = widened((ids >= 0) & (ids < num_segments))
    if mask is not None:
        real &= widened(jnp.asarray(mask, bool))
    ids = jnp.clip(ids, 0, num_segments - 1)

    lowest = jnp.finfo(logits.dtype).min
    logits = jnp.where(real, logits, lowest)
    peaks = jnp.maximum(jraph.segment_max(lax.stop_gradient(logits), ids, num_segments), lowest)
    weights = jnp.where(real, jnp.exp(logits - peaks[ids]), 0)
    totals = jraph.segment_sum(weights, ids, num_segments)
    return weights / jnp.where(totals > 0, totals, 1)[ids]
