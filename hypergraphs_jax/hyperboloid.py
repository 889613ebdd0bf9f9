"""Distances and gyromidpoints of points given as tangent vectors at the ball's origin.

They are computed on the hyperboloid, from inner products alone, so no point nears a boundary. Every
function is smooth in c and is its Euclidean twin at c = 0. Lengths are in the tangent vectors'
units, which is half of `poincare.dist`.
"""

import math
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from hypergraphs_jax.numerics import arsinh_ratio, artanh_ratio, sinh_ratio, tanh_ratio

# The farthest that a point may lie from the origin, at curvature -1. Rounding errors grow as
# cosh² of this, so in float32 they stay near 1e-3.
RADIUS = 5.0


class Lifted(NamedTuple):
    """The point of a tangent vector u: ``scale``·u in space, and 1 + 4c·``height`` in time."""

    scale: Array
    height: Array


def shrinkage(uu: Array, c: Array) -> Array:
    """The factor that brings a vector of squared length ``uu`` smoothly within `RADIUS`."""
    return tanh_ratio(4 * c * uu / RADIUS**2)


def lift(uu: Array, c: Array) -> Lifted:
    """``expmap0(shrinkage·u)``, from |u|²."""
    shrink = shrinkage(uu, c)
    length2 = uu * shrink * shrink
    ratio = sinh_ratio(c * length2)
    chord2 = length2 * ratio * ratio
    return Lifted(shrink * ratio * jnp.sqrt(1 + c * chord2), chord2 / 2)


def squared_distance(x: Lifted, y: Lifted, uv: Array, c: Array) -> Array:
    """Between two points whose tangent vectors have the inner product ``uv``."""
    half = x.height + y.height + 4 * c * x.height * y.height - x.scale * y.scale * uv
    chord2 = 2 * jnp.maximum(half, 0)
    return chord2 * arsinh_ratio(c * chord2) ** 2


def midpoint(space: Array, height: Array, c: Array) -> Array:
    """``logmap0`` of a weighted gyromidpoint, ``[..., d]``.

    ``space`` ``[..., d]`` and ``height`` ``[...]`` are the points' weighted means.
    """
    klein = space / (1 + 4 * c * height)[..., None]
    speed2 = jnp.minimum(4 * c * jnp.sum(klein * klein, axis=-1), math.tanh(RADIUS) ** 2)
    return klein * artanh_ratio(speed2)[..., None]
