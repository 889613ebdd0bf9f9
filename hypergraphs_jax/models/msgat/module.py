"""MSGAT, Eq. 1 to 11.

Each logarithmic map of the paper undoes the exponential map before it, and the linear maps
commute with the mean. So nodes are projected once, and what remains of an instance is
u = LeakyReLU(mean of its projected nodes) and t = log0(exp0(u) ⊕ exp0(b)) = A·u + B·b.
"""

import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from hypergraphs_jax.attention import segment_softmax
from hypergraphs_jax.models.contract import Encoding
from hypergraphs_jax.models.msgat import kernels
from hypergraphs_jax.models.msgat.inputs import InstanceBatch
from hypergraphs_jax.models.msgat.settings import MSGATSettings
from hypergraphs_jax.noise import dropout, glorot, uniform
from hypergraphs_jax.poincare import tangent_add_weights
from hypergraphs_jax.sparse import sparse_product


def attend(
    squares: Array, products: Array, bias_products: Array, segment: Array, mask: Array, c: Array
) -> tuple[Array, Array, Array]:
    """Attention over the instances of one metapath, in its space of curvature -c (Eq. 3 to 5).

    ``squares`` is |u|², ``[W, R]``. ``products`` ``[1 + K, W, R]`` and ``bias_products``
    ``[1 + K]`` are the inner products of u and of b with b and each head's attention vector.
    Returns the weights α, ``[K, W, R]``, zero on padding, and the factors A and B, ``[W, R]``.
    """
    a, b = map(kernels.settled, tangent_add_weights(squares, products[0], bias_products[0], c))

    def head(of_u: Array, of_b: Array) -> Array:
        # A softmax within each block, times one across blocks: segment operations are slow, and
        # this way they run over W times fewer entries.
        logits = jnp.where(mask, a * of_u + b * of_b, jnp.finfo(a.dtype).min)
        peak = lax.stop_gradient(logits).max(axis=0)
        weights = jnp.exp(logits - peak[None])
        total = weights.sum(axis=0)
        share = segment_softmax(peak + jnp.log(total), segment, len(segment), mask[0])
        return weights * (share / total)[None]

    return jax.vmap(head)(products[1:], bias_products[1:]), a, b


class MSGAT(nn.Module):
    """Maps an `InstanceBatch` to embeddings ``[B, width]``.

    Its attention is ``"metapath"``, β ``[B, M]``, and ``"instance"``, α ``[K, L, R, W]``.
    With ``train=True`` it needs a ``"dropout"`` key.
    """

    settings: MSGATSettings = MSGATSettings()

    def _project(self, batch: InstanceBatch, width: int, key: Array | None) -> Array:
        """W1·Wt·x for every node (Eq. 2 and 3)."""
        in_dense = sum(block.shape[1] for block in batch.dense)
        weights = self.param("projection", glorot, (batch.columns, width))
        weights = dropout(weights, self.settings.feature_dropout, key)
        start = 0
        for index, size in enumerate(batch.spaces if self.settings.feature_transform else ()):
            transform = self.param(f"transform_{index}", glorot, (size, size))
            weights = weights.at[start : start + size].set(
                transform @ weights[start : start + size]
            )
            start += size
        transposed = batch.sparse_transposed
        transposed = transposed._replace(lengths=transposed.lengths[: batch.columns - in_dense])
        table = sparse_product(batch.sparse, transposed, weights[in_dense:])
        if batch.dense:
            table += jnp.concatenate(batch.dense, axis=1) @ weights[:in_dense]
        return table

    def _curvatures(self, metapaths: int) -> Array:
        """c for each metapath."""
        if self.settings.variant == "euclid":
            return jnp.zeros(metapaths)
        start = nn.initializers.constant(math.log(self.settings.curvature))
        count = 1 if self.settings.variant == "single" else metapaths
        return jnp.broadcast_to(jnp.exp(self.param("log_curvature", start, (count,))), metapaths)

    def _encode(self, batch: InstanceBatch, key: Array | None) -> Array:
        """u for every instance (Eq. 1 to 3). CONCAT gives each position a projection of its own."""
        width, concat = self.settings.width, self.settings.variant == "concat"
        copies = len(batch.nodes) if concat else 1
        table = self._project(batch, width * copies, key).reshape(-1, width)
        nodes = tuple(at.ravel() * copies + p % copies for p, at in enumerate(batch.nodes))
        divisor = jnp.array([1 if concat else length for length in batch.lengths], table.dtype)
        divisor = jnp.repeat(divisor[batch.metapath], batch.nodes[0][0].size)
        return kernels.encode(table, nodes, kernels.settled(divisor), batch.visits)

    def _within_metapaths(self, batch: InstanceBatch, u: Array) -> tuple[Array, Array]:
        """Each metapath's embedding in the tangent space, ``[B·M, K·d]``, and α (Eq. 3 to 7)."""
        width, heads = self.settings.width, self.settings.heads
        (rows, metapaths), slots = batch.present.shape, batch.nodes[0].shape
        bias = self.param("instance_bias", nn.initializers.zeros, (1, width))
        probes = jnp.concatenate([bias, self.param("instance_attention", glorot, (heads, width))])
        squares, products = kernels.inner_products(u, probes)

        def swap(x: Array) -> Array:
            """Scalars are held as ``[..., W, R]``: only a long last axis is vectorised."""
            return kernels.settled(x.swapaxes(-1, -2))

        alpha, a, b = jax.vmap(attend, (0, 1, None, 0, 0, 0), (1, 0, 0))(
            swap(squares.reshape(slots)),
            swap(products.reshape(-1, *slots)),
            jnp.sum(probes * bias, axis=-1),
            jnp.asarray(batch.segment),
            swap(jnp.asarray(batch.nodes[0], u.dtype)) > 0,
            self._curvatures(metapaths).astype(u.dtype)[batch.metapath],
        )
        of_u = kernels.settled(alpha * a[None]).swapaxes(-1, -2).reshape(heads, -1, slots[-1])
        of_bias = jnp.sum(alpha * b[None], axis=-2).reshape(heads, -1).T
        group = (batch.row * metapaths + batch.metapath[:, None]).ravel()

        def by_group(blocks: Array) -> Array:
            return jax.ops.segment_sum(blocks, group, rows * metapaths, mode="promise_in_bounds")

        pooled = by_group(kernels.pool(of_u, u)) + by_group(of_bias)[:, :, None] * bias[None]
        h = nn.leaky_relu(pooled, kernels.SLOPE).reshape(rows * metapaths, -1)
        return h, alpha.swapaxes(-1, -2)

    @nn.compact
    def __call__(self, batch: InstanceBatch, *, train: bool = False) -> Encoding:
        """Embed the batch's rows. A metapath of which a row has no instance gets weight zero."""
        width, rate = self.settings.width, self.settings.dropout
        key = self.make_rng("dropout") if train else None
        h, alpha = self._within_metapaths(batch, self._encode(batch, key))
        h = dropout(h, rate, key, 1)
        g = nn.Dense(width, use_bias=False, kernel_init=glorot, name="to_common_space")(h)  # Eq. 8
        hidden = jnp.tanh(nn.Dense(width, kernel_init=glorot, name="metapath_hidden")(g))
        logits = hidden @ self.param("metapath_attention", glorot, (width, 1))  # Eq. 9
        present = batch.present
        if key is not None:
            present = present & (uniform(key, present.shape, 3) >= self.settings.path_dropout)
        beta = nn.softmax(logits.reshape(present.shape), where=present)  # Eq. 10
        z = jnp.sum(beta[..., None] * g.reshape(*present.shape, width), axis=1)  # Eq. 11
        attention = {"metapath": beta, "instance": alpha}
        return Encoding(dropout(z, rate, key, 2), jnp.zeros(len(z), z.dtype), attention)
