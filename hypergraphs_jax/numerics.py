"""Even functions taken as functions of x², so that they are smooth at zero.

The gradient of a norm is 0/0 at the origin. Each function here uses its Taylor series near zero
and never takes the root there, so a zero vector or a zero curvature needs no special case.
"""

import math
from collections.abc import Callable, Sequence

import jax.numpy as jnp
from jax import Array

# Below this x², seven terms are exact to 1e-14. Above it, the closed forms' float32 derivatives
# lose no more than two digits to cancellation.
_SERIES_BELOW = 0.01
_LOG_2 = 0.6931471805599453


def _even(x2: Array, series: Sequence[float], closed: Callable[[Array], Array]) -> Array:
    near = x2 < _SERIES_BELOW
    # Each branch sees only arguments where it is finite: a NaN in the unused branch of a
    # `where` would still reach the gradient.
    small = jnp.minimum(x2, 2 * _SERIES_BELOW)
    total = small * series[-1] + series[-2]
    for coefficient in reversed(series[:-2]):
        total = total * small + coefficient
    return jnp.where(near, total, closed(jnp.sqrt(jnp.maximum(x2, _SERIES_BELOW / 2))))


def tanh_ratio(x2: Array) -> Array:
    """tanh(x) / x."""
    series = (1, -1 / 3, 2 / 15, -17 / 315, 62 / 2835, -1382 / 155925, 21844 / 6081075)
    return _even(x2, series, lambda x: jnp.tanh(x) / x)


def artanh_ratio(x2: Array) -> Array:
    """artanh(x) / x, for x < 1."""
    return _even(x2, [1 / (2 * k + 1) for k in range(7)], lambda x: jnp.arctanh(x) / x)


def arsinh_ratio(x2: Array) -> Array:
    """arsinh(x) / x."""
    series = (1, -1 / 6, 3 / 40, -5 / 112, 35 / 1152, -63 / 2816, 231 / 13312)
    return _even(x2, series, lambda x: jnp.log1p(x + x * x / (1 + jnp.sqrt(1 + x * x))) / x)


def sinh_ratio(x2: Array) -> Array:
    """sinh(x) / x."""
    return _even(x2, [1 / math.factorial(2 * k + 1) for k in range(7)], lambda x: jnp.sinh(x) / x)


def log_cosh(x2: Array) -> Array:
    """log cosh(x), without overflow."""
    series = (0, 1 / 2, -1 / 12, 1 / 45, -17 / 2520, 31 / 14175, -691 / 935550)
    return _even(x2, series, lambda x: x + jnp.log1p(jnp.exp(-2 * x)) - _LOG_2)


def safe_sqrt(x2: Array) -> Array:
    """The root, with gradient 0 in place of infinity at zero."""
    positive = x2 > 0
    return jnp.where(positive, jnp.sqrt(jnp.where(positive, x2, 1)), 0)
