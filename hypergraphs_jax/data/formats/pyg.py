"""PyTorch Geometric's HeteroData, read through its attributes so that torch is never imported."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.data.dataset import (
    TEST,
    TRAIN,
    VALIDATION,
    Dataset,
    Links,
    NodeTask,
    first_splits,
)
from hypergraphs_jax.data.formats.pyg_stores import (
    Listed,
    edge_list,
    get,
    label_sources,
    labels_of,
    listed_pairs,
    marked_split,
)
from hypergraphs_jax.data.formats.shared import (
    checked_edges,
    flat,
    mirrors,
    node_task,
    relation_names,
    without_mirrors,
)
from hypergraphs_jax.errors import InputError, choices
from hypergraphs_jax.graph.matrices import without
from hypergraphs_jax.graph.typed import Graph, Nodes, Relation

log = logging.getLogger(__name__)

EdgeType: TypeAlias = tuple[str, str, str]


def _ends(data: Any, key: EdgeType, listed: list[Listed]) -> np.ndarray:
    """The ``edge_index``. Where lists by split have taken its place, it is empty."""
    if getattr(data[key], "edge_index", None) is None and any(p.part == TRAIN for p in listed):
        return np.zeros((2, 0), np.int64)
    return edge_list(data[key], "edge_index", key)


def _nodes(data: Any, name: str, ends: dict[EdgeType, np.ndarray]) -> Nodes:
    """A type that states no size has as many nodes as its edges and labels need."""
    store = data[name] if name in data.node_types else None
    x, index, size = get(store, "x"), get(store, "y_index"), getattr(store, "num_nodes", None)
    if size is None:
        named = [e[side] for key, e in ends.items() for side in (0, 1) if key[2 * side] == name]
        y, named = (get(store, "y"), named) if index is None else (None, [*named, index])
        needed = 1 + max((rows.max(initial=-1) for rows in named), default=-1)
        size = next((array.shape[0] for array in (x, y) if array is not None), needed)
    try:
        return Nodes.of(np.arange(size), x[:, None] if x is not None and x.ndim == 1 else x)
    except InputError as error:
        raise InputError(f"Node type {name!r}: {error}") from error


def _labels(data: Any, name: str | None, nodes: dict[str, Nodes]) -> NodeTask | None:
    having = [t for t in data.node_types if label_sources(data[t])]
    if name is None and len(having) > 1:
        raise InputError(f"Several node types have a y: {having}. Pass one of them as target.")
    if name is not None and name not in having:
        raise InputError(f"Node type {name!r} has no y. Give it labels, or choose another target.")
    if not having:
        return None
    name = name or having[0]
    store, size = data[name], len(nodes[name])
    return node_task(name, labels_of(store, name, size), marked_split(store, name, size))


def _pairs(key: EdgeType, lists: list[np.ndarray], shape: tuple[int, int]) -> sp.csr_array:
    """How often each pair is in these lists."""
    ends = np.hstack([np.zeros((2, 0), np.int64), *lists])
    return checked_edges(f"The listed pairs of {key}", ends, shape, np.ones(ends.shape[1]))


def _with_listed(key: EdgeType, relation: Relation, listed: list[Listed]) -> Relation:
    """The relation with the listed links that it lacks, each of the median weight."""
    known = relation.adjacency
    lacking = without(_pairs(key, [each.links for each in listed], known.shape), known)
    usual = np.median(known.data) if known.nnz else np.float32(1)
    return replace(relation, adjacency=known + lacking.sign() * usual) if lacking.nnz else relation


def _named_parts(key: EdgeType, listed: list[Listed], known: sp.csr_array) -> list[Listed]:
    """The lists, each with its part. Those that do not say are the test, if a link is new."""
    unnamed = _pairs(key, [each.links for each in listed if not each.part], known.shape)
    if unnamed.nnz and not without(unnamed, known).nnz:
        log.warning(
            "The labelled pairs of %s are all among its edges, so they are no split. For that of "
            "RandomLinkSplit, give all three of its results.",
            key,
        )
        return [each for each in listed if each.part]
    return [each._replace(part=each.part or TEST) for each in listed]


def _links(
    store: Any,
    key: EdgeType,
    name: str,
    ends: np.ndarray,
    listed: list[Listed],
    known: sp.csr_array,
) -> Links:
    """The task from the masks on ``ends``, and from lists, which hold out the pairs they name."""
    marked, listed = marked_split(store, key, ends.shape[1]), _named_parts(key, listed, known)
    if marked is None and not listed:
        return Links(name)
    marked = np.full(ends.shape[1], TRAIN) if marked is None else marked
    split = first_splits(ends[0], ends[1], marked, known.shape, within=key[0] == key[2])
    if not listed:
        return Links(name, split)
    parts = np.repeat([each.part for each in listed], [each.links.shape[1] for each in listed])
    sources, targets = np.hstack([each.links for each in listed])
    split = split.maximum(first_splits(sources, targets, parts, known.shape, within=False))
    tested = [each for each in listed if each.part == TEST]
    links = _pairs(key, [each.links for each in tested], known.shape).multiply(split == TEST)
    others = without(_pairs(key, [each.others for each in tested], known.shape), links)
    return Links(name, split, sp.csr_array(links - others) if links.nnz and others.nnz else None)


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


def _listed(data: Any, splits: Sequence[Any], key: EdgeType) -> list[Listed]:
    """An edge type's lists, from one graph or from the three that ``RandomLinkSplit`` gives."""
    if not splits:
        return listed_pairs(data[key], key)
    pairs = zip((TRAIN, VALIDATION, TEST), splits, strict=True)
    return [each._replace(part=part) for part, of in pairs for each in listed_pairs(of[key], key)]


def from_pyg(data: Any, *, target: str | EdgeType | None = None) -> Dataset:
    """A data set from a ``HeteroData``, or the three that ``RandomLinkSplit`` makes of one.

    ``target`` is a node type, whose ``y`` is predicted, or an edge type or its name, whose links
    are. By default it is the one node type that has a ``y``. Masks, indices or lists of edges
    give the split. Each node's id is its row number.
    """
    splits = data if isinstance(data, tuple | list) and len(data) == 3 else ()
    data = splits[0] if splits else data
    for each in splits or [data]:
        if not (hasattr(each, "node_types") and hasattr(each, "edge_types")):
            raise InputError(
                f"{type(each).__name__} is not a HeteroData. For a Data, call .to_heterogeneous()."
            )
    listed = {key: _listed(data, splits, key) for key in data.edge_types}
    ends = {key: _ends(data, key, lists) for key, lists in listed.items()}
    named = {k: np.hstack([ends[k], *(e for p in listed[k] for e in p[1:])]) for k in ends}
    types = dict.fromkeys([*data.node_types, *(end for key in ends for end in key[::2])])
    nodes = {name: _nodes(data, name, named) for name in types}
    relations = {}
    for key in ends:
        shape, weights = (len(nodes[key[0]]), len(nodes[key[2]])), get(data[key], "edge_weight")
        weights = weights if weights is None else flat(weights)
        matrix = checked_edges(f"The edges of {key}", ends[key], shape, weights)
        relations[key] = Relation(key[0], key[2], matrix)

    names = dict(zip(ends, relation_names(list(ends)), strict=True))
    link = None
    task: NodeTask | Links | None
    if target is None or (isinstance(target, str) and target in nodes):
        task = _labels(data, target, nodes)
    elif link := next((key for key, name in names.items() if target in (key, name)), None):
        task = _links(
            data[link], link, names[link], ends[link], listed[link], relations[link].adjacency
        )
    else:
        remedy = choices(str(target), [*nodes, *names.values()])
        raise InputError(f"The target {target!r} is no node type or edge type. {remedy}")
    kept = {key: relations[key] for key in _distinct(relations, link)}
    for key in (key for key in kept if listed[key]):
        used = [each for each in listed[key] if key == link or each.part == TRAIN]
        kept[key] = _with_listed(key, kept[key], used)
        if len(used) < len(listed[key]):
            log.warning(
                "The held-out pairs of %s are not used. To predict them, make it the target.", key
            )
    return Dataset(Graph(nodes, without_mirrors((names[k], r) for k, r in kept.items())), task)
