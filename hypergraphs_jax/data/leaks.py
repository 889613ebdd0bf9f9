"""Measure how much of the label a single input explains."""

import logging
from collections.abc import Iterator
from functools import partial

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.data.dataset import TRAIN, VALIDATION, Classes, Dataset, NodeTask, Values
from hypergraphs_jax.data.encoders import by_column
from hypergraphs_jax.graph.keys import mix
from hypergraphs_jax.graph.matrices import Matrix, dense

log = logging.getLogger(__name__)

_ALMOST_ALL = 0.95
_FEWEST_ROWS, _MOST_ROWS = 12, 5000  # of training and of validation
_MOST_VALUES = 2**18  # of one type's features, which bounds the rows where they are many
_MOST_NAMED = 5


def explained(
    inputs: np.ndarray, labels: np.ndarray, known: np.ndarray, *, ordered: bool
) -> np.ndarray:
    """The share of a blind guess's error that each of the ``inputs``, ``[rows, K]``, removes.

    Each row that is not ``known`` gets the label of the known row whose value is nearest. Labels
    are numbers if they are ``ordered``, and are then compared by rank. Otherwise they name classes.
    """
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - counts / 2)[codes]
    truth, shown = ranks[~known], ranks[known]
    if ordered:
        blind = np.mean((truth - shown.mean()) ** 2) + shown.var()
    else:
        shares = np.bincount(codes[known], minlength=len(counts)) / len(shown)
        blind = 1 - shares[codes[~known]].mean()
    errors = np.empty(inputs.shape[1])
    for index, values in enumerate(inputs.T):
        order = np.argsort(values[known], kind="stable")
        line = values[known][order]
        misses = shown[order][np.searchsorted((line[1:] + line[:-1]) / 2, values[~known])] - truth
        errors[index] = np.mean(misses**2 if ordered else misses != 0)
    return 1 - errors / blind if blind and np.ptp(truth) else np.zeros(len(errors))


def _varying(block: Matrix) -> np.ndarray:
    """A block's columns as an array, less those that are nearly always zero if there are many."""
    if sp.issparse(block):
        block = block[:, np.flatnonzero((block != 0).sum(axis=0) > 0.02 * block.shape[0])]
    return dense(block)


def _own_inputs(
    data: Dataset, node_type: str, rows: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Each column of a type by name, with its values ``[rows, K]``."""
    features, encoders = data.graph.nodes[node_type].features, data.encoders.get(node_type)
    if features is None:
        return
    if not encoders:
        yield f"one of the features of {node_type!r}", _varying(features[rows])
        return
    for encoder, block in zip(encoders, by_column(encoders, features[rows]), strict=True):
        name = f"the column {encoder['column']!r} of {node_type!r}"
        if encoder["kind"] == "categorical":
            yield name, (block @ np.arange(1.0, block.shape[1] + 1))[:, None]
        elif encoder["kind"] == "numeric":
            yield name, dense(block)
        else:
            yield name, np.c_[_varying(block) > 0, block.sum(axis=1) > 0]


def _inputs(data: Dataset, node_type: str, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """A node's columns, and for each relation its edges, one neighbour and that one's columns."""
    yield from _own_inputs(data, node_type, rows)
    for step in (step for step in data.graph.steps if step.source == node_type):
        edges = data.graph.adjacency(step)[rows]
        if not edges.nnz:
            continue
        degrees = np.diff(edges.indptr)
        first = np.where(degrees, np.r_[edges.indices, 0][edges.indptr[:-1]], -1)
        ids = np.where(degrees, data.graph.nodes[step.target].keys[first] >> 12, 0)
        yield f"the relation {step.relation!r}", np.c_[degrees, edges.sum(axis=1), ids]
        for name, values in _own_inputs(data, step.target, first):
            yield f"{name}, reached by {step.relation!r},", values * (first >= 0)[:, None]


def _as_numbers(task: NodeTask, rows: np.ndarray) -> np.ndarray:
    """Each row's value, or a number that stands for its set of classes."""
    if not isinstance(task, Classes):
        return task.values[rows]
    return task.labels[rows] @ np.random.default_rng(0).random(len(task.classes))


def _sampled_rows(data: Dataset, task: NodeTask) -> list[np.ndarray]:
    """Some training rows and some validation rows: fewer, where nodes have many features."""
    assert task.split is not None
    featured = [nodes.features for nodes in data.graph.nodes.values() if nodes.features is not None]
    widest = max([1, *(features.size / max(features.shape[0], 1) for features in featured)])
    most = int(np.clip(_MOST_VALUES / widest, 20 * _FEWEST_ROWS, _MOST_ROWS))
    order = np.argsort(mix(data.graph.nodes[task.node_type].keys, "giveaways"))
    return [order[task.split[order] == part][:most] for part in (TRAIN, VALIDATION)]


def note_giveaways(data: Dataset) -> None:
    """Name each single input that explains a split data set's validation labels almost wholly."""
    task = data.task
    assert isinstance(task, Classes | Values)
    train, validation = _sampled_rows(data, task)
    if min(len(train), len(validation)) < _FEWEST_ROWS:
        return
    rows = np.r_[train, validation]
    labels, known = _as_numbers(task, rows), np.arange(len(rows)) < len(train)
    measure = partial(explained, labels=labels, known=known, ordered=isinstance(task, Values))
    inputs = _inputs(data, task.node_type, rows)
    found = [(measure(values.astype(float)).max(initial=0), name) for name, values in inputs]
    for share, name in sorted(found, reverse=True)[:_MOST_NAMED]:
        if share >= _ALMOST_ALL:
            log.warning(
                "%s alone explains %.0f%% of the validation labels. If it is not known before the "
                "label is, remove it: the scores would not hold on new data.",
                *(name[0].upper() + name[1:], 100 * share),
            )
