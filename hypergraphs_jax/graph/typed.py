"""The typed graph: node types, and relations between them."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from hypergraphs_jax.errors import InputError, choices
from hypergraphs_jax.graph.keys import find, keys_of
from hypergraphs_jax.graph.matrices import Matrix, compact, mean_rows


@dataclass(frozen=True, eq=False)
class Nodes:
    """The nodes of one type. A node's row is its position in ``ids``."""

    ids: np.ndarray  # [N] text, distinct
    features: Matrix | None = None  # [N, F] float32
    names: np.ndarray | None = None  # [N] text to show beside the id
    known_as: np.ndarray | None = None  # [N] in new data, the ids by which a run knows the nodes

    @classmethod
    def of(
        cls, ids: ArrayLike, features: Matrix | None = None, names: ArrayLike | None = None
    ) -> "Nodes":
        """Checked nodes. Ids become text, and features that are mostly zero become sparse."""
        texts = np.array([str(value) for value in np.asarray(ids, object)], object)
        if len(set(texts)) < len(texts):
            raise InputError("Node ids repeat within one type. Give each node its own id.")
        if features is not None:
            if features.ndim != 2 or features.shape[0] != len(texts):
                raise InputError(
                    f"Features of shape {features.shape} do not fit {len(texts)} nodes. "
                    "Give one row per node."
                )
            with np.errstate(over="ignore"):
                features = compact(features)
            values = features if isinstance(features, np.ndarray) else features.data
            if not np.isfinite(values).all():
                raise InputError("Features hold NaN or infinite values. Replace them.")
        return cls(texts, features, None if names is None else np.asarray(names, object))

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def keys(self) -> np.ndarray:
        """A stable hash of each id, ``[N]``."""
        return keys_of(self.ids if self.known_as is None else self.known_as)

    @cached_property
    def order(self) -> np.ndarray:
        """The rows by ascending key: an order that does not depend on how they were listed."""
        return np.argsort(self.keys)

    def rows_in(self, other: "Nodes") -> np.ndarray:
        """Each node's row among the other nodes, or -1."""
        places = find(self.keys, other.keys[other.order])
        return np.r_[other.order, -1][places]

    def take(self, rows: np.ndarray) -> "Nodes":
        """These rows, in this order."""
        optional = self.features, self.names, self.known_as
        features, names, known_as = (None if each is None else each[rows] for each in optional)
        taken = Nodes(self.ids[rows], features, names, known_as)
        vars(taken)["keys"] = self.keys[rows]  # hashing takes a second for each million
        return taken


@dataclass(frozen=True, eq=False)
class Relation:
    """Edges from one node type to another, or to itself."""

    source: str
    target: str
    adjacency: sp.csr_array  # [source nodes, target nodes] float32 weights above zero
    # The table's own rows, if they repeat a pair or have columns: ``ends`` [2, E], ``numeric``
    # columns [E] by name, and ``categorical`` ones as their terms and each row's place among them.
    rows: Mapping[str, Any] | None = None


def pair_keys(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """One number for each pair, which sorts by source and then by target."""
    keys = sources.astype(np.int64)
    keys <<= 32
    keys |= targets
    return keys


def edge_matrix(
    sources: ArrayLike, targets: ArrayLike, shape: tuple[int, int], weights: ArrayLike | None = None
) -> sp.csr_array:
    """The adjacency of edges given as rows. A repeated edge counts once, or sums its weights."""
    ends = np.asarray(sources, np.int32), np.asarray(targets, np.int32)
    if weights is not None:
        return sp.csr_array((np.asarray(weights, np.float32), ends), shape=shape)
    if any(
        len(end) and not 0 <= end.min() <= end.max() < n for end, n in zip(ends, shape, strict=True)
    ):
        raise InputError(f"An edge names a row outside the shape {shape}. Count rows from zero.")
    keys = pair_keys(*ends)  # sorting these is far faster than SciPy's way
    keys.sort()
    if (repeats := keys[1:] == keys[:-1]).any():
        keys = keys[np.r_[True, ~repeats]]
    columns = keys.astype(np.int32)
    keys >>= 32
    starts = np.r_[0, np.bincount(keys, minlength=shape[0]).cumsum()].astype(np.int32)
    return sp.csr_array((np.ones(len(keys), np.float32), columns, starts), shape=shape)


def same_matrix(a: sp.sparray, b: sp.sparray) -> bool:
    """Whether two sparse matrices hold the same values."""
    return a.shape == b.shape and a.nnz == b.nnz and (a != b).nnz == 0


class Step(NamedTuple):
    """One hop along a relation, with or against its direction."""

    relation: str
    reverse: bool
    source: str
    target: str


@dataclass(frozen=True, eq=False)
class Graph:
    """Node types and relations by name. Every relation can be walked both ways."""

    nodes: Mapping[str, Nodes]
    relations: Mapping[str, Relation]
    _reversed: dict[str, sp.csr_array] = field(default_factory=dict, init=False, repr=False)
    _means: dict[Step, sp.csr_array] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        for name, relation in self.relations.items():
            for end in relation.source, relation.target:
                if end not in self.nodes:
                    raise InputError(
                        f"Relation {name!r} joins the unknown type {end!r}. "
                        + choices(end, self.nodes)
                    )
            shape = len(self.nodes[relation.source]), len(self.nodes[relation.target])
            if relation.adjacency.shape != shape:
                raise InputError(
                    f"Relation {name!r} has shape {relation.adjacency.shape}. "
                    f"Its node types need {shape}."
                )

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        """Every distinct hop. A symmetric relation within one type gives only one."""
        steps = []
        for name, relation in sorted(self.relations.items()):
            steps.append(Step(name, False, relation.source, relation.target))
            matrix = relation.adjacency
            if relation.source != relation.target or not same_matrix(matrix, matrix.T):
                steps.append(Step(name, True, relation.target, relation.source))
        return tuple(steps)

    def adjacency(self, step: Step) -> sp.csr_array:
        """The step's matrix, ``[step.source nodes, step.target nodes]``."""
        matrix = self.relations[step.relation].adjacency
        if step.reverse and step.relation not in self._reversed:
            self._reversed[step.relation] = matrix.T.tocsr()
        return self._reversed[step.relation] if step.reverse else matrix

    def means(self, step: Step) -> sp.csr_array:
        """The step's matrix with rows that sum to one."""
        if step not in self._means:
            self._means[step] = mean_rows(self.adjacency(step))
        return self._means[step]

    def merged(self) -> tuple[sp.csr_array, dict[str, slice]]:
        """All relations as one symmetric sparse matrix, and where each type lies in it."""
        bounds = np.cumsum([0, *map(len, self.nodes.values())]).tolist()
        spans = {t: slice(*pair) for t, pair in zip(self.nodes, pairwise(bounds), strict=True)}
        merged = sp.csr_array((self.size, self.size), dtype=np.float32)
        for relation in self.relations.values():
            edges = relation.adjacency.tocoo()
            ends = (
                edges.row + spans[relation.source].start,
                edges.col + spans[relation.target].start,
            )
            placed = sp.csr_array((edges.data, ends), shape=merged.shape)
            merged += placed.maximum(placed.T)
        return merged, spans

    def best_connected(self, node_type: str, *, least: float, most: int) -> np.ndarray:
        """The ``most`` rows of highest degree that have ``least`` edges or more, in key order."""
        keys, degrees = self.nodes[node_type].keys, self.degrees(node_type)
        rows = np.flatnonzero(degrees >= least)
        rows = rows[np.lexsort((keys[rows], -degrees[rows]))[:most]]
        return rows[np.argsort(keys[rows])]

    def rows_of(self, node_type: str, ids: Iterable[str] | str) -> np.ndarray:
        """The rows of these ids, each once. A name that is no id stands for its only node."""
        nodes = self.nodes[node_type]
        wanted = [str(each).strip() for each in ([ids] if isinstance(ids, str) else ids)]
        if not wanted:
            raise InputError("The list of ids is empty. Name a node, or leave the list out.")
        by_id = nodes if nodes.known_as is None else Nodes(nodes.ids)
        places = find(keys_of(wanted), by_id.keys[by_id.order])
        rows = by_id.order[places]
        for index in np.flatnonzero(places < 0):
            text = wanted[index]
            named = np.flatnonzero(nodes.names == text)
            if len(named) != 1:
                near = choices(text, nodes.ids[named] if len(named) else nodes.ids[:10_000], most=5)
                several = "Several have that name. " * (len(named) > 1)
                raise InputError(f"No {node_type} has the id {text!r}. {several}{near}")
            rows[index] = named[0]
        return np.array(list(dict.fromkeys(rows)))

    def reachable(self, node_types: Iterable[str]) -> set[str]:
        """These types, and all that edges lead to from them."""
        found, joined = set(node_types), [r for r in self.relations.values() if r.adjacency.nnz]
        for _ in self.nodes:
            found |= {
                t for r in joined if found & {r.source, r.target} for t in (r.source, r.target)
            }
        return found

    def degrees(self, node_type: str) -> np.ndarray:
        """The number of edges at each node of a type, over all relations."""
        total = np.zeros(len(self.nodes[node_type]), np.int64)
        for step in self.steps:
            if step.source == node_type:
                total += np.diff(self.adjacency(step).indptr)
        return total

    @property
    def size(self) -> int:
        """The number of nodes of all types."""
        return sum(map(len, self.nodes.values()))

    @property
    def nbytes(self) -> int:
        """Roughly the memory that the ids, features and edges take."""
        matrices = [nodes.features for nodes in self.nodes.values() if nodes.features is not None]
        matrices += [relation.adjacency for relation in self.relations.values()]
        arrays = sum(m.nbytes if isinstance(m, np.ndarray) else 12 * m.nnz for m in matrices)
        return int(arrays) + 40 * self.size

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the ids, features and edges, in their order."""
        digest = hashlib.sha256(repr((list(self.nodes), self.steps)).encode())
        matrices = [m for nodes in self.nodes.values() for m in (nodes.keys, nodes.features)]
        for m in [*matrices, *(r.adjacency for _, r in sorted(self.relations.items()))]:
            digest.update(repr(getattr(m, "shape", None)).encode())
            parts = [m.data, m.indices, m.indptr] if isinstance(m, sp.csr_array) else [m]
            for part in parts if m is not None else ():
                digest.update(np.ascontiguousarray(part).data)
        return digest.hexdigest()

    def in_order(self, relation: str, matrix: sp.csr_array) -> sp.csr_array:
        """A matrix over a relation's two types, with rows and columns in `Nodes.order`."""
        ends = self.relations[relation]
        return matrix[self.nodes[ends.source].order][
            :, self.nodes[ends.target].order
        ].sorted_indices()

    def with_edges(self, adjacencies: Mapping[str, sp.csr_array]) -> "Graph":
        """The same nodes, with these relations' edges replaced."""
        changed = {n: replace(self.relations[n], adjacency=m) for n, m in adjacencies.items()}
        return Graph(self.nodes, {**self.relations, **changed})

    def canonical(self) -> "Graph":
        """The same graph with types and relations sorted by name and rows in `Nodes.order`."""
        relations = {}
        for name, relation in sorted(self.relations.items()):
            if rows := relation.rows:
                places = (
                    np.argsort(self.nodes[t].order) for t in (relation.source, relation.target)
                )
                ends = [place[end] for place, end in zip(places, rows["ends"], strict=True)]
                rows = {**rows, "ends": np.array(ends, np.int32)}
            relations[name] = replace(
                relation, adjacency=self.in_order(name, relation.adjacency), rows=rows
            )
        nodes = {name: nodes.take(nodes.order) for name, nodes in sorted(self.nodes.items())}
        return Graph(nodes, relations)
