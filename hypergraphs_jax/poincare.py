"""The Poincaré ball of curvature -c (MSGAT, Definitions 1 to 5).

Points and tangent vectors are ``[..., d]``. ``c`` is a scalar or has the leading shape ``[...]``;
leading axes broadcast. ``c = 0`` is the Euclidean limit. Every function is pure, and its values
and gradients are finite at the origin, at ``x = y`` and at the boundary. A point on or beyond the
boundary counts as lying just inside it.
"""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from hypergraphs_jax.numerics import arsinh_ratio, artanh_ratio, log_cosh, safe_sqrt, tanh_ratio

__all__ = [
    "activation",
    "dist",
    "expmap",
    "expmap0",
    "logmap",
    "logmap0",
    "mobius_add",
    "mobius_matvec",
    "project",
    "tangent_add",
    "tangent_add_weights",
]

# How far inside the boundary c|x|² is kept, in units of rounding: enough that the rounding of a
# sum of squares cannot push a projected point back out.
_MARGIN_IN_EPS = 16
# Beyond exp(20), arsinh(x) and log(2x) agree in float64, and x² still fits float32.
_LARGEST_LOG_SCALE = 20.0
# Caps factors that multiply an exact zero, whose true size would overflow float32.
_LARGEST_EXPONENT = 30.0
# Stands in for zero under a logarithm or a reciprocal root.
_TINY = 1e-24


def _dot(x: Array, y: Array) -> Array:
    # Multiply and sum: accelerators round the inputs of a matrix product to fewer bits.
    return jnp.sum(x * y, axis=-1, keepdims=True)


def _aligned(c: ArrayLike, *vectors: ArrayLike) -> tuple[Array, ...]:
    """``c`` as ``[..., 1]`` and the vectors, all with one floating type and one rank."""
    arrays = [jnp.asarray(vector) for vector in vectors]
    dtype = jnp.result_type(*arrays, float)
    arrays = [jnp.asarray(c, dtype)[..., None], *(array.astype(dtype) for array in arrays)]
    rank = max(array.ndim for array in arrays)
    return tuple(lax.broadcast_to_rank(array, rank) for array in arrays)


def _rim(x: Array) -> float:
    """The largest c|x|² that a point may have."""
    return 1 - _MARGIN_IN_EPS * float(jnp.finfo(x.dtype).eps)


def _radius2(x: Array, c: Array) -> Array:
    return jnp.minimum(c * _dot(x, x), _rim(x))


def _inside(x: Array, c: Array) -> Array:
    return x * lax.rsqrt(jnp.maximum(c * _dot(x, x) / _rim(x), 1))


def project(x: ArrayLike, c: ArrayLike) -> Array:
    """Pull points on or beyond the boundary to just inside it. Others stay as they are."""
    c, x = _aligned(c, x)
    return _inside(x, c)


def mobius_add(x: ArrayLike, y: ArrayLike, c: ArrayLike) -> Array:
    """x ⊕ y (Definition 2), arranged around x + y so that nothing cancels in (-x) ⊕ x."""
    c, x, y = _aligned(c, x, y)
    x, y = _inside(x, c), _inside(y, c)
    room_x, room_y = 1 - _radius2(x, c), 1 - _radius2(y, c)
    spread = c * _dot(x + y, x + y)
    return _inside((room_x * (x + y) + spread * x) / (room_x * room_y + spread), c)


def expmap0(v: ArrayLike, c: ArrayLike) -> Array:
    """The point reached from the origin along the tangent vector ``v`` (Definition 3)."""
    c, v = _aligned(c, v)
    return _inside(v * tanh_ratio(c * _dot(v, v)), c)


def logmap0(y: ArrayLike, c: ArrayLike) -> Array:
    """The tangent vector at the origin that reaches ``y``: the inverse of `expmap0`."""
    c, y = _aligned(c, y)
    return _inside(y, c) * artanh_ratio(_radius2(y, c))


def expmap(x: ArrayLike, v: ArrayLike, c: ArrayLike) -> Array:
    """The point reached from ``x`` along the tangent vector ``v`` (Definition 3)."""
    column, x, v = _aligned(c, x, v)
    return mobius_add(x, expmap0(v / (1 - _radius2(x, column)), c), c)


def logmap(x: ArrayLike, y: ArrayLike, c: ArrayLike) -> Array:
    """The tangent vector at ``x`` that reaches ``y``: the inverse of `expmap`. Zero at y = x."""
    column, x, y = _aligned(c, x, y)
    return (1 - _radius2(x, column)) * logmap0(mobius_add(-x, y, c), c)


def activation(function: Callable[[Array], Array], x: ArrayLike, c: ArrayLike) -> Array:
    """Apply a Euclidean function in the tangent space at the origin (Definition 5)."""
    return expmap0(function(logmap0(x, c)), c)


def mobius_matvec(m: ArrayLike, x: ArrayLike, c: ArrayLike) -> Array:
    """M ⊗ x (Definition 4), for ``m`` of shape ``[..., d_out, d]``."""

    def multiply(v: Array) -> Array:
        return jnp.einsum("...oi,...i->...o", m, v, precision=lax.Precision.HIGHEST)

    return activation(multiply, x, c)


def dist(x: ArrayLike, y: ArrayLike, c: ArrayLike) -> Array:
    """Geodesic distance, ``[...]``. It is 2|x - y| at c = 0. Its gradient at x = y is zero."""
    c, x, y = _aligned(c, x, y)
    difference = _inside(x, c) - _inside(y, c)
    chord2 = _dot(difference, difference) / ((1 - _radius2(x, c)) * (1 - _radius2(y, c)))
    return (2 * safe_sqrt(chord2) * arsinh_ratio(c * chord2))[..., 0]


def _stretch(y2: Array, log_scale: Array) -> Array:
    """r / y, where sinh r = y·exp(log_scale)."""
    held = jnp.minimum(log_scale, _LARGEST_LOG_SCALE)
    scale = jnp.exp(held)
    rest = (log_scale - held) * lax.rsqrt(jnp.maximum(y2, _TINY))
    return scale * arsinh_ratio(y2 * scale * scale) + rest


def tangent_add_weights(uu: Array, uv: Array, vv: Array, c: Array) -> tuple[Array, Array]:
    """The scalars (A, B) with ``tangent_add(u, v, c) = A·u + B·v``, from three inner products.

    This is what MSGAT computes per instance. Inner products cannot resolve the angle between
    long, nearly opposite vectors; `tangent_add` has the vectors, and can.
    """
    p2, q2 = 4 * c * uu, 4 * c * vv
    log_cosh_p, ratio_q, half = log_cosh(p2), tanh_ratio(q2), tanh_ratio(p2 / 4)
    ratio_p = half / (1 + half * half * p2 / 4)
    a = ratio_p * (1 + 2 * c * half * ratio_q * uv)
    b = ratio_q * jnp.exp(-log_cosh_p)
    y2 = jnp.maximum(a * a * p2 + 8 * c * a * b * uv + b * b * q2, 0)
    stretch = _stretch(y2, log_cosh_p + log_cosh(q2))
    return stretch * a, stretch * b


def _halves(x: Array) -> tuple[Array, Array]:
    """Two terms that sum to ``x``, short enough that their products are exact."""
    info = jnp.finfo(x.dtype)
    high = lax.stop_gradient(lax.reduce_precision(x, info.nexp, (info.nmant - 1) // 2))
    return high, x - high


def _perpendicular(v: Array, u: Array) -> Array:
    """The part of ``v`` across ``u``, accurate even when it is as small as v's rounding."""
    uu = _dot(u, u)
    for k in _halves(_dot(u, v) / uu):
        for part in _halves(u):
            v = v - k * part
    return v - _dot(u, v) / uu * u


def _add_opposed(u: Array, v: Array, c: Array) -> Array:
    """`tangent_add` for long vectors at an obtuse angle θ, with P = 2√c|u| and Q = 2√c|v|.

    The result t has length r / (2√c), where sinh r · t/|t| is
    (sinh(P - Q) + cosh P·sinh Q·(1 + cos θ))·û + sinh Q·(the part of v/|v| across u).
    """
    norm_u, norm_v, root = jnp.sqrt(_dot(u, u)), jnp.sqrt(_dot(v, v)), 2 * jnp.sqrt(c)
    p, q = root * norm_u, root * norm_v
    gap = root * _dot(u - v, u + v) / (norm_u + norm_v)
    sign = jnp.where(gap < 0, -1, 1).astype(u.dtype)
    across = _perpendicular(v, u) / norm_v
    sin2 = _dot(across, across)
    bend = sin2 / (1 - _dot(u, v) / (norm_u * norm_v))

    # Every term is divided by exp(Q + lead), the size of the largest.
    first = jnp.where(gap < 0, -p, p - 2 * q)
    log_sin2 = jnp.where(sin2 > _TINY, jnp.log(jnp.maximum(sin2, _TINY)), -jnp.inf)
    lead = lax.stop_gradient(jnp.maximum(first, jnp.maximum(p + log_sin2, log_sin2 / 2)))
    log_scale = lax.stop_gradient(jnp.where(lead == first, sign * gap, q + lead))
    log_scale = log_scale + (q - lax.stop_gradient(q))
    sinh_q, cosh_p = -jnp.expm1(-2 * q) / 2, (1 + jnp.exp(-2 * p)) / 2
    along = (
        -sign * jnp.expm1(-2 * sign * gap) / 2 * jnp.exp(jnp.where(lead < first, 0, first - lead))
    )
    along += cosh_p * sinh_q * bend * jnp.exp(jnp.minimum(p - lead, 2 * _LARGEST_EXPONENT))
    y = along * u / norm_u + sinh_q * jnp.exp(jnp.minimum(-lead, _LARGEST_EXPONENT)) * across
    return y * _stretch(_dot(y, y), log_scale) / root


def tangent_add(u: ArrayLike, v: ArrayLike, c: ArrayLike) -> Array:
    """``logmap0(mobius_add(expmap0(u), expmap0(v)))`` without entering the ball.

    The ball's boundary swallows every norm above about 7/√c in float32. This form stays
    accurate at any norm, and is ``u + v`` at c = 0.
    """
    c, u, v = _aligned(c, u, v)
    uu, uv, vv = _dot(u, u), _dot(u, v), _dot(v, v)
    opposed = (uv < -0.5 * jnp.sqrt(uu * vv)) & (c * jnp.minimum(uu, vv) > 1 / 64)
    # Each branch gets harmless arguments where the other one answers.
    a, b = tangent_add_weights(uu, jnp.where(opposed, 0, uv), vv, c)
    stand_ins = jnp.where(opposed, u, 1), jnp.where(opposed, v, -1), jnp.where(opposed, c, 1)
    return jnp.where(opposed, _add_opposed(*stand_ins), a * u + b * v)
