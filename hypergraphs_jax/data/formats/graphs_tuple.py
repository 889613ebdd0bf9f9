"""To and from jraph's GraphsTuple, in which all nodes share one numbering."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jraph
import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from hypergraphs_jax.data.dataset import SPLIT_NAMES, Classes, Dataset, Links, NodeTask, Values
from hypergraphs_jax.data.formats.shared import (
    checked_edges,
    flat,
    labelled,
    node_task,
    relation_names,
    without_mirrors,
)
from hypergraphs_jax.errors import InputError, choices
from hypergraphs_jax.graph.matrices import dense
from hypergraphs_jax.graph.typed import Graph, Nodes, Relation

# Text is padded to a multiple of this many bytes, so that graphs with similar ids can be batched.
_TEXT_BYTES = 64


@jax.tree_util.register_static
@dataclass(frozen=True)
class Schema:
    """The names behind a tuple's codes. It has no leaves, so it passes through ``jit``."""

    node_types: tuple[str, ...]
    widths: tuple[int | None, ...]  # of each type's features
    named: tuple[str, ...]  # the types whose nodes have names
    relations: tuple[tuple[str, str, str], ...]  # source, name, target
    target: str | None = None  # the task's node type or relation
    classes: tuple[str, ...] = ()
    multilabel: bool = False
    timed: tuple[str, ...] = ()  # the relations in `Links.earlier`


def _encode(texts: np.ndarray) -> np.ndarray:
    """Rows of UTF-8, padded with zeros."""
    packed = np.array([str(text).encode() for text in texts], bytes)
    width = -(-packed.itemsize // _TEXT_BYTES) * _TEXT_BYTES
    return packed.astype(f"S{width}").view(np.uint8).reshape(len(packed), width)


def _decode(rows: np.ndarray) -> np.ndarray:
    return np.array([row.tobytes().rstrip(b"\0").decode() for row in rows], object)


def _spread(parts: Mapping[int, np.ndarray], codes: np.ndarray, fill: float = 0) -> np.ndarray:
    """Each part in the rows that have its code, and ``fill`` elsewhere."""
    first = next(iter(parts.values()))
    width = np.max([part.shape[1:] for part in parts.values()], axis=0).astype(int)
    whole = np.full((len(codes), *width), fill, first.dtype)
    for code, part in parts.items():
        whole[codes == code, *map(slice, part.shape[1:])] = part
    return whole


def _at(matrix: sp.csr_array, edges: sp.coo_array) -> np.ndarray:
    return dense(matrix[edges.row, edges.col])


def to_jraph(data: Dataset | Graph) -> jraph.GraphsTuple:
    """One graph whose nodes and edges are dictionaries of arrays. `from_jraph` reverses it.

    ``nodes`` has ``type``, ``id``, ``mask`` and ``features`` (dense, and as wide as the widest
    type's). ``edges`` has ``type`` and ``weight``, and lists each edge once, from source to target.
    The task adds its labels and split. ``globals["schema"]`` names the codes.
    """
    if not isinstance(data, Dataset | Graph):
        raise InputError(f"{type(data).__name__} is not a Dataset or a Graph. Give one from load.")
    graph, task = (data, None) if isinstance(data, Graph) else (data.graph, data.task)
    listed, types = list(graph.nodes.values()), list(graph.nodes)
    sizes = [len(nodes) for nodes in listed]
    starts = dict(zip(types, np.cumsum([0, *sizes]).tolist(), strict=False))
    codes = np.repeat(np.arange(len(types), dtype=np.int32), sizes)
    features = {i: dense(n.features) for i, n in enumerate(listed) if n.features is not None}
    names = {i: _encode(n.names) for i, n in enumerate(listed) if n.names is not None}
    nodes = {
        "type": codes,
        "id": _encode(np.concatenate([n.ids for n in listed])),
        "mask": np.ones(len(codes), bool),
        "features": _spread(features or {0: np.zeros((sizes[0], 0), np.float32)}, codes),
    } | ({"name": _spread(names, codes)} if names else {})

    def numbered(name: str, matrix: sp.coo_array) -> np.ndarray:
        ends = graph.relations[name]
        return np.array([matrix.row + starts[ends.source], matrix.col + starts[ends.target]])

    entries = {name: relation.adjacency.tocoo() for name, relation in graph.relations.items()}
    ends = np.hstack([np.zeros((2, 0)), *map(numbered, entries, entries.values())])
    kinds = np.repeat(np.arange(len(entries), dtype=np.int32), [m.nnz for m in entries.values()])

    def on_edges(matrices: Mapping[str, sp.csr_array]) -> np.ndarray:
        parts = {list(entries).index(n): _at(m, entries[n]) for n, m in matrices.items()}
        return _spread(parts, kinds) if parts else np.zeros(len(kinds), np.float32)

    weights = on_edges({name: relation.adjacency for name, relation in graph.relations.items()})
    edges, stated, extra = {"type": kinds, "weight": weights}, dict[str, Any](), dict[str, Any]()
    if isinstance(task, Links):
        stated = {"target": task.relation, "timed": tuple(task.earlier)}
        if task.split is not None:
            edges["split"] = on_edges({task.relation: task.split})
        if task.earlier:
            edges["earlier"] = on_edges(task.earlier)
        if task.pairs is not None:
            pairs = task.pairs.tocoo()
            extra["pairs"] = np.r_[numbered(task.relation, pairs), [pairs.data]][None].astype(
                np.int32
            )
    elif task is not None:
        code, stated = types.index(task.node_type), {"target": task.node_type}
        if isinstance(task, Classes):
            stated |= {"classes": task.classes, "multilabel": task.multilabel}
            nodes["labels"] = _spread({code: dense(task.labels) > 0}, codes)
        else:
            nodes["values"] = _spread({code: task.values}, codes, np.nan)
        if task.split is not None:
            nodes["split"] = _spread({code: task.split}, codes)

    schema = Schema(
        tuple(types),
        tuple(features[i].shape[1] if i in features else None for i in range(len(types))),
        tuple(types[i] for i in names),
        tuple((r.source, name, r.target) for name, r in graph.relations.items()),
        **stated,
    )
    senders, receivers = ends.astype(np.int32)
    n_node, n_edge = np.array([[len(codes)], [len(kinds)]], np.int32)
    return jraph.GraphsTuple(
        nodes, edges, receivers, senders, {"schema": schema, **extra}, n_node, n_edge
    )


def _block(
    sources: np.ndarray, targets: np.ndarray, ends: np.ndarray, values: np.ndarray
) -> sp.csr_array:
    """The entries that are not zero, as a matrix over two ascending lists of nodes."""
    rows, columns = map(np.searchsorted, (sources, targets), ends[:, values != 0])
    return sp.csr_array((values[values != 0], (rows, columns)), (len(sources), len(targets)))


def _restore(graph: Any, ends: np.ndarray, schema: Schema) -> Dataset:
    """Padding has no mask and no weight, and so drops out."""
    nodes, edges, extra = graph.nodes, graph.edges, graph.globals
    owners = np.repeat(np.arange(len(graph.n_node)), graph.n_node)
    ids = _decode(nodes["id"])
    if len(set(owners[nodes["mask"]])) > 1:
        ids = owners.astype(str).astype(object) + "/" + ids
    members, typed = {}, {}
    for code, (name, width) in enumerate(zip(schema.node_types, schema.widths, strict=True)):
        rows = members[name] = np.flatnonzero(nodes["mask"] & (nodes["type"] == code))
        typed[name] = Nodes.of(
            ids[rows],
            None if width is None else nodes["features"][rows, :width],
            _decode(nodes["name"][rows]) if name in schema.named else None,
        )
    sides = {name: (members[source], members[target]) for source, name, target in schema.relations}

    def matrix(name: str, key: str) -> sp.csr_array:
        own = edges["type"] == list(sides).index(name)
        return _block(*sides[name], ends[:, own], edges[key][own])

    relations = {n: Relation(s, t, matrix(n, "weight")) for s, n, t in schema.relations}
    if schema.target is None:
        return Dataset(Graph(typed, relations))
    name = schema.target
    task: NodeTask | Links
    if nodes.keys() & {"labels", "values"}:
        rows = members[name]
        split = nodes["split"][rows] if "split" in nodes else None
        if "labels" in nodes:
            labels = sp.csr_array(nodes["labels"][rows], dtype=np.float32)
            task = Classes(name, schema.classes, labels, schema.multilabel, split)
        else:
            task = Values(name, nodes["values"][rows].astype(np.float64), split)
    else:
        pairs = None
        if "pairs" in extra:
            starts = np.cumsum(graph.n_node) - graph.n_node
            listed = np.hstack(extra["pairs"][:, :2] + starts[:, None, None])
            pairs = _block(*sides[name], listed, extra["pairs"][:, 2].ravel().astype(np.float32))
        earlier = {timed: matrix(timed, "earlier") for timed in schema.timed}
        task = Links(name, matrix(name, "split") if "split" in edges else None, pairs, earlier)
    return Dataset(Graph(typed, relations), task)


def _real_nodes(graph: jraph.GraphsTuple, ends: np.ndarray, padded: bool | None) -> int:
    """How many nodes precede the padding: a last graph of zeros, with loops on its first node."""
    sizes = np.trim_zeros(np.asarray(graph.n_node), "b")
    start = int(sizes[:-1].sum())
    if padded is None:
        zeros = graph.nodes is None or not np.asarray(graph.nodes)[start:].any()
        padded = len(sizes) > 1 and zeros and ends.max(initial=0) <= start
    return start if padded else int(sizes.sum())


def _column(name: str, value: Any, real: int, total: int) -> np.ndarray:
    """An array with a row for each node or each edge, less the padding."""
    array = np.asarray(value)
    if array.shape[:1] not in [(real,), (total,)]:
        raise InputError(f"{name} has shape {array.shape}. Give one array with {real} rows.")
    return flat(array[:real])


def _coded(values: np.ndarray, prefix: str) -> tuple[list[str], np.ndarray]:
    """The distinct values as names, and each value's place among them."""
    if values.ndim != 1:
        raise InputError(f"Types have shape {values.shape}. Give one name or integer each.")
    distinct, codes = np.unique(values, return_inverse=True)
    return [v if isinstance(v, str) else f"{prefix}{v}" for v in distinct.tolist()], codes


def _plain_graph(
    features: np.ndarray | None,
    node_types: np.ndarray,
    ends: np.ndarray,
    edge_types: np.ndarray,
    weights: np.ndarray | None,
) -> tuple[Graph, dict[str, np.ndarray]]:
    """A relation for each edge type and pair of node types, and each type's nodes."""
    checked_edges("The edges", ends, (len(node_types), len(node_types)), weights)
    (types, codes), (names, kinds) = _coded(node_types, "type"), _coded(edge_types, "relation")
    members = {name: np.flatnonzero(codes == code) for code, name in enumerate(types)}
    nodes = {
        name: Nodes.of(rows, None if features is None else features[rows].reshape(len(rows), -1))
        for name, rows in members.items()
    }
    shape = len(types), len(names), len(types)
    groups = np.ravel_multi_index((codes[ends[0]], kinds, codes[ends[1]]), shape)
    values = np.ones(len(kinds), bool) if weights is None else weights.astype(np.float32)
    triples, relations = [], []
    for group in np.unique(groups):
        s, kind, t = np.unravel_index(group, shape)
        own = groups == group
        matrix = _block(members[types[s]], members[types[t]], ends[:, own], values[own])
        triples.append((types[s], names[kind], types[t]))
        relations.append(Relation(types[s], types[t], matrix.astype(np.float32)))
    named = zip(relation_names(triples), relations, strict=True)
    return Graph(nodes, without_mirrors(named)), members


def _plain_task(
    members: Mapping[str, np.ndarray], labels: np.ndarray, split: np.ndarray | None
) -> NodeTask:
    having = [name for name, rows in members.items() if labelled(labels[rows]).any()]
    if len(having) != 1:
        raise InputError(
            f"The labels lie on {len(having)} node types. Label the nodes of one, and give the "
            'others -1, NaN or "".'
        )
    rows = members[having[0]]
    if split is not None:
        names = split[rows].astype(str).tolist()
        if unknown := min(set(names) - set(SPLIT_NAMES), default=None):
            raise InputError(
                f"The split {unknown!r} is unknown. {choices(unknown, SPLIT_NAMES[1:])}"
            )
        split = np.array([SPLIT_NAMES.index(name) for name in names], np.int8)
    return node_task(having[0], labels[rows], split)


def from_jraph(
    graph: jraph.GraphsTuple,
    *,
    node_types: ArrayLike | None = None,
    edge_types: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    split: ArrayLike | None = None,
    padded: bool | None = None,
) -> Dataset:
    """A data set from a GraphsTuple. A batch becomes one graph, and padding is dropped.

    What `to_jraph` made needs no keywords. In any other tuple ``nodes`` is the features or None,
    a node's id is its position, and each keyword has an entry per node or per edge: types are names
    or integers, and ``split`` is "train", "validation", "test" or "". ``padded`` says whether
    ``pad_with_graphs`` added the last graph. By default its zeros tell.
    """
    if not isinstance(graph, jraph.GraphsTuple):
        raise InputError(f"{type(graph).__name__} is not a GraphsTuple. Give one from jraph.")
    graph = jax.device_get(graph)
    total = int(np.sum(graph.n_node))
    ends = np.array([[], []] if graph.senders is None else [graph.senders, graph.receivers], int)
    schema = graph.globals.get("schema") if isinstance(graph.globals, Mapping) else None
    if isinstance(schema, Schema):
        width = max(width or 0 for width in schema.widths)
        if (
            any(value is not None for value in (node_types, edge_types, weights, labels, split))
            or not all(isinstance(part, Mapping) for part in (graph.nodes, graph.edges))
            or np.shape(graph.nodes["features"]) != (total, width)
        ):
            raise InputError(
                "A tuple from to_jraph must keep its layout, and takes no keywords. To read it as "
                "a plain one, set its globals to None and its nodes to an array."
            )
        return _restore(graph, ends, schema)

    if graph.nodes is not None:
        graph = graph._replace(nodes=_column("nodes", graph.nodes, total, total))
    size = _real_nodes(graph, ends, padded)
    count = ends.shape[1] - int(np.sum((ends >= size).all(axis=0) & (ends < total).all(axis=0)))

    def on_nodes(name: str, value: Any) -> Any:
        return None if value is None else _column(name, value, size, total)

    def on_edges(name: str, value: Any) -> Any:
        return None if value is None else _column(name, value, count, ends.shape[1])

    types = on_nodes("node_types", ["node"] * size if node_types is None else node_types)
    kinds = on_edges("edge_types", ["edge"] * count if edge_types is None else edge_types)
    typed, members = _plain_graph(
        on_nodes("nodes", graph.nodes), types, ends[:, :count], kinds, on_edges("weights", weights)
    )
    if labels is None:
        if split is not None:
            raise InputError("A split needs labels. Give them too, or leave it out.")
        return Dataset(typed)
    return Dataset(
        typed, _plain_task(members, on_nodes("labels", labels), on_nodes("split", split))
    )
