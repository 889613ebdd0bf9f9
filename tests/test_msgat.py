from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose

import hypergraphs_jax as hg
from hypergraphs_jax import poincare as ball
from hypergraphs_jax.models.msgat import PRESETS, MSGATInputs
from tests.graphs import papers, shuffled, walks

PATHS = ("paper-author", "paper-author-paper", "paper-[cites]-paper-venue")
PAPER = replace(PRESETS["paper"], width=5, heads=2, metapaths=PATHS)
DEFAULT = replace(PRESETS["default"], width=8, predict_cap=6, hops=2)


def one_feature_space():
    data, rng = papers(24), np.random.default_rng(3)
    nodes = {
        name: hg.Nodes.of(each.ids, rng.normal(size=(len(each), 7)))
        for name, each in data.graph.nodes.items()
    }
    return hg.Dataset(hg.Graph(nodes, data.graph.relations), data.task)


def build(visible, settings, rows):
    inputs, module = MSGATInputs(visible, "paper", settings), hg.MSGAT(settings)
    batch, rng = inputs.batch(rows), np.random.default_rng(0)
    shapes = jax.eval_shape(module.init, jax.random.key(0), batch)
    params = jax.tree.map(lambda leaf: jnp.asarray(rng.normal(size=leaf.shape) * 0.4), shapes)
    return inputs.state, inputs, module, batch, params


def literal(params, graph, paths, rows, variant):
    """Eq. 1 to 11 as the paper writes them, within the ball, over every instance."""
    p, owners = params["params"], np.arange(len(rows))
    positions = max(len(path.types) for path in paths)
    g, present = [], []
    for index, path in enumerate(paths):
        c = (
            0.0
            if variant == "euclid"
            else jnp.exp(p["log_curvature"][index * (variant != "single")])
        )
        found = [walks(graph, path, row) for row in rows]
        member = owners[:, None] == np.repeat(owners, list(map(len, found)))
        nodes = np.array([walk for each in found for walk in each])
        x = [graph.nodes[t].features[nodes[:, i]].astype(float) for i, t in enumerate(path.types)]
        w_t, w_1 = p["transform_0"].T, p["projection"][:7].T
        if variant == "concat":
            x = np.concatenate(x + [0 * x[0]] * (positions - len(x)), axis=1)
            w_t, w_1 = jnp.kron(jnp.eye(positions), w_t), jnp.hstack(jnp.split(w_1, positions))
        else:
            x = np.mean(x, axis=0)  # Eq. 1
        x = ball.mobius_matvec(w_t, ball.expmap0(x, c), c)  # Eq. 2
        h = ball.activation(jax.nn.leaky_relu, ball.mobius_matvec(w_1, x, c), c)
        t = ball.logmap0(ball.mobius_add(h, ball.expmap0(p["instance_bias"], c), c), c)  # Eq. 3
        heads = []
        for a in p["instance_attention"]:
            alpha = jax.nn.softmax(jnp.broadcast_to(t @ a, member.shape), where=member)  # Eq. 4, 5
            head = ball.activation(jax.nn.leaky_relu, ball.expmap0(alpha @ t, c), c)  # Eq. 6
            heads.append(ball.logmap0(head, c))
        g.append(jnp.hstack(heads) @ p["to_common_space"]["kernel"])  # Eq. 7, 8
        present.append(member.any(axis=1))
    g, hidden = jnp.stack(g, axis=1), p["metapath_hidden"]
    e = jnp.tanh(g @ hidden["kernel"] + hidden["bias"]) @ p["metapath_attention"][:, 0]  # Eq. 9
    beta = jax.nn.softmax(e, where=np.array(present).T)  # Eq. 10
    return (beta[..., None] * g).sum(axis=1)  # Eq. 11


@pytest.mark.parametrize("variant", ["full", "concat", "euclid", "single"])
@pytest.mark.slow
def test_the_tuned_path_equals_the_equations_in_values_and_gradients(variant, float64):
    data, rows = one_feature_space(), np.arange(24)
    settings = replace(PAPER, variant=variant)
    _, inputs, module, batch, params = build(hg.Visible(data.graph), settings, rows)
    w_o, labels = np.random.default_rng(1).normal(size=(5, 3)), data.task.labels.toarray()

    def evaluate(embed):
        def loss(params):
            z = embed(params)
            return -jnp.sum(labels * jax.nn.log_softmax(z @ w_o)), z  # Eq. 12, 13

        return jax.jit(jax.value_and_grad(loss, has_aux=True))(params)

    fast = evaluate(lambda p: module.apply(p, batch).embedding)
    slow = evaluate(lambda p: literal(p, data.graph, inputs.metapaths, rows, variant))
    for a, b in zip(jax.tree.leaves(fast), jax.tree.leaves(slow), strict=True):
        assert np.abs(b).max() > 1e-6
        assert_allclose(a, b, atol=1e-8, rtol=1e-8)


@pytest.mark.parametrize("variant", ["full", "concat"])
def test_padding_batch_size_and_row_order_change_nothing(variant):
    data, rows, settings = papers(60), np.arange(60), replace(DEFAULT, variant=variant)
    visible = hg.Visible(data.graph, {"paper": data.task.labels})
    state, inputs, module, batch, params = build(visible, settings, rows)
    embed = jax.jit(lambda batch: module.apply(params, batch).embedding)
    whole = embed(batch)
    padded = hg.padding.pad(batch, hg.padding.lengths(batch) + 13)
    assert_allclose(embed(padded)[:60], whole, atol=1e-5)
    assert_allclose(embed(inputs.batch(rows[[59, 4]])), whole[np.array([59, 4])], atol=1e-5)
    other, orders = shuffled(data)
    moved = MSGATInputs(
        hg.Visible(other.graph, {"paper": other.task.labels}), "paper", settings, state=state
    )
    assert_allclose(embed(moved.batch(rows)), whole[orders["paper"]], atol=1e-5)


def test_renaming_nodes_changes_nothing_where_all_instances_fit():
    data, rows = one_feature_space(), np.arange(24)
    state, _, module, batch, params = build(hg.Visible(data.graph), PAPER, rows)
    other, orders = shuffled(data, rename=True)
    renamed = MSGATInputs(hg.Visible(other.graph), "paper", PAPER, state=state).batch(rows)
    embed = jax.jit(lambda batch: module.apply(params, batch).embedding)
    assert_allclose(embed(renamed), embed(batch)[orders["paper"]], atol=1e-5)


def test_a_node_never_sees_its_own_label():
    data = papers(60)
    flipped = data.task.labels.toarray()
    flipped[5] = np.roll(flipped[5], 1)
    inputs = MSGATInputs(hg.Visible(data.graph, {"paper": data.task.labels}), "paper", DEFAULT)

    def same_inputs(rows):
        before, after = (
            inputs.with_labels({"paper": y}).batch(rows)
            for y in (data.task.labels, sp.csr_array(flipped))
        )
        return jax.tree.all(jax.tree.map(np.array_equal, before, after))

    assert same_inputs(np.array([5]))
    assert not same_inputs(np.arange(60))


def test_attention_sums_to_one_and_an_isolated_node_attends_to_itself():
    _, _, module, batch, params = build(hg.Visible(papers(60).graph), DEFAULT, np.arange(60))
    attention = jax.jit(module.apply)(params, batch).attention
    assert_allclose(attention["metapath"].sum(axis=1), 1, atol=1e-6)
    assert attention["metapath"][59, 0] == 1
    assert_allclose(attention["instance"].sum(axis=(1, 2, 3)), batch.present.sum(), rtol=1e-5)
    assert not np.asarray(attention["instance"])[:, batch.nodes[0] == 0].any()
