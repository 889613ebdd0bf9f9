"""Cheap methods that a model has to beat."""

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.matrices import reciprocal
from hypergraphs_jax.graph.typed import Graph

_ROUNDS = (2, 4, 8, 16)
_DAMPING = 0.9
_CLASSES_AT_ONCE = 32


def label_propagation(
    graph: Graph, node_type: str, labels: sp.csr_array, rows: np.ndarray
) -> list[np.ndarray]:
    """Class scores ``[rows, C]`` by label spreading (Zhou et al., 2004) on all types merged.

    Gives one result for each of several numbers of rounds, for validation to choose from.
    """
    adjacency, spans = graph.merged()
    scale = sp.diags_array(reciprocal(np.sqrt(adjacency.sum(axis=1))))
    spread = sp.csr_array(scale @ adjacency @ scale) * np.float32(_DAMPING)
    results = np.zeros((len(_ROUNDS), len(rows), labels.shape[1]), np.float32)
    for start in range(0, labels.shape[1], _CLASSES_AT_ONCE):
        columns = slice(start, start + _CLASSES_AT_ONCE)
        sources = labels[:, columns].toarray()
        scores = np.zeros((graph.size, sources.shape[1]), np.float32)
        for done in range(1, max(_ROUNDS) + 1):
            scores[spans[node_type]] += sources
            scores = spread @ scores
            if done in _ROUNDS:
                results[_ROUNDS.index(done), :, columns] = scores[spans[node_type]][rows]
    return list(results)


def class_baselines(
    graph: Graph, node_type: str, labels: sp.csr_array, rows: np.ndarray, multilabel: bool
) -> dict[str, list[np.ndarray]]:
    """Each baseline's candidate class scores ``[rows, C]``, between zero and one."""
    prior = labels.sum(axis=0) / np.count_nonzero(np.diff(labels.indptr))
    relative = []
    for scores in label_propagation(graph, node_type, labels, rows):
        # A node that no label reaches falls back on the prior.
        scores = np.where(scores.any(axis=1, keepdims=True), scores, prior)
        relative.append(scores / (np.max if multilabel else np.sum)(scores, axis=1, keepdims=True))
    return {"majority": [np.tile(prior, (len(rows), 1))], "label_propagation": relative}
