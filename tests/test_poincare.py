import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from hypergraphs_jax import numerics
from hypergraphs_jax import poincare as ball

CURVATURES = [0.0, 1e-6, 0.3, 1.0, 100.0]


def unit(rng, *shape):
    x = rng.normal(size=shape)
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


@pytest.fixture(params=[("float32", 2e-4), ("float64", 1e-11)], ids=lambda pair: pair[0])
def precision(request):
    with jax.enable_x64(request.param[0] == "float64"), jax.numpy_rank_promotion("raise"):
        yield request.param


@pytest.mark.parametrize("c", CURVATURES)
def test_algebraic_laws(c, precision):
    dtype, tolerance = precision
    rng = np.random.default_rng(0)
    radius = min(1 / np.sqrt(c), 3) if c else 3
    x, y, z = (unit(rng, 3, 200, 5) * rng.uniform(0, 0.8, (3, 200, 1)) * radius).astype(dtype)
    m, n = (rng.normal(size=(2, 5, 5)) / 4).astype(dtype)

    def same(a, b):
        assert a.dtype == dtype
        assert_allclose(a, b, atol=tolerance * radius, rtol=tolerance)

    def add(a, b):
        return ball.mobius_add(a, b, c)

    same(add(x, 0 * x), x)
    same(add(0 * x, x), x)
    same(add(-x, x), 0 * x)
    same(add(-x, add(x, y)), y)
    same(-add(x, y), add(-x, -y))
    same(ball.expmap0(ball.logmap0(x, c), c), x)
    same(ball.expmap(x, ball.logmap(x, y, c), c), y)
    same(ball.expmap(0 * x, y, c), ball.expmap0(y, c))
    same(ball.dist(x, y, c), ball.dist(y, x, c))
    same(ball.dist(add(z, x), add(z, y), c), ball.dist(x, y, c))
    length = np.linalg.norm(ball.logmap(x, y, c), axis=-1)
    same(ball.dist(x, y, c), 2 * length / (1 - c * (x * x).sum(-1)))
    assert (ball.dist(x, z, c) <= ball.dist(x, y, c) + ball.dist(y, z, c) + tolerance).all()
    same(ball.mobius_matvec(m, ball.mobius_matvec(n, x, c), c), ball.mobius_matvec(m @ n, x, c))
    same(ball.activation(lambda v: 2 * v, x, c), add(x, x))
    same(ball.tangent_add(x, y, c), ball.logmap0(add(ball.expmap0(x, c), ball.expmap0(y, c)), c))


def test_definitions_as_the_paper_writes_them(float64):
    x, y, c = np.array([0.3, -0.2, 0.1]), np.array([-0.1, 0.5, 0.4]), 1.7
    top = (1 + 2 * c * x @ y + c * y @ y) * x + (1 - c * x @ x) * y
    assert_allclose(ball.mobius_add(x, y, c), top / (1 + 2 * c * x @ y + c**2 * (x @ x) * (y @ y)))
    norm = np.sqrt(c) * np.linalg.norm(y)
    assert_allclose(ball.expmap0(y, c), np.tanh(norm) * y / norm)
    step = np.tanh(norm / (1 - c * x @ x)) * y / norm
    assert_allclose(ball.expmap(x, y, c), ball.mobius_add(x, step, c))


@pytest.mark.parametrize(
    "name",
    ["mobius_add", "expmap", "logmap", "dist", "tangent_add", "expmap0", "logmap0", "matvec"],
)
def test_values_and_gradients_are_finite_everywhere(name):
    function = {
        "expmap0": lambda x, y, c: ball.expmap0(x, c),
        "logmap0": lambda x, y, c: ball.logmap0(x, c),
        "matvec": lambda x, y, c: ball.mobius_matvec(jnp.outer(y, y), x, c),
    }.get(name) or getattr(ball, name)
    cases = []
    for c in CURVATURES:
        edge = np.array([0.6, 0.8, 0]) / np.sqrt(c or 1)
        points = [0 * edge, 1e-20 * edge, 0.5 * edge, edge, -edge, edge[::-1]]
        points += [sign * np.array([30.0, 40, 0]) for sign in (1, -1, -0.5)]
        cases += [(x, y, c) for x in points for y in points]
    arguments = [np.array(column, np.float32) for column in zip(*cases, strict=True)]
    both = jax.value_and_grad(lambda *a: function(*a).sum(), (0, 1, 2))
    for leaf in jax.tree.leaves(jax.jit(jax.vmap(both))(*arguments)):
        assert np.isfinite(leaf).all()


def test_leading_axes_and_curvatures_broadcast():
    rng = np.random.default_rng(0)
    x, y, c = unit(rng, 4, 1, 3) / 3, unit(rng, 2, 3) / 3, np.array([0.5, 2.0])
    assert_allclose(ball.mobius_add(x, y, c)[3, 1], ball.mobius_add(x[3, 0], y[1], 2.0), rtol=1e-6)
    assert ball.dist(x, y, c).shape == (4, 2)


def exact_tangent_add(u, v, c):
    """The three maps, literally, with enough digits to stay off the boundary."""
    u, v, c = mpmath.matrix(u.tolist()), mpmath.matrix(v.tolist()), mpmath.mpf(float(c))

    def radial(function, w):
        size = mpmath.sqrt(c) * mpmath.norm(w)
        return w * function(size) / size if size else w

    x, y = radial(mpmath.tanh, u), radial(mpmath.tanh, v)
    xy, xx, yy = mpmath.fdot(x, y), mpmath.fdot(x, x), mpmath.fdot(y, y)
    point = ((1 + 2 * c * xy + c * yy) * x + (1 - c * xx) * y) / (1 + 2 * c * xy + c * c * xx * yy)
    return np.array([float(value) for value in radial(mpmath.atanh, point)])


@pytest.mark.parametrize("jit", [False, True])
@pytest.mark.parametrize("angle", ["any", "aligned", "nearly opposite", "opposite", "cancelling"])
def test_tangent_add_in_float32_matches_high_precision(angle, jit):
    rng, count = np.random.default_rng(1), 150
    u, v = unit(rng, 2, count, 6)
    nudge = v * 10 ** rng.uniform(-7, 0, (count, 1))
    v = {"any": v, "aligned": u + nudge, "opposite": -u}.get(angle, nudge - u)
    norms = np.where(rng.random((2, count, 1)) < 0.4, 10 ** rng.uniform(-4, 1, (2, count, 1)), 0)
    norms += (norms == 0) * rng.uniform(1, 50, norms.shape)
    if angle == "cancelling":
        norms[1] = norms[0] * (1 - 10 ** rng.uniform(-6, -1, (count, 1)))
    u, v = (norms * [u, v / np.linalg.norm(v, axis=1, keepdims=True)]).astype(np.float32)
    c = rng.choice([0, 1e-6, 1e-3, 0.1, 1, 10, 100], count).astype(np.float32)
    with mpmath.workdps(1000):
        exact = np.array([exact_tangent_add(*case) for case in zip(u, v, c, strict=True)])
    result = (jax.jit(ball.tangent_add) if jit else ball.tangent_add)(u, v, c)
    assert result.dtype == np.float32
    error = np.linalg.norm(result - exact, axis=1) / np.maximum(np.linalg.norm(exact, axis=1), 1)
    assert error.max() < 1e-5


def test_tangent_add_has_the_gradients_of_the_literal_maps(float64):
    def literal(u, v, c):
        return ball.logmap0(ball.mobius_add(ball.expmap0(u, c), ball.expmap0(v, c), c), c)

    u, v = np.random.default_rng(2).normal(size=(2, 60, 2))
    u[0], v[1], v[2], v[3] = 0, 0, -u[2], -0.5 * u[3]
    fast, slow = (
        jax.jit(jax.vmap(jax.jacobian(f, (0, 1, 2)), (0, 0, None)))(u, v, 0.7)
        for f in (ball.tangent_add, literal)
    )
    for a, b in zip(fast, slow, strict=True):
        assert_allclose(a, b, atol=1e-9)


def test_series_meet_their_closed_forms(float64):
    x = np.linspace(0.01, 0.9, 300)
    assert_allclose(numerics.tanh_ratio(x * x), np.tanh(x) / x, rtol=1e-13)
    assert_allclose(numerics.artanh_ratio(x * x), np.arctanh(x) / x, rtol=1e-13)
    assert_allclose(numerics.arsinh_ratio(x * x), np.arcsinh(x) / x, rtol=1e-13)
    assert_allclose(numerics.log_cosh(x * x), np.log(np.cosh(x)), atol=1e-15)
