"""Dropout and initial weights from a counter hash.

On a CPU, JAX's default generator costs as much as the matrix products that it perturbs, and takes
long to compile. A few integer operations per element fuse into their consumer instead.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax


def _scramble(bits: Array) -> Array:
    """MurmurHash3's 32-bit finaliser."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)


def uniform(key: Array, shape: Sequence[int], salt: int = 0) -> Array:
    """Float32 numbers in [0, 1). Each ``salt`` gives an independent stream from the same key."""
    words = jax.random.key_data(key)
    counter = lax.iota(jnp.uint32, math.prod(shape)).reshape(shape)
    stream = words[0] + jnp.uint32(salt * 0x632BE5AB % 2**32)
    bits = _scramble((counter + stream) * jnp.uint32(0x9E3779B1) ^ words[-1])
    return (bits >> 8).astype(jnp.int32).astype(jnp.float32) * 2.0**-24


def is_zero(rate: float | Array) -> bool:
    """Whether a rate is known to be zero, so that its work can be left out. No tracer is."""
    return isinstance(rate, float) and rate == 0


def dropout(x: Array, rate: float | Array, key: Array | None, salt: int = 0) -> Array:
    """Zero a share ``rate`` of the entries and rescale the rest. With no key, change nothing."""
    if key is None or is_zero(rate):
        return x
    return jnp.where(uniform(key, x.shape, salt) >= rate, x * (1 / (1 - rate)), 0)


def glorot(key: Array, shape: Sequence[int], dtype: Any = jnp.float32) -> Array:
    """Glorot's uniform initialiser over the last two axes."""
    limit = math.sqrt(6 / sum(shape[-2:]))
    return ((2 * uniform(key, shape) - 1) * limit).astype(dtype)
