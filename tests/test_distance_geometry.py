from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hypergraphs_jax as hg
from hypergraphs_jax import hyperboloid
from hypergraphs_jax import poincare as ball
from tests.graphs import papers, shop, walks
from tests.test_msgat import PAPER, build, one_feature_space


def point(u, c):
    return ball.expmap0(u * hyperboloid.shrinkage(jnp.sum(u * u, -1, keepdims=True), c), c)


def gyromidpoint(x, weights, c):
    """Ungar's formula in the ball, for rows of weights."""
    factor = 2 / (1 - c * jnp.sum(x * x, -1))
    doubled = (weights * factor) @ x / jnp.maximum(weights @ (factor - 1), 1e-30)[..., None]
    return ball.expmap0(ball.logmap0(doubled, c) / 2, c)


@jax.jit
def fast(u, v, weights, c):
    x, y = (hyperboloid.lift(jnp.sum(w * w, -1), c) for w in (u, v))
    middle = hyperboloid.midpoint((weights * x.scale) @ u, weights @ x.height, c)
    return hyperboloid.squared_distance(x, y, jnp.sum(u * v, -1), c), middle


@pytest.mark.parametrize("c", [0.0, 1e-6, 1.0, 10.0])
@pytest.mark.parametrize("norm", [0, 1e-3, 1, 30, 1e4])
def test_float32_follows_the_ball_in_float64_at_any_norm(c, norm):
    rng = np.random.default_rng(0)
    u, v = (rng.normal(size=(2, 50, 4)) * norm).astype("f")
    v[:10], weights = u[:10], rng.dirichlet(np.full(50, 0.05), 20).astype("f")
    found = fast(u, v, weights, np.float32(c))
    gradients = jax.grad(lambda *a: sum(x.sum() for x in fast(*a)), (0, 1, 3))(u, v, weights, c)
    assert all(np.isfinite(gradient).all() for gradient in gradients)
    with jax.enable_x64():
        x, y = (point(w.astype(float), c) for w in (u, v))
        middle = ball.logmap0(gyromidpoint(x, weights.astype(float), c), c)
        for ours, exact in zip(found, [(ball.dist(x, y, c) / 2) ** 2, middle], strict=True):
            assert_allclose(ours, exact, atol=2e-3 * np.abs(exact).max())


def test_the_module_attends_by_distance_and_takes_gyromidpoints(float64):
    data, rows = one_feature_space(), np.arange(24)
    settings = replace(PAPER, geometry="distance")
    _, inputs, module, batch, params = build(hg.Visible(data.graph), settings, rows)
    sown = jax.jit(lambda: module.apply(params, batch, mutable="intermediates")[1])()
    p, path = params["params"], inputs.metapaths[2]
    c, weights = jnp.exp(p["log_curvature"][2]), p["transform_0"] @ p["projection"][:7]
    nodes = np.array(walks(data.graph, path, 3))
    x = [data.graph.nodes[t].features[nodes[:, i]] @ weights for i, t in enumerate(path.types)]
    points, heads = point(jax.nn.leaky_relu(sum(x) / 3), c), []
    for k, gate in enumerate(p["query_gate"].reshape(2, 5)):
        query = point(jax.nn.leaky_relu(x[0][0]) * gate + p["instance_attention"][k], c)
        logits = -((ball.dist(points, query, c) / 2) ** 2) * jnp.exp(p["log_sharpness"][k]) / 5**0.5
        middle = gyromidpoint(points, jax.nn.softmax(logits), c)
        heads.append(jax.nn.leaky_relu(ball.logmap0(middle, c)))
    assert_allclose(sown["intermediates"]["metapaths"][0][3, 2], np.hstack(heads), atol=1e-8)


@pytest.mark.slow
def test_it_learns_classes_and_links_and_moves_its_curvatures():
    options = {
        "model": "msgat",
        "geometry": "distance",
        "hops": 2,
        "width": 8,
        "learning_rate": 0.02,
    }
    run = hg.fit(papers(), epochs=80, mix_baselines=False, **options)
    assert run.metrics["test"]["macro_f1"] > 0.8
    assert np.ptp(run.params[0]["towers_0"]["log_curvature"]) > 0.01
    light = {"dropout": 0, "feature_dropout": 0.2, "path_dropout": 0}
    run = hg.fit(shop(users=400), pair_features=False, folds=9, **light, **options)
    assert run.metrics["test"]["roc_auc"] > 0.75
    assert run.params[0]["head"]["log_curvature"] != 0
