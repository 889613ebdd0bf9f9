"""PyTorch Geometric's HeteroData, read through its attributes so that torch is never imported."""

import logging
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION, Dataset, Links, NodeTask
from hypergraphs_jax.data.formats.shared import (
    checked_edges,
    flat,
    mirrors,
    node_task,
    relation_names,
    without_mirrors,
)
from hypergraphs_jax.errors import InputError, choices
from hypergraphs_jax.graph.matrices import dense
from hypergraphs_jax.graph.typed import Graph, Nodes, Relation, edge_matrix

log = logging.getLogger(__name__)

EdgeType: TypeAlias = tuple[str, str, str]
_MASKS = {"train_mask": TRAIN, "val_mask": VALIDATION, "test_mask": TEST}


def _array(value: Any) -> Any:
    """A tensor on any device, or an array, in NumPy or SciPy form."""
    if value is None or sp.issparse(value):
        return value
    if not hasattr(value, "detach"):
        return np.asarray(value)
    tensor = value.detach().cpu()
    if "sparse" in str(getattr(tensor, "layout", "")):
        entries = tensor.to_sparse().coalesce()
        return sp.coo_array(
            (_array(entries.values()), tuple(_array(entries.indices()))), tensor.shape
        )
    return (tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy()


def _get(store: Any, key: str) -> Any:
    return _array(getattr(store, key, None))


def _ends(data: Any, edge_type: EdgeType) -> np.ndarray:
    ends = _get(data[edge_type], "edge_index")
    if ends is None or ends.shape[:-1] != (2,) or (ends.size and ends.dtype.kind not in "iu"):
        raise InputError(f"{edge_type} has no edge_index of integers, shaped [2, edges]. Give one.")
    return ends


def _nodes(data: Any, name: str, ends: dict[EdgeType, np.ndarray]) -> Nodes:
    """A type that states no size has as many nodes as its edges need."""
    store = data[name] if name in data.node_types else None
    x, y, size = _get(store, "x"), _get(store, "y"), getattr(store, "num_nodes", None)
    if size is None:
        named = [e[side] for key, e in ends.items() for side in (0, 1) if key[2 * side] == name]
        needed = 1 + max((rows.max(initial=-1) for rows in named), default=-1)
        size = next((array.shape[0] for array in (x, y) if array is not None), needed)
    try:
        return Nodes.of(np.arange(size), x[:, None] if x is not None and x.ndim == 1 else x)
    except InputError as error:
        raise InputError(f"Node type {name!r}: {error}") from error


def _split(data: Any, key: str | EdgeType, size: int) -> np.ndarray | None:
    masks = {name: mask for name in _MASKS if (mask := _get(data[key], name)) is not None}
    split = np.zeros(size, np.int8)
    for name, mask in masks.items():
        if mask.shape != (size,) or not np.isin(mask, (0, 1)).all():
            raise InputError(f"The {name} of {key!r} is not {size} booleans. Give one such mask.")
        if split[mask != 0].any():
            raise InputError(f"The {name} of {key!r} overlaps another mask. Keep them apart.")
        split[mask != 0] = _MASKS[name]
    return split if masks else None


def _labels(data: Any, name: str | None, nodes: dict[str, Nodes]) -> NodeTask | None:
    having = [t for t in data.node_types if getattr(data[t], "y", None) is not None]
    if name is None and len(having) > 1:
        raise InputError(f"Several node types have a y: {having}. Pass one of them as target.")
    if name is not None and name not in having:
        raise InputError(f"Node type {name!r} has no y. Give it labels, or choose another target.")
    if not having:
        return None
    name = name or having[0]
    labels, size = flat(dense(_get(data[name], "y"))), len(nodes[name])
    if labels.shape[:1] != (size,):
        raise InputError(f"The y of {name!r} has shape {labels.shape}. Give a row for each node.")
    return node_task(name, labels, _split(data, name, size))


def _links(data: Any, key: EdgeType, name: str, ends: np.ndarray, shape: tuple[int, int]) -> Links:
    """A link that is listed in several parts goes to the last, so that it is never trained on."""
    parts = _split(data, key, ends.shape[1])
    if parts is None:
        return Links(name)
    split = sp.csr_array(shape, dtype=np.int8)
    for part in _MASKS.values():
        sources, targets = ends[:, parts == part]
        split = split.maximum(part * edge_matrix(sources, targets, shape).astype(np.int8))
    return Links(name, split)


def _distinct(relations: dict[EdgeType, Relation], link: EdgeType | None) -> list[EdgeType]:
    """The edge types to keep, with ``link`` first. Its reverse would give the answers away."""
    kept = [] if link is None else [link]
    for key in sorted(relations, key=lambda key: key[1].startswith("rev_")):
        source, name, target = key
        twins = {(target, twin, source) for twin in (f"rev_{name}", name.removeprefix("rev_"))}
        twin = next((other for other in kept if other in twins and other[1] != name), None)
        if twin and not mirrors(relations[key], relations[twin], weights=False):
            log.warning("%s is left out as the reverse of %s, though its edges differ.", key, twin)
        if not (
            twin
            or key == link
            or (link and mirrors(relations[key], relations[link], weights=False))
        ):
            kept.append(key)
    return kept


def from_pyg(data: Any, *, target: str | EdgeType | None = None) -> Dataset:
    """A data set from a ``HeteroData``. Each node's id is its row number.

    ``target`` is a node type, whose ``y`` is predicted, or an edge type or its name, whose links
    are. By default it is the one node type that has a ``y``. Masks give the split.
    """
    if not (hasattr(data, "node_types") and hasattr(data, "edge_types")):
        raise InputError(
            f"{type(data).__name__} is not a HeteroData. For a Data, call .to_heterogeneous()."
        )
    ends = {key: _ends(data, key) for key in data.edge_types}
    types = dict.fromkeys([*data.node_types, *(end for key in ends for end in key[::2])])
    nodes = {name: _nodes(data, name, ends) for name in types}
    relations = {}
    for key in ends:
        shape, weights = (len(nodes[key[0]]), len(nodes[key[2]])), _get(data[key], "edge_weight")
        weights = weights if weights is None else flat(weights)
        matrix = checked_edges(f"The edges of {key}", ends[key], shape, weights)
        relations[key] = Relation(key[0], key[2], matrix)

    names = dict(zip(ends, relation_names(list(ends)), strict=True))
    link = None
    task: NodeTask | Links | None
    if target is None or (isinstance(target, str) and target in nodes):
        task = _labels(data, target, nodes)
    elif link := next((key for key, name in names.items() if target in (key, name)), None):
        task = _links(data, link, names[link], ends[link], relations[link].adjacency.shape)
    else:
        remedy = choices(str(target), [*nodes, *names.values()])
        raise InputError(f"The target {target!r} is no node type or edge type. {remedy}")
    kept = without_mirrors((names[key], relations[key]) for key in _distinct(relations, link))
    return Dataset(Graph(nodes, kept), task)
