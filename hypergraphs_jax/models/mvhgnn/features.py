"""A dense feature matrix for every node type: compressed, or as the paper has it."""

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.compression import top_basis
from hypergraphs_jax.graph.keys import find, uniform
from hypergraphs_jax.graph.matrices import Matrix, dense, one_hot, unit_rows
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State

_MOST_IDS_PER_TYPE = 100_000
_FEWEST_EDGES = 2  # a node with one connects nothing
_RANDOM_WIDTH = 256  # where the target has no features to take the width from


def _tamed(features: Matrix) -> Matrix:
    """Heavy tails squashed and rows of length one, so that no node or column dominates."""
    return unit_rows(
        np.arcsinh(features) if isinstance(features, np.ndarray) else features.arcsinh()
    )


def _fit_ids(graph: Graph, node_type: str, rank: int) -> State:
    """Codes for a featureless type's ids that keep the most of its neighbours' means.

    The ids themselves are all orthogonal, so no basis would suit them better than another.
    """
    rows = graph.best_connected(node_type, least=_FEWEST_EDGES, most=_MOST_IDS_PER_TYPE)
    incoming = [
        unit_rows(graph.adjacency(s))[:, rows] for s in graph.steps if s.target == node_type
    ]
    basis = (
        top_basis(sp.vstack(incoming, format="csr"), rank) if len(rows) else np.zeros((0, 1), "f")
    )
    return {"keys": graph.nodes[node_type].keys[rows], "basis": basis}


def fit_encoding(graph: Graph, node_type: str, target: str, rank: int) -> State:
    """How one type's features are made. With ``rank`` zero, nothing is compressed."""
    features, of_target = graph.nodes[node_type].features, graph.nodes[target].features
    if rank and features is None:
        return _fit_ids(graph, node_type, rank)
    if rank and features is not None:
        return {"basis": top_basis(_tamed(features), rank)}
    if features is None:
        return {"random": _RANDOM_WIDTH if of_target is None else of_target.shape[1]}
    return {}


def encoded_width(graph: Graph, node_type: str, target: str, rank: int) -> int:
    """The most columns that `encode` gives, without fitting anything."""
    nodes = graph.nodes[node_type]
    if rank and nodes.features is None:
        return int(np.clip(np.sum(graph.degrees(node_type) >= _FEWEST_EDGES), 1, rank))
    if nodes.features is None:
        return fit_encoding(graph, node_type, target, 0)["random"]
    return min(rank or nodes.features.shape[1], nodes.features.shape[1])


def encode(graph: Graph, node_type: str, encoding: State) -> np.ndarray:
    """One type's features ``[N, F]``."""
    nodes = graph.nodes[node_type]
    if "random" in encoding:
        width = encoding["random"]
        codes = uniform(nodes.keys[:, None], node_type, np.arange(width)) - 0.5
        return (codes * np.sqrt(12 / width)).astype(np.float32)
    if "keys" in encoding:
        return (
            one_hot(find(nodes.keys, encoding["keys"]), len(encoding["keys"])) @ encoding["basis"]
        )
    assert nodes.features is not None
    return _tamed(nodes.features) @ encoding["basis"] if encoding else dense(nodes.features)
