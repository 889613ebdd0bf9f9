"""Ridge regression on a node's own features and on those of its neighbours."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.keys import find
from hypergraphs_jax.graph.matrices import mean_rows, one_hot, reciprocal, unit_rows
from hypergraphs_jax.graph.typed import Graph, Step
from hypergraphs_jax.models.contract import State

_MOST_IDS_PER_TYPE = 100_000
_RIDGES = (3000, 300, 100, 30, 10, 3, 1, 0.3, 0.1, 0.01)
_MOST_ITERATIONS, _TOLERANCE = 200, 1e-3


def fit_design(graph: Graph, node_type: str) -> State:
    """Which columns the model has: the steps to neighbours, and the neighbours that have one."""
    steps = [step for step in graph.steps if step.source == node_type]
    ids = {
        t: graph.nodes[t].keys[graph.best_connected(t, least=2, most=_MOST_IDS_PER_TYPE)]
        for t in sorted({step.target for step in steps})
    }
    own = graph.nodes[node_type].features
    # Features of any scale, as one factor, which keeps the columns' relative weights.
    largest = 0 if own is None else np.sqrt((own * own).mean(axis=0).max())
    return {"steps": steps, "ids": ids, "scale": float(1 / largest) if largest > 1 else 1.0}


def design(graph: Graph, node_type: str, columns: State, rows: np.ndarray) -> sp.csr_array:
    """``[rows, F]``: a node's features, its neighbours' ids, and the means of their features."""
    own = graph.nodes[node_type].features
    blocks = [sp.csr_array((len(rows), 1), dtype=np.float32)]
    blocks += [] if own is None else [sp.csr_array(own[rows]) * np.float32(columns["scale"])]
    for step in (Step(*saved) for saved in columns["steps"]):
        nodes, keys = graph.nodes[step.target], columns["ids"][step.target]
        edges = graph.adjacency(step)[rows]
        blocks.append(unit_rows(edges) @ one_hot(find(nodes.keys, keys), len(keys)))
        if nodes.features is not None:
            near = np.unique(edges.indices)
            blocks.append(sp.csr_array(mean_rows(edges)[:, near] @ unit_rows(nodes.features[near])))
    return sp.hstack(blocks, format="csr")


def design_bytes(graph: Graph, node_type: str) -> float:
    """About the memory of the `design` of all nodes."""

    def filled(name: str) -> float:
        features = graph.nodes[name].features
        return 0 if features is None else features.size / max(features.shape[0], 1)

    entries = len(graph.nodes[node_type]) * filled(node_type)
    for step in (step for step in graph.steps if step.source == node_type):
        degrees, features = np.diff(graph.adjacency(step).indptr), graph.nodes[step.target].features
        width = 0 if features is None else features.shape[1]
        entries += degrees.sum() + np.minimum(degrees * filled(step.target), width).sum()
    return 8.0 * entries


def ridge(
    x: sp.csr_array,
    y: np.ndarray,
    penalty: float,
    start: State | None = None,
    used: np.ndarray | None = None,
) -> State:
    """Weights ``[F, K]`` and an unpenalised intercept for ``y`` ``[rows, K]``.

    Conjugate gradients solve for all K columns at once, from the weights of ``start``. Each column
    is fitted to the rows that ``used``, ``[rows, K]``, marks in it, or else to all.
    """
    mean, transposed = x.mean(axis=0), x.T.tocsr()
    marks = np.ones_like(y) if used is None else used.astype(y.dtype)

    def centre(values: np.ndarray) -> np.ndarray:
        return np.sum(marks * values, axis=0) / marks.sum(axis=0)

    def normal(w: np.ndarray) -> np.ndarray:
        fitted = x @ w
        return transposed @ (marks * (fitted - centre(fitted))) + penalty * w

    goal = transposed @ (marks * (y - centre(y)))
    weights = np.zeros_like(goal) if start is None else start["weights"].copy()
    scaling = 1 / ((x * x).sum(axis=0) - len(y) * mean**2 + penalty).clip(penalty)[:, None]
    residual, direction, last = goal - normal(weights), np.zeros_like(goal), np.ones(y.shape[1])
    enough = _TOLERANCE**2 * np.sum(scaling * goal**2)
    for _ in range(_MOST_ITERATIONS):
        size = np.sum(scaling * residual**2, axis=0)
        if size.sum() <= enough:
            break
        direction, last = scaling * residual + size * reciprocal(last) * direction, size
        image = normal(direction)
        step = size * reciprocal(np.sum(direction * image, axis=0))
        weights, residual = weights + step * direction, residual - step * image
    return {"weights": weights, "intercept": centre(y - x @ weights), "penalty": penalty}


def apply(model: State, x: sp.csr_array) -> np.ndarray:
    """The model's predictions ``[rows, K]``."""
    return x @ model["weights"] + model["intercept"]


def tuned_ridge(x: sp.csr_array, y: np.ndarray, held_x: sp.csr_array, held_y: np.ndarray) -> State:
    """The penalty falls for as long as the squared error of the held-out rows does."""
    best, lowest = None, np.inf
    for penalty in _RIDGES:
        model = ridge(x, y, penalty, best)
        error = np.mean((apply(model, held_x) - held_y) ** 2)
        if best and error >= lowest:
            break
        best, lowest = model, error
    assert best is not None
    return best


def by_fold(
    x: sp.csr_array, y: np.ndarray, penalty: float, folds: Sequence[np.ndarray]
) -> list[State]:
    """A model for each fold, from the rows that it marks. All are solved side by side."""
    used = np.repeat(np.transpose(folds), y.shape[1], axis=1)
    both = ridge(x, np.tile(y, len(folds)), penalty, used=used)
    parts = np.hsplit(both["weights"], len(folds)), np.split(both["intercept"], len(folds))
    return [
        {"weights": w.copy(), "intercept": b, "penalty": penalty}
        for w, b in zip(*parts, strict=True)
    ]


def out_of_fold(model: State, x: sp.csr_array, y: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each row's prediction by the same model fitted without its fold."""
    names, places = np.unique(folds, return_inverse=True)
    models = by_fold(x, y, model["penalty"], [folds != name for name in names])
    return np.array([apply(each, x) for each in models])[places, np.arange(len(y))]
