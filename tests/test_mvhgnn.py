from dataclasses import replace
from functools import reduce
from itertools import combinations

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import hypergraphs_jax as hg
from hypergraphs_jax.graph import views
from hypergraphs_jax.graph.compression import top_basis
from hypergraphs_jax.models.mvhgnn import PRESETS, MVHGNNInputs
from tests.graphs import papers, relation

PAPER = replace(PRESETS["paper"], width=6, hops=2, neighbours=3, tolerance=0.0, consistency=0.3)
DEFAULT = replace(PRESETS["default"], rank=8)


def small_graph():
    """Random weights and features, so that no two scores tie."""
    graph, rng = papers(24).graph, np.random.default_rng(3)
    nodes = {
        name: hg.Nodes.of(each.ids, rng.normal(size=(len(each), width)))
        for (name, each), width in zip(graph.nodes.items(), (7, 4, 7), strict=True)
    }
    for each in graph.relations.values():
        each.adjacency.data[:] = rng.uniform(0.5, 2, each.adjacency.nnz)
    return hg.Graph(nodes, graph.relations)


def normalised(matrix):
    return matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-300)


def top_k(scores, k):
    ranks = np.argsort(np.argsort(-scores, axis=1), axis=1)
    return normalised(np.where(ranks < k, scores, 0))


def literal_channels(graph, paths, settings):
    """Eq. 1 to 5 with dense matrices in float64."""
    x = {name: nodes.features.astype(float) for name, nodes in graph.nodes.items()}
    a = {step: graph.adjacency(step).toarray().astype(float) for step in graph.steps}
    found = {}
    for path in paths:
        product = reduce(np.matmul, [normalised(a[step]) for step in path.steps], np.eye(24))
        found["original", path.name] = product @ x[path.end]  # Eq. 4

    borrowed = {s.source: normalised(a[s]) @ x["paper"] for s in a if s.target == "paper"}  # Eq. 1
    unit = {
        t: v / np.linalg.norm(v, axis=1, keepdims=True)
        for t, v in (borrowed | {"paper": x["paper"]}).items()
    }
    for t in x if settings.similarity else ():
        likeness = np.exp(unit["paper"] @ unit[t].T)  # Eq. 2
        found["similarity", t] = top_k(likeness, settings.neighbours) @ x[t]  # Eq. 5

    owner = np.repeat(list(x), [len(v) for v in x.values()])
    merged = np.zeros((len(owner), len(owner)))
    for step, matrix in a.items():
        block = np.ix_(owner == step.source, owner == step.target)
        merged[block] = np.maximum(merged[block], matrix)
    scale = np.maximum(merged.sum(axis=1), 1e-300) ** -0.5
    symmetric, identity = scale[:, None] * merged * scale, np.eye(len(owner))
    alpha = settings.restart
    diffused = {
        "ppr": alpha * np.linalg.inv(identity - (1 - alpha) * symmetric),  # Eq. 3
        "heat": scipy.linalg.expm(settings.heat_time * (symmetric - identity)),
    }
    for t in x if settings.diffusion in diffused else ():
        block = diffused[settings.diffusion][np.ix_(owner == "paper", owner == t)]
        found["diffusion", t] = top_k(block, settings.neighbours) @ x[t]  # Eq. 5
    return found


def literal_network(params, found, order, settings):
    """Eq. 6 to 23, one view and one channel at a time."""
    p, d = params["params"], settings.width
    matrices = [w for name in sorted(p) if name.startswith("projection") for w in p[name]]
    h = {
        channel: found[channel] @ w for channel, w in zip(order, matrices, strict=True)
    }  # Eq. 6, 7

    def mlp(name, index, parts, rows):  # Eq. 14 to 17
        bias, scale, shift = (
            p[f"{name}_{role}"].reshape(-1, d)[index] for role in ("bias", "scale", "shift")
        )
        x = jnp.hstack(parts) @ p[f"{name}_kernel"].reshape(-1, d, d)[rows].reshape(-1, d) + bias
        x = (x - x.mean(1, keepdims=True)) / jnp.sqrt(
            x.var(1, keepdims=True) + 1e-5
        ) * scale + shift
        return jnp.where(x >= 0, x, p[f"{name}_slope"][index] * x)

    z = []
    for index, view in enumerate(dict.fromkeys(view for view, _ in order)):
        rows = np.flatnonzero([channel[0] == view for channel in order])
        own = [h[order[row]] for row in rows]
        if settings.transformer:
            q, k, v = (
                jnp.stack([x @ p[name][index] for x in own]) for name in ("query", "key", "value")
            )
            alpha = [jax.nn.softmax((one * k).sum(-1) / np.sqrt(d), axis=0) for one in q]  # Eq. 9
            mixed = [(weights[..., None] * v).sum(0) for weights in alpha]
            own = [m @ p["attention_output"][index] + x for m, x in zip(mixed, own, strict=True)]
        z.append(mlp("view", index, own, rows))  # Eq. 18 to 20
    distances = [((a - b) ** 2).sum(1) for a, b in combinations(z, 2)]
    return mlp("fusion", 0, z, np.arange(len(z))), settings.consistency * sum(distances) / len(
        distances
    )


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"diffusion": "heat"},
        {"similarity": False},
        {"diffusion": "none"},
        {"transformer": False},
    ],
    ids=str,
)
def test_the_paper_preset_equals_the_dense_equations(change, float64):
    graph, settings, rng = small_graph(), replace(PAPER, **change), np.random.default_rng(0)
    inputs, module = MVHGNNInputs(hg.Visible(graph), "paper", settings), hg.MVHGNN(settings)
    batch, found = inputs.batch(np.arange(24)), literal_channels(graph, inputs.metapaths, settings)
    assert set(batch.channels) == set(found)
    columns = [column for group in batch.groups for column in group.swapaxes(0, 1)]
    for channel, values in zip(batch.channels, columns, strict=True):
        assert_allclose(values, found[channel], atol=1e-5, err_msg=str(channel))

    shapes = jax.eval_shape(module.init, jax.random.key(0), batch)
    params = jax.tree.map(lambda leaf: rng.normal(size=leaf.shape) * 0.5, shapes)
    probe = rng.normal(size=(24, 6))

    def evaluate(network):
        def loss(params):
            embedding, penalty = network(params)[:2]
            return (embedding * probe).sum() + penalty.mean(), embedding

        return jax.tree.leaves(jax.jit(jax.value_and_grad(loss, has_aux=True))(params))

    fast = evaluate(lambda p: module.apply(p, batch))
    slow = evaluate(lambda p: literal_network(p, found, batch.channels, settings))
    for a, b in zip(fast, slow, strict=True):
        assert_allclose(a, b, atol=1e-4 * np.abs(b).max())


def test_flipping_a_label_leaves_that_nodes_inputs_bit_identical():
    data = papers(60)
    inputs = MVHGNNInputs(hg.Visible(data.graph, {"paper": data.task.labels}), "paper", DEFAULT)
    before = np.hstack([g.reshape(60, -1) for g in inputs.batch(np.arange(60)).groups])
    for row in range(0, 59, 7):
        flipped = data.task.labels.toarray()
        flipped[row] = np.roll(flipped[row], 1)
        other = MVHGNNInputs(
            hg.Visible(data.graph, {"paper": sp.csr_array(flipped)}), "paper", DEFAULT
        )
        after = np.hstack([g.reshape(60, -1) for g in other.batch(np.arange(60)).groups])
        assert_array_equal(after[row], before[row])
        assert (after != before).any()


def test_padding_changes_no_embedding():
    batch = MVHGNNInputs(hg.Visible(papers(60).graph), "paper", DEFAULT).batch(np.arange(9))
    module = hg.MVHGNN(DEFAULT)
    params = jax.jit(module.init)(jax.random.key(0), batch)
    embed = jax.jit(lambda batch: module.apply(params, batch).embedding)
    padded = embed(hg.padding.pad(batch, hg.padding.lengths(batch) + 5))
    assert np.isfinite(padded).all()
    assert_allclose(padded[:9], embed(batch), atol=1e-5)


def test_ties_go_to_the_same_ids_in_any_row_order():
    def chosen(ids):
        nodes = {"n": hg.Nodes.of(ids), "hub": hg.Nodes.of([0])}
        graph = hg.Graph(nodes, {"r": relation(nodes, "n", "hub", range(30), [0] * 30)})
        alike = views.similarity_view(graph, "n", {"n": np.ones((30, 2), "f")}, 4, 8192)["n"]
        near = views.diffusion_view(graph, "n", ["n"], views.ppr_weights(0.15), 4, 0)["n"]
        return [set(nodes["n"].ids[view[[ids.index(7)]].indices]) for view in (alike, near)]

    assert chosen(list(range(30))) == chosen(list(range(30))[::-1])


def test_the_basis_spans_the_leading_directions():
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(200, 5)) @ rng.normal(size=(5, 90))).astype(np.float32)
    basis = top_basis(matrix, 12)
    assert basis.shape == (90, 5)
    assert_allclose(matrix @ basis @ basis.T, matrix, atol=1e-3)
