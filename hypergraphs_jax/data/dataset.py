"""A graph with the task as the user states it."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import ArrayLike

from hypergraphs_jax.data.limits import check_count
from hypergraphs_jax.errors import InputError, choices
from hypergraphs_jax.graph.matrices import without
from hypergraphs_jax.graph.typed import Graph, edge_matrix

log = logging.getLogger(__name__)

UNUSED, TRAIN, VALIDATION, TEST = range(4)
SPLIT_NAMES = ("", "train", "validation", "test")
# With several labels per node, the class of those known to have none. No score counts it.
NO_LABEL = "(no label)"


def natural_order(text: str) -> tuple[bool, int, str]:
    """A sort key that puts whole numbers first, by value."""
    return not text.isdecimal(), len(text) if text.isdecimal() else 0, text


@dataclass(frozen=True, eq=False)
class Classes:
    """Class labels on the nodes of one type. A row with no label is unlabelled."""

    kind: ClassVar[str] = "classify"
    node_type: str
    classes: tuple[str, ...]
    labels: sp.csr_array  # [N, C] ones
    multilabel: bool = False
    split: np.ndarray | None = None  # [N] UNUSED, TRAIN, VALIDATION or TEST; None: draw one

    @classmethod
    def of(
        cls,
        node_type: str,
        size: int,
        rows: ArrayLike,
        labels: Sequence[str] | np.ndarray,
        *,
        multilabel: bool = False,
        split: np.ndarray | None = None,
    ) -> "Classes":
        """From (row, label) pairs on a type with ``size`` nodes."""
        names = [str(label) for label in labels]
        column = {name: i for i, name in enumerate(sorted(set(names), key=natural_order))}
        matrix = edge_matrix(rows, [column[name] for name in names], (size, len(column)))
        if not multilabel and np.diff(matrix.indptr).max(initial=0) > 1:
            raise InputError("A node has several labels. Keep one, or pass multilabel=True.")
        return cls(node_type, tuple(column), matrix, multilabel, split)

    @property
    def labelled(self) -> np.ndarray:
        """Whether each row has a label, ``[N]``."""
        return np.diff(self.labels.indptr) > 0

    def take(self, rows: np.ndarray) -> "Classes":
        """These rows, in this order."""
        split = None if self.split is None else self.split[rows]
        return replace(self, labels=self.labels[rows], split=split)


@dataclass(frozen=True, eq=False)
class Values:
    """A number to predict on the nodes of one type."""

    kind: ClassVar[str] = "regress"
    node_type: str
    values: np.ndarray  # [N] float64, NaN where unlabelled
    split: np.ndarray | None = None  # as in `Classes`

    @property
    def labelled(self) -> np.ndarray:
        """Whether each row has a label, ``[N]``."""
        return ~np.isnan(self.values)

    def take(self, rows: np.ndarray) -> "Values":
        """These rows, in this order."""
        split = None if self.split is None else self.split[rows]
        return replace(self, values=self.values[rows], split=split)


@dataclass(frozen=True, eq=False)
class Links:
    """The edges of one relation, to predict. The graph holds them all, and training hides some.

    Each matrix has the shape of its relation's adjacency.
    """

    kind: ClassVar[str] = "link"
    relation: str
    # TRAIN, VALIDATION or TEST for each link. A link with no entry is unused. None: draw a split.
    split: sp.csr_array | None = None
    # The data set's fixed test pairs: how often each is listed, below zero if it is no link.
    pairs: sp.csr_array | None = None
    # Relations as they were before the held-out links, where later rows add edges or weight.
    earlier: Mapping[str, sp.csr_array] = field(default_factory=dict)

    def mapped(self, change: Callable[[str, sp.csr_array], sp.csr_array]) -> "Links":
        """The task with ``change(relation, matrix)`` in place of each matrix."""
        split, pairs = (
            m if m is None else change(self.relation, m) for m in (self.split, self.pairs)
        )
        earlier = {name: change(name, matrix) for name, matrix in self.earlier.items()}
        return Links(self.relation, split, pairs, earlier)


def first_splits(
    sources: np.ndarray,
    targets: np.ndarray,
    splits: np.ndarray,
    shape: tuple[int, int],
    *,
    within: bool,
) -> sp.csr_array:
    """A `Links.split` from rows that may repeat a pair, ``within`` one type in either direction.

    A pair takes the earliest split of its rows. From then on it is known, so `recommend` would not
    offer it, and a later row is no discovery.
    """
    split, known = sp.csr_array(shape, dtype=np.int8), sp.csr_array(shape, dtype=np.int8)
    for part in TRAIN, VALIDATION, TEST:
        rows = splits == part
        pairs = edge_matrix(sources[rows], targets[rows], shape).astype(np.int8)
        fresh = without(pairs, known)
        if repeats := pairs.nnz - fresh.nnz:
            log.warning(
                "%d %s pairs are linked already in an earlier split. They stay known, and are not "
                "scored.",
                *(repeats, SPLIT_NAMES[part]),
            )
        known = known + (fresh.maximum(fresh.T) if within else fresh) * np.int8(part)
        split = split + known.multiply(without(pairs, split))
    return split


NodeTask: TypeAlias = Classes | Values
Stated: TypeAlias = NodeTask | Links


def split_sizes(task: Stated) -> dict[str, int]:
    """How many nodes or links a complete split has for ``train``, ``validation`` and ``test``."""
    parts = sp.csr_array(task.split).data if isinstance(task, Links) else task.split
    return {name: int(np.sum(parts == code)) for code, name in enumerate(SPLIT_NAMES) if name}


@dataclass(frozen=True, eq=False)
class Dataset:
    """What `load` returns and `fit` takes.

    Where features come from table columns, ``columns`` keeps their values by node type and
    ``encoders`` what was fitted to them, so that a run can encode new data as it did the old.
    ``description`` is the content of the graph.toml, if there was one. ``files`` are those that
    were read. A saved run keeps no path, and knows them again by their ``signatures``.
    """

    graph: Graph
    task: Stated | None = None
    columns: Mapping[str, pa.Table] = field(default_factory=dict)
    encoders: Mapping[str, list[dict[str, Any]]] = field(default_factory=dict)
    description: Mapping[str, Any] = field(default_factory=dict)
    files: Sequence[Path] = ()
    signatures: Sequence[str] = ()
    # A benchmark's further link tasks on these nodes. Its protocol averages over all of them.
    further: Sequence["Dataset"] = ()

    def __post_init__(self) -> None:
        for name, listed in self.graph.nodes.items():
            check_count(f"The type {name!r}", len(listed), "nodes")
        for name, relation in self.graph.relations.items():
            check_count(f"The relation {name!r}", relation.adjacency.nnz, "edges")
        if isinstance(self.task, Links):
            name, relations = self.task.relation, self.graph.relations
            if name not in relations:
                raise InputError(
                    f"The task's relation {name!r} is unknown. {choices(name, relations)}"
                )
        elif self.task is not None:
            name, nodes = self.task.node_type, self.graph.nodes
            if name not in nodes:
                raise InputError(
                    f"The task's node type {name!r} is unknown. {choices(name, nodes)}"
                )
            if len(self.task.labelled) != len(nodes[name]):
                raise InputError(
                    f"The labels do not fit {name!r}. Give a row for each of its nodes."
                )

    @property
    def task_types(self) -> tuple[str, ...]:
        """The type whose labels are predicted, or the source's and the target's of the links."""
        if isinstance(self.task, Links):
            relation = self.graph.relations[self.task.relation]
            return relation.source, relation.target
        return (self.task.node_type,) if self.task else ()

    def in_order(self, task: Stated) -> Stated:
        """A task on this graph, with its rows in `Nodes.order`."""
        if isinstance(task, Links):
            return task.mapped(self.graph.in_order)
        return task.take(self.graph.nodes[task.node_type].order)

    def canonical(self) -> "Dataset":
        """The graph and task in an order of rows that depends on the ids alone."""
        task = self.task and self.in_order(self.task)
        return Dataset(self.graph.canonical(), task, encoders=self.encoders)
