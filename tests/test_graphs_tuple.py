import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import jax
import jraph
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import TEST, TRAIN, UNUSED, VALIDATION
from hypergraphs_jax.graph.matrices import dense

LIKES = sp.csr_array(np.float32([[1, 0], [2.5, 3], [0, 0]]))
KNOWS = hg.edge_matrix([0, 2], [1, 2], (3, 3))
GRAPH = hg.Graph(
    {
        "item": hg.Nodes.of(["007", "ü" * 20], np.float32([[1, 2, 0], [3, 4, 0]]), ["Å", ""]),
        "user.name": hg.Nodes.of(["007", "7", ""], np.float32([[5], [6], [7]])),
        "tag": hg.Nodes.of(["x"]),
    },
    {
        "likes": hg.Relation("user.name", "item", LIKES),
        "liked": hg.Relation("item", "user.name", LIKES.T.tocsr()),
        "none": hg.Relation("item", "tag", hg.edge_matrix([], [], (2, 1))),
        "knows": hg.Relation("user.name", "user.name", KNOWS),
    },
)
SPLIT = np.int8([TRAIN, UNUSED, TEST])
TASKS = [
    None,
    hg.Classes.of("user.name", 3, [0, 2], ["b", "a"], split=SPLIT),
    hg.Classes.of("item", 2, [0, 0], ["b", "a"], multilabel=True),
    hg.Values("user.name", np.array([0.5, np.nan, -2]), SPLIT),
    hg.Links("knows"),
    hg.Links(
        "likes",
        sp.csr_array(np.int8([[TRAIN, 0], [0, TEST], [0, 0]])),
        sp.csr_array(np.float32([[0, -2], [0, 1], [-1, 0]])),
        {"likes": sp.csr_array(np.float32([[1, 0], [2, 0], [0, 0]])), "knows": KNOWS},
    ),
]


def assert_same(a, b):
    assert type(a) is type(b)
    if is_dataclass(a):
        for field in fields(a):
            assert_same(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(a, dict):
        assert list(a) == list(b)
        for key in a:
            assert_same(a[key], b[key])
    elif sp.issparse(a):
        assert a.nnz == b.nnz
        assert_same(a.toarray(), b.toarray())
    else:
        assert_array_equal(a, b, strict=True)


@pytest.mark.parametrize("task", TASKS)
def test_a_round_trip_through_jit_and_padding_loses_nothing(task):
    data = hg.Dataset(GRAPH, task)
    graph = hg.to_jraph(data)
    assert all(isinstance(leaf, np.ndarray) for leaf in jax.tree.leaves(graph))
    padded = jax.jit(lambda graph: graph)(jraph.pad_with_graphs(graph, 9, 12, 3))
    second = jraph.unbatch(jraph.batch([graph, graph]))[1]
    for each in graph, padded, jraph.unpad_with_graphs(padded), second:
        assert_same(hg.from_jraph(each), data)


def test_a_bare_graph_without_edges_or_features():
    graph = hg.Graph({"tag": GRAPH.nodes["tag"]}, {})
    assert_same(hg.from_jraph(hg.to_jraph(graph)).graph, graph)


def test_a_batch_becomes_one_graph():
    graph = hg.to_jraph(hg.Dataset(GRAPH, task := TASKS[-1]))
    got = hg.from_jraph(jraph.pad_with_graphs(jraph.batch([graph, graph]), 16, 20, 3))
    assert got.graph.nodes["tag"].ids.tolist() == ["0/x", "1/x"]
    for twice, once in (
        (got.graph.relations["likes"].adjacency, LIKES),
        (got.task.pairs, task.pairs),
    ):
        assert_array_equal(dense(twice), dense(sp.block_diag([once, once])))


def test_jraph_passes_messages_along_the_edges():
    network = jraph.GraphNetwork(
        update_edge_fn=lambda edges, sent, *_: edges["weight"][:, None] * sent["features"],
        update_node_fn=lambda nodes, sent, received, _: received,
    )
    sums = jax.jit(network)(hg.to_jraph(GRAPH)).nodes
    assert_array_equal(sums[:2, :1], LIKES.T @ GRAPH.nodes["user.name"].features)


def plain(nodes, senders=(0, 1, 2, 0), receivers=(2, 2, 0, 1), size=3):
    ends = np.array([receivers, senders], int)
    return jraph.GraphsTuple(nodes, None, *ends, None, np.array([size]), np.array([len(senders)]))


def test_a_plain_tuple_with_types_and_labels():
    got = hg.from_jraph(
        plain(np.array([4, 5, 6]), (0, 1, 2, 2, 0), (2, 2, 0, 1, 1)),
        node_types=["user", "user", "item"],
        edge_types=[0, 0, 1, 1, 0],
        weights=[1, 2, 1, 2, 3],
        labels=["b", "a", ""],
        split=["train", "validation", ""],
    )
    assert got.graph.nodes["user"].ids.tolist() == ["0", "1"]
    assert got.graph.nodes["item"].features.tolist() == [[6]]
    assert {name: dense(r.adjacency).tolist() for name, r in got.graph.relations.items()} == {
        "relation1": [[1, 2]],
        "user_relation0_user": [[0, 3], [0, 0]],
    }
    assert (got.task.node_type, got.task.classes) == ("user", ("a", "b"))
    assert got.task.split.tolist() == [TRAIN, VALIDATION]


@pytest.mark.parametrize("nodes", [None, np.float32([[1, 2], [3, 4], [0, 0]])])
@pytest.mark.parametrize("padding", [None, (7, 8, 3), (10, 11, 5)])
def test_a_plain_batch_loses_its_padding(nodes, padding):
    graph = jraph.batch([plain(nodes)] * 2)
    graph = jraph.pad_with_graphs(graph, *padding) if padding else graph
    got = hg.from_jraph(graph, labels=np.arange(graph.n_node.sum()) / 2)
    once = [[0, 1, 1], [0, 0, 1], [1, 0, 0]]
    assert_array_equal(dense(got.graph.relations["edge"].adjacency), np.kron(np.eye(2), once))
    assert got.task.values.tolist() == [0, 0.5, 1, 1.5, 2, 2.5]


@pytest.mark.parametrize("gap", ["", None, np.nan])
def test_gaps_in_text_labels(gap):
    task = hg.from_jraph(plain(None), labels=np.array(["a", gap, "b"], object)).task
    assert (task.classes, task.labelled.tolist()) == (("a", "b"), [True, False, True])


def test_padding_can_be_stated():
    graph = jraph.pad_with_graphs(plain(np.ones(3)), 5, 6)
    assert hg.from_jraph(graph, padded=False).graph.size == 5
    updated = graph._replace(nodes=graph.nodes + 1)
    assert [hg.from_jraph(updated, padded=p).graph.size for p in (None, True)] == [5, 3]


def test_plain_tuples_without_edges_and_with_repeats():
    bare = plain(None, (), ())
    for graph in bare, bare._replace(senders=None, receivers=None):
        assert (hg.from_jraph(graph).graph.size, hg.from_jraph(graph).graph.relations) == (3, {})
    repeated = hg.from_jraph(plain(None, (0, 0), (1, 1))).graph
    assert repeated.relations["edge"].adjacency.data.tolist() == [1]


@pytest.mark.parametrize(
    ("graph", "keywords", "message"),
    [
        (GRAPH, {}, "not a GraphsTuple"),
        (plain({"x": np.ones(3)}), {}, "nodes has shape .* one array with 3 rows"),
        (plain(None, (0, 3), (1, 3)), {}, "nodes that do not exist"),
        (plain(None), {"node_types": [0, 1]}, "node_types has shape"),
        (plain(None), {"edge_types": np.eye(4)}, "one name or integer"),
        (plain(None), {"weights": [1, 1, -1, 1]}, "weight above zero"),
        (plain(None), {"node_types": [0, 0, 1], "labels": [0, 1, 0]}, "on 2 node types"),
        (plain(None), {"labels": [0, 1, 0], "split": [0, 1, 2]}, "split '0' is unknown"),
        (plain(None), {"split": ["train"] * 3}, "needs labels"),
        (hg.to_jraph(GRAPH), {"labels": np.zeros(6)}, "takes no keywords"),
        (hg.to_jraph(GRAPH)._replace(nodes=np.ones((6, 2))), {}, "keep its layout"),
    ],
)
def test_bad_input(graph, keywords, message):
    with pytest.raises(hg.InputError, match=message):
        hg.from_jraph(graph, **keywords)


def test_the_examples_in_the_docs_run(capsys):
    page = (Path(__file__).parents[1] / "docs" / "formats.md").read_text("utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    exec(code, {"__name__": __name__})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*# (.*)", code)
