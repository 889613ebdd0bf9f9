"""The passes over the ``[instances, d]`` array, which set the cost of a step.

Each has its gradient written out, in forms that XLA fuses into single loops. Barriers keep XLA
from recomputing a per-instance scalar once for each of the d columns.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from hypergraphs_jax.sparse import SparseRows, fast_times

SLOPE = 0.01  # of LeakyReLU
_EXACT = lax.Precision.HIGHEST


def settled(x: Array) -> Array:
    """``x``, computed once, and its gradient too.

    XLA's CPU backend fuses across `lax.optimization_barrier`, but it will not repeat a division
    in each consumer. The barrier hides that this one is by one.
    """
    return x / lax.optimization_barrier(jnp.ones_like(x))


def take_rows(table: Array, index: Array) -> Array:
    """``table[index]`` for indices known to be in range."""
    return table.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


@jax.custom_vjp
def encode(table: Array, nodes: tuple[Array, ...], divisor: Array, visits: SparseRows) -> Array:
    """LeakyReLU(the sum of each instance's rows / divisor), ``[I, d]``.

    ``nodes`` holds an index ``[I]`` per position, and ``visits`` is their transpose.
    """
    total = jnp.asarray(sum(take_rows(table, index) for index in nodes))
    # Ending on a division keeps the gathers in one loop. See `settled`.
    return total / jnp.where(total >= 0, divisor[:, None], divisor[:, None] * (1 / SLOPE))


def _encode_forward(table: Array, nodes: tuple, divisor: Array, visits: SparseRows) -> tuple:
    u = encode(table, nodes, divisor, visits)
    return u, (u, divisor, visits)


def _encode_backward(saved: tuple, du: Array) -> tuple:
    u, divisor, visits = saved
    scaled = jnp.where(u >= 0, du, SLOPE * du) / divisor[:, None]
    return fast_times(visits, scaled), None, None, None


encode.defvjp(_encode_forward, _encode_backward)


@jax.custom_vjp
def inner_products(u: Array, probes: Array) -> tuple[Array, Array]:
    """|u|², ``[I]``, and u's inner product with each of the probes ``[P, d]``, ``[P, I]``."""
    products = jnp.einsum("pd,id->pi", probes, u, precision=_EXACT)
    return jnp.sum(u * u, axis=-1), products


def _products_backward(saved: tuple, cotangents: tuple) -> tuple:
    u, probes = saved
    squares, products = map(settled, cotangents)
    du = sum(each[:, None] * probe[None] for each, probe in zip(products, probes, strict=True))
    return du + 2 * squares[:, None] * u, jnp.matmul(products, u, precision=_EXACT)


inner_products.defvjp(
    lambda u, probes: (inner_products(u, probes), (u, probes)), _products_backward
)


@jax.custom_vjp
def pool(weights: Array, u: Array) -> Array:
    """Each head's weighted sum over each block: ``[K, R, W]``, ``[R·W, d]`` to ``[R, K, d]``."""
    _, blocks, width = weights.shape
    weights, u = settled(weights.transpose(1, 0, 2)), u.reshape(blocks, width, -1)
    return jnp.asarray(sum(weights[:, :, w, None] * u[:, None, w] for w in range(width)))


def _pool_backward(saved: tuple, pooled: Array) -> tuple:
    weights, u = saved
    weights = settled(weights)
    du = sum(head[:, :, None] * pooled[:, None, k] for k, head in enumerate(weights))
    blocks = u.reshape(*weights.shape[1:], -1)
    return jnp.einsum("rkd,rwd->krw", pooled, blocks, precision=_EXACT), jnp.reshape(du, u.shape)


pool.defvjp(lambda weights, u: (pool(weights, u), (weights, u)), _pool_backward)
