"""A graph with the task as the user states it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from numpy.typing import ArrayLike

from hypergraphs_jax.errors import InputError, choices
from hypergraphs_jax.graph.typed import Graph, edge_matrix

UNUSED, TRAIN, VALIDATION, TEST = range(4)
SPLIT_NAMES = ("", "train", "validation", "test")


def natural_order(text: str) -> tuple[bool, int, str]:
    """A sort key that puts whole numbers first, by value."""
    return not text.isdecimal(), len(text) if text.isdecimal() else 0, text


@dataclass(frozen=True, eq=False)
class Classes:
    """Class labels on the nodes of one type. A row with no label is unlabelled."""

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

    def take(self, rows: np.ndarray) -> "Classes":
        """These rows, in this order."""
        split = None if self.split is None else self.split[rows]
        return replace(self, labels=self.labels[rows], split=split)


@dataclass(frozen=True, eq=False)
class Dataset:
    """What `load` returns and `fit` takes.

    Where features come from table columns, ``columns`` keeps their values by node type and
    ``encoders`` what was fitted to them, so that a run can encode new data as it did the old.
    """

    graph: Graph
    task: Classes | None = None
    columns: Mapping[str, pa.Table] = field(default_factory=dict)
    encoders: Mapping[str, list[dict[str, Any]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.task is None:
            return
        name, nodes = self.task.node_type, self.graph.nodes
        if name not in nodes:
            raise InputError(f"The task's node type {name!r} is unknown. {choices(name, nodes)}")
        if self.task.labels.shape[0] != len(nodes[name]):
            raise InputError(f"The labels do not fit {name!r}. Give a row for each of its nodes.")

    def canonical(self) -> "Dataset":
        """The graph and task in an order of rows that depends on the ids alone."""
        task = self.task and self.task.take(self.graph.nodes[self.task.node_type].order)
        return Dataset(self.graph.canonical(), task, encoders=self.encoders)
