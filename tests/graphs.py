"""Small seeded graphs with planted classes."""

from dataclasses import replace

import jax
import numpy as np
import pyarrow as pa
import pytest

import hypergraphs_jax as hg
from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION

# Both models, for tests in which MSGAT's compilation would take most of the time.
MSGAT_SLOW = ["mvhgnn", pytest.param("msgat", marks=pytest.mark.slow)]


def relation(nodes, source, target, sources, targets):
    shape = len(nodes[source]), len(nodes[target])
    return hg.Relation(source, target, hg.edge_matrix(sources, targets, shape))


def papers(size=120, seed=0, multilabel=False, features=True):
    """Papers whose authors mostly keep to one class. The last paper is isolated."""
    rng = np.random.default_rng(seed)
    classes, authors = np.arange(size) % 3, size // 12 * 3 + 3
    words = (rng.random((size, 24)) < 0.06 + 0.3 * (np.arange(24) % 3 == classes[:, None])) * 1.0
    nodes = {
        "paper": hg.Nodes.of([f"p{i}" for i in range(size)], words if features else None),
        "author": hg.Nodes.of(range(authors), rng.normal(size=(authors, 5)) if features else None),
        "venue": hg.Nodes.of(["a", "b"]),
    }
    linked = np.arange(size - 1)
    written = np.tile(linked, 2)
    by = rng.integers(authors // 3, size=len(written)) * 3 + classes[written]
    graph = hg.Graph(
        nodes,
        {
            "writes": relation(nodes, "author", "paper", by, written),
            "in": relation(nodes, "paper", "venue", linked, rng.integers(2, size=size - 1)),
            "cites": relation(nodes, "paper", "paper", *rng.choice(linked, (2, size // 2))),
        },
    )
    rows, labels = np.arange(size), [f"c{k}" for k in classes]
    if multilabel:
        extra = np.flatnonzero(classes < 2)
        rows, labels = np.r_[rows, extra], labels + ["early"] * len(extra)
    split = np.array([TRAIN, TRAIN, TRAIN, VALIDATION, TEST], np.int8)[np.arange(size) % 5]
    task = hg.Classes.of("paper", size, rows, labels, multilabel=multilabel, split=split)
    return hg.Dataset(graph, task)


def shuffled(data, seed=1, rename=False):
    """The same data with every type's rows in another order, and each type's new order."""
    rng = np.random.default_rng(seed)
    orders = {name: rng.permutation(len(nodes)) for name, nodes in data.graph.nodes.items()}
    nodes = {name: data.graph.nodes[name].take(order) for name, order in reversed(orders.items())}
    if rename:
        nodes = {name: replace(each, ids=each.ids + "-renamed") for name, each in nodes.items()}
    relations = {
        name: replace(r, adjacency=r.adjacency[orders[r.source]][:, orders[r.target]])
        for name, r in reversed(data.graph.relations.items())
    }
    task = data.task.take(orders[data.task.node_type])
    return hg.Dataset(hg.Graph(nodes, relations), task), orders


def walks(graph, path, row):
    """Every instance from one row, by brute force."""
    found = [(row,)]
    for step in path.steps:
        matrix = graph.adjacency(step).toarray()
        found = [(*walk, int(n)) for walk in found for n in np.flatnonzero(matrix[walk[-1]])]
    return found


def same(table, other):
    """Bit for bit on a CPU. A GPU's sparse product adds in no fixed order."""
    if jax.default_backend() == "cpu":
        return table == other
    return table.schema == other.schema and all(
        np.allclose(a, b, atol=1e-4) if pa.types.is_floating(a.type) else a == b
        for a, b in zip(table.columns, other.columns, strict=True)
    )


def probabilities(table):
    return np.array([table[name].to_numpy() for name in table.column_names if name[:2] == "p_"]).T


def purchases(users=150, items=90, each=10, groups=3, seed=0):
    """The (user, item) rows of users who buy within their own group. One group is pure chance."""
    rng = np.random.default_rng(seed)
    bought = [
        rng.choice(items // groups, each, replace=False) * groups + u % groups for u in range(users)
    ]
    return np.repeat(np.arange(users), each), np.concatenate(bought)


def shop(**shape):
    """`purchases` as a link task."""
    users, items = purchases(**shape)
    table = {"user": [f"u{u}" for u in users], "item": [f"i{i}" for i in items]}
    edges = {"buys": {"table": table, "source": ("user", "user"), "target": ("item", "item")}}
    return hg.from_tables(edges=edges, task={"kind": "link", "edge": "buys"})
