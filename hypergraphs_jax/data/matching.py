"""Tell which nodes of new data are those of the training data."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from hypergraphs_jax.data.dataset import Dataset
from hypergraphs_jax.data.tables.spelling import respelled
from hypergraphs_jax.graph.keys import find, mix
from hypergraphs_jax.graph.typed import Graph, Nodes


def _numbered(data: Dataset) -> set[str]:
    """The types whose table has no id."""
    return {name for name, entry in data.description.get("nodes", {}).items() if "id" not in entry}


def _row_sums(matrix: sp.csr_array, keys: np.ndarray) -> np.ndarray:
    """The sum of each row's keys, with one key for each stored entry."""
    return np.diff(np.r_[np.uint64(0), np.cumsum(keys)][matrix.indptr])


def _contents(graph: Graph, name: str, numbered: set[str]) -> np.ndarray:
    """A key for each node from its features and its neighbours. Equal rows are counted off."""
    nodes = graph.nodes[name]
    keys = np.zeros(len(nodes), np.uint64)
    if nodes.features is not None:
        rows = sp.csr_array(nodes.features, copy=True)
        rows.eliminate_zeros()
        keys += _row_sums(rows, mix(rows.indices.astype(np.uint64), 0, rows.data.view(np.uint32)))
    for step in graph.steps:
        if step.source == name and step.target not in numbered:
            edges = graph.adjacency(step)
            keys += _row_sums(
                edges, mix(graph.nodes[step.target].keys[edges.indices], step.relation)
            )
    order = np.argsort(keys, kind="stable")
    turn = np.empty(len(keys), np.int64)
    turn[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return mix(keys, turn)


def _known_ids(nodes: Nodes) -> np.ndarray:
    return nodes.ids if nodes.known_as is None else nodes.known_as


def matched(new: Graph, old: Dataset) -> Graph:
    """The new graph, whose features have the old encoding, with `Nodes.known_as` where ids differ.

    ``58.0`` is the old ``58``. Where rows are only numbered, the number means nothing, and a row
    is an old one if it has that one's features and edges.
    """
    nodes, numbered = dict(new.nodes), _numbered(old)
    for name in set(nodes) - numbered:
        ids, known = (pa.array(_known_ids(g.nodes[name]), pa.string()) for g in (new, old.graph))
        if (spelled := respelled(ids, known)) is not ids and len(spelled.unique()) == len(ids):
            nodes[name] = replace(nodes[name], known_as=spelled.to_numpy(zero_copy_only=False))
    graph = Graph(dict(nodes), new.relations)
    for name in numbered:
        own, theirs = (_contents(each, name, numbered) for each in (graph, old.graph))
        order = np.argsort(theirs)
        places, known = find(own, theirs[order]), _known_ids(old.graph.nodes[name])[order]
        unknown = np.char.add("new ", own.astype(str)).astype(object)
        nodes[name] = replace(nodes[name], known_as=np.where(places < 0, unknown, known[places]))
    return Graph(nodes, new.relations)
