"""The format of GTN (Yun et al., 2019): three pickles over one numbering of all nodes."""

from importlib.resources.abc import Traversable
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION, Classes, Dataset
from hypergraphs_jax.data.formats.archives import contents
from hypergraphs_jax.data.formats.array_pickles import load_arrays
from hypergraphs_jax.data.formats.shared import (
    check_weights,
    damaged,
    nodes_in,
    required,
    without_mirrors,
)
from hypergraphs_jax.data.limits import MOST_KINDS, all_whole, check_count
from hypergraphs_jax.graph.typed import Graph, Relation


def _load(file: Traversable) -> Any:
    try:
        return load_arrays(contents(file))
    except ValueError as error:
        raise damaged(file, str(error)) from error


def _read_edges(file: Traversable, size: int) -> list[sp.csr_array]:
    matrices = _load(file)
    if not isinstance(matrices, list) or not all(
        sp.issparse(matrix) and matrix.shape == (size, size) for matrix in matrices
    ):
        raise damaged(
            file, f"it must list sparse matrices of {size} by {size}, as the features say"
        )
    check_count(file, len(matrices), "relations", MOST_KINDS)
    for matrix in matrices:
        check_weights(file, matrix.data[matrix.data != 0])
    matrices = [sp.csr_array(matrix, dtype=np.float32) for matrix in matrices]
    for matrix in matrices:
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return [matrix for matrix in matrices if matrix.nnz]


def _read_labels(file: Traversable, size: int) -> np.ndarray:
    """Rows of (node, label, split)."""
    parts = _load(file)
    try:
        train, validation, test = (np.array(part, float).reshape(len(part), 2) for part in parts)
    except (TypeError, ValueError, OverflowError) as error:
        raise damaged(file, "it must hold three lists of (node, label)") from error
    if not all_whole(pairs := np.concatenate([train, validation, test])):
        raise damaged(file, "nodes and labels must be whole numbers")
    splits = np.repeat([TRAIN, VALIDATION, TEST], [len(train), len(validation), len(test)])
    rows = np.c_[pairs.astype(np.int64), splits]
    nodes = rows[:, 0]
    if not len(nodes) or nodes.min() < 0 or nodes.max() >= size or len(set(nodes)) < len(nodes):
        raise damaged(file, f"it must name some of the {size} nodes, each once")
    return rows


def _type_bounds(groups: list[np.ndarray], size: int) -> list[int]:
    """Where each type starts, given groups of nodes that are each of one type; then the end."""
    starts, reach = [], -1
    for low, high in sorted((int(group.min()), int(group.max())) for group in groups):
        if low > reach:
            starts.append(low)
        reach = max(reach, high)
    return [0, *starts[1:], size]


def read_gtn(folder: Traversable) -> Dataset:
    """The files name no types. They follow from the matrices' blocks, as ``type0``, ``type1``..."""
    features = _load(file := required(folder, "node_features.pkl"))
    if getattr(features, "ndim", 0) != 2:
        raise damaged(file, "it must hold one matrix")
    size = features.shape[0]
    matrices = _read_edges(required(folder, "edges.pkl"), size)
    labelled, labels, splits = _read_labels(required(folder, "labels.pkl"), size).T

    ends = [matrix.nonzero() for matrix in matrices]
    bounds = _type_bounds([labelled, *(side for pair in ends for side in pair)], size)
    spans = {f"type{i}": slice(*pair) for i, pair in enumerate(pairwise(bounds))}

    def type_of(group: np.ndarray) -> str:
        return f"type{np.searchsorted(bounds, group[0], 'right') - 1}"

    relations = []
    for matrix, pair in zip(matrices, ends, strict=True):
        source, target = map(type_of, pair)
        block = matrix[spans[source], spans[target]]
        relations.append((f"{source}_{target}", Relation(source, target, block)))
    nodes = {name: nodes_in(file, np.arange(size)[s], features[s]) for name, s in spans.items()}

    target = type_of(labelled)
    rows, split = labelled - spans[target].start, np.zeros(len(nodes[target]), np.int8)
    split[rows] = splits
    task = Classes.of(target, len(split), rows, labels, split=split)
    return Dataset(Graph(nodes, without_mirrors(relations)), task)
