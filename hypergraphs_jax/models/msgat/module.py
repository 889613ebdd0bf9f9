"""MSGAT, Eq. 1 to 11.

Each logarithmic map of the paper undoes the exponential map before it, and the linear maps
commute with the mean. So nodes are projected once, and what remains of an instance is
u = LeakyReLU(mean of its projected nodes) and t = log0(exp0(u) ⊕ exp0(b)) = A·u + B·b.
The distance geometry replaces Eq. 3 to 6 with operations in which curvature does not cancel.
"""

import math
from itertools import accumulate
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from hypergraphs_jax import hyperboloid
from hypergraphs_jax.attention import segment_softmax
from hypergraphs_jax.models.contract import Encoding
from hypergraphs_jax.models.msgat import kernels
from hypergraphs_jax.models.msgat.inputs import InstanceBatch
from hypergraphs_jax.models.msgat.settings import MSGATSettings
from hypergraphs_jax.models.table_branch import TableBranch
from hypergraphs_jax.noise import dropout, glorot, uniform
from hypergraphs_jax.poincare import tangent_add_weights
from hypergraphs_jax.sparse import sparse_product


def _softmax(logits: Array, segment: Array, mask: Array) -> Array:
    """Over each group's instances, ``[W, R]``.

    It is a softmax within each block, times one across blocks: segment operations are slow, and
    this way they run over W times fewer entries.
    """
    logits = jnp.where(mask, logits, jnp.finfo(logits.dtype).min)
    peak = lax.stop_gradient(logits).max(axis=0)
    weights = jnp.exp(logits - peak[None])
    total = weights.sum(axis=0)
    share = segment_softmax(peak + jnp.log(total), segment, len(segment), mask[0])
    return weights * (share / total)[None]


def _swap(x: Array) -> Array:
    """Scalars are held as ``[..., W, R]``: only a long last axis is vectorised."""
    return kernels.settled(x.swapaxes(-1, -2))


def _prior(batch: InstanceBatch) -> Array:
    """An instance's share starts in proportion to its edges' weights: the logits, ``[L, W, R]``."""
    if batch.log_weights is None:
        return jnp.zeros((len(batch.metapath), 1, 1))
    return _swap(jnp.asarray(batch.log_weights))


def _by_group(batch: InstanceBatch, blocks: Array) -> Array:
    """Sums over each group's blocks: ``[L·R, ...]`` to ``[B·M, ...]``."""
    rows, metapaths = batch.present.shape
    group = (batch.row * metapaths + batch.metapath[:, None]).ravel()
    return jax.ops.segment_sum(blocks, group, rows * metapaths, mode="promise_in_bounds")


def attend(
    squares: Array,
    products: Array,
    bias_products: Array,
    segment: Array,
    mask: Array,
    c: Array,
    prior: Array | float = 0.0,
) -> tuple[Array, Array, Array]:
    """Attention over the instances of one metapath, in its space of curvature -c (Eq. 3 to 5).

    ``squares`` is |u|², ``[W, R]``. ``products`` ``[1 + K, W, R]`` and ``bias_products``
    ``[1 + K]`` are the inner products of u and of b with b and each head's attention vector.
    ``prior``, ``[W, R]``, is added to every head's logits.
    Returns the weights α, ``[K, W, R]``, zero on padding, and the factors A and B, ``[W, R]``.
    """
    a, b = map(kernels.settled, tangent_add_weights(squares, products[0], bias_products[0], c))

    def head(of_u: Array, of_b: Array) -> Array:
        return _softmax(a * of_u + b * of_b + prior, segment, mask)

    return jax.vmap(head)(products[1:], bias_products[1:]), a, b


class MSGAT(nn.Module):
    """Maps an `InstanceBatch` to embeddings ``[B, width]``.

    Its attention is ``"metapath"``, β ``[B, M]``, and ``"instance"``, α ``[K, L, R, W]``.
    With ``train=True`` it needs a ``"dropout"`` key. It sows ``"instances"``, u ``[L·R·W, d]``, and
    ``"metapaths"``, each one's embedding ``[B, M, K·d]``, as intermediates. ``forward_mode`` gives
    up the hand-written gradients, so that `jax.jvp` and `jax.hessian` apply.
    """

    settings: MSGATSettings = MSGATSettings()
    forward_mode: bool = False

    def _kernel(self, kernel: Any) -> Any:
        return kernel.__wrapped__ if self.forward_mode else kernel

    def _project(self, batch: InstanceBatch, width: int, key: Array | None) -> Array:
        """W1·Wt·x for every node (Eq. 2 and 3)."""
        weights = self.param("projection", glorot, (batch.columns, width))
        weights = dropout(weights, self.settings.feature_dropout, key)
        starts = list(accumulate(batch.spaces, initial=0))
        for index, size in enumerate(batch.spaces if self.settings.feature_transform else ()):
            space = slice(starts[index], starts[index + 1])
            transform = self.param(f"transform_{index}", glorot, (size, size))
            weights = weights.at[space].set(transform @ weights[space])
        transposed = batch.sparse_transposed
        transposed = transposed._replace(lengths=transposed.lengths[: batch.columns])
        if self.forward_mode:
            table = batch.sparse.times(weights)
        else:
            table = sparse_product(batch.sparse, transposed, weights)
        for start, (nodes, values) in zip(starts, batch.dense, strict=False):
            projected = values @ weights[start : start + values.shape[1]]
            table = table.at[nodes].add(projected, mode="promise_in_bounds")
        return table

    def _curvatures(self, metapaths: int) -> Array:
        """c for each metapath."""
        if self.settings.variant == "euclid":
            return jnp.zeros(metapaths)
        start = nn.initializers.constant(jnp.log(self.settings.curvature))
        count = 1 if self.settings.variant == "single" else metapaths
        return jnp.broadcast_to(jnp.exp(self.param("log_curvature", start, (count,))), metapaths)

    def _encode(self, batch: InstanceBatch, table: Array) -> Array:
        """u for every instance (Eq. 1 to 3), from ``[n, copies, d]``.

        CONCAT gives each position a projection of its own.
        """
        copies, concat = table.shape[1], self.settings.variant == "concat"
        nodes = tuple(at.ravel() * copies + p % copies for p, at in enumerate(batch.nodes))
        divisor = jnp.array([1 if concat else length for length in batch.lengths], table.dtype)
        divisor = kernels.settled(jnp.repeat(divisor[batch.metapath], batch.nodes[0][0].size))
        flat = table.reshape(-1, table.shape[-1])
        return self._kernel(kernels.encode)(flat, nodes, divisor, batch.visits)

    def _pool(
        self, batch: InstanceBatch, alpha: Array, u: Array, of_u: Array, of_one: Array
    ) -> tuple[Array, Array]:
        """Each group's α-weighted sums of ``of_u``·u, ``[B·M, K, d]``, and of ``of_one``."""
        heads, _, width, _ = alpha.shape
        weights = kernels.settled(alpha * of_u[None]).swapaxes(-1, -2).reshape(heads, -1, width)
        ones = jnp.sum(alpha * of_one[None], axis=-2).reshape(heads, -1).T
        return _by_group(batch, self._kernel(kernels.pool)(weights, u)), _by_group(batch, ones)

    def _in_tangent_space(self, batch: InstanceBatch, u: Array, mask: Array) -> tuple[Array, Array]:
        """The paper's pooled instances, ``[B·M, K, d]``, and α (Eq. 3 to 6)."""
        width, heads, slots = self.settings.width, self.settings.heads, batch.nodes[0].shape
        bias = self.param("instance_bias", nn.initializers.zeros, (1, width))
        probes = jnp.concatenate([bias, self.param("instance_attention", glorot, (heads, width))])
        squares, products = self._kernel(kernels.inner_products)(u, probes)
        alpha, a, b = jax.vmap(attend, (0, 1, None, 0, 0, 0, 0), (1, 0, 0))(
            _swap(squares.reshape(slots)),
            _swap(products.reshape(-1, *slots)),
            jnp.sum(probes * bias, axis=-1),
            jnp.asarray(batch.segment),
            mask,
            self._curvatures(len(batch.lengths)).astype(u.dtype)[batch.metapath],
            _prior(batch),
        )
        pooled, of_bias = self._pool(batch, alpha, u, a, b)
        return pooled + of_bias[:, :, None] * bias[None], alpha

    def _by_distance(
        self, batch: InstanceBatch, u: Array, mask: Array, table: Array
    ) -> tuple[Array, Array]:
        """The gyromidpoint of the instances, weighted by their nearness to each head's query."""
        width, heads = self.settings.width, self.settings.heads
        c = self._curvatures(len(batch.lengths)).astype(u.dtype)
        lanes, blocks, _ = slots = batch.nodes[0].shape
        gate = self.param("query_gate", nn.initializers.ones, (heads * width,)).reshape(
            1, heads, -1
        )
        own = kernels.take_rows(table[:, 0], jnp.asarray(batch.nodes[0])[..., 0].ravel())
        query = nn.leaky_relu(own, kernels.SLOPE)[:, None] * gate
        query += self.param("instance_attention", glorot, (heads, width))[None]
        sharpness = jnp.exp(self.param("log_sharpness", nn.initializers.zeros, (heads,)))

        of_lane = c[batch.metapath][:, None, None]
        lifted = hyperboloid.lift(_swap(jnp.sum(u * u, axis=-1).reshape(slots)), of_lane)
        points = hyperboloid.Lifted(*map(kernels.settled, lifted))
        products = jnp.einsum(
            "rkd,rwd->krw", query, u.reshape(len(query), -1, width), precision=lax.Precision.HIGHEST
        )

        def head(qq: Array, uq: Array, sharpness: Array) -> Array:
            distance2 = hyperboloid.squared_distance(
                points, hyperboloid.lift(qq, of_lane), uq, of_lane
            )
            logits = kernels.settled(distance2) * (-sharpness / math.sqrt(width)) + _prior(batch)
            return jax.vmap(_softmax)(logits, jnp.asarray(batch.segment), mask)

        squares = jnp.sum(query * query, axis=-1).T.reshape(heads, lanes, 1, blocks)
        alpha = jax.vmap(head)(squares, _swap(products.reshape(heads, *slots)), sharpness)
        space, height = self._pool(batch, alpha, u, *points)
        return hyperboloid.midpoint(space, height, jnp.tile(c, len(batch.present))[:, None]), alpha

    def _within_metapaths(self, batch: InstanceBatch, key: Array | None) -> tuple[Array, Array]:
        """Each metapath's embedding in the tangent space, ``[B·M, K·d]``, and α (Eq. 1 to 7)."""
        width, (rows, metapaths) = self.settings.width, batch.present.shape
        copies = len(batch.nodes) if self.settings.variant == "concat" else 1
        table = self._project(batch, width * copies, key).reshape(-1, copies, width)
        u = self._encode(batch, table)
        mask = _swap(jnp.asarray(batch.nodes[0], u.dtype)) > 0
        if self.settings.geometry == "tangent":
            pooled, alpha = self._in_tangent_space(batch, u, mask)
        else:
            pooled, alpha = self._by_distance(batch, u, mask, table)
        h = nn.leaky_relu(pooled, kernels.SLOPE).reshape(rows, metapaths, -1)
        if not self.is_initializing():
            self.sow("intermediates", "instances", u)
            self.sow("intermediates", "metapaths", h)
        return h.reshape(rows * metapaths, -1), alpha.swapaxes(-1, -2)

    @nn.compact
    def __call__(self, batch: InstanceBatch, *, train: bool = False) -> Encoding:
        """Embed the batch's rows. A metapath of which a row has no instance gets weight zero."""
        with jax.default_matmul_precision(self.settings.matmul_precision):
            return self._embed(batch, train)

    def _embed(self, batch: InstanceBatch, train: bool) -> Encoding:
        width, rate = self.settings.width, self.settings.dropout
        key = self.make_rng("dropout") if train else None
        h, alpha = self._within_metapaths(batch, key)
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
        z = dropout(z, rate, key, 2)
        if batch.table:
            z = TableBranch(name="table")(z, batch.table, rate, key)
        return Encoding(z, jnp.zeros(len(z), z.dtype), attention)
