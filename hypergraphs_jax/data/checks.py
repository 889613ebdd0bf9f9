"""What to refuse or to say about a data set before it is trained on."""

import logging

import numpy as np

from hypergraphs_jax.data.dataset import TRAIN, Classes, Dataset, Values
from hypergraphs_jax.errors import InputError

log = logging.getLogger(__name__)


def check_labels(data: Dataset) -> None:
    """Refuse training labels from which nothing can be learned, naming their file and column.

    Reading does not do this, since such labels are fine in data to inspect or to predict for.
    """
    task = data.task
    if not isinstance(task, Classes | Values):
        return
    rows = np.flatnonzero(task.labelled & (task.split is None or task.split == TRAIN))
    if isinstance(task, Classes):
        found = [f"class {task.classes[i]!r}" for i in np.unique(task.labels[rows].indices)[:2]]
    else:
        found = [f"value {value:g}" for value in np.unique(task.values[rows])[:2]]
    if len(found) > 1:
        return
    place = f"The labels of {task.node_type!r}"
    if "label" in (stated := data.description.get("task", {})):
        entry = data.description.get("nodes", {}).get(task.node_type, {})
        entry = stated if {"file", "table"} & set(stated) else entry
        files = np.atleast_1d(entry.get("file") or entry["table"])
        place = f"{' + '.join(files)}, column {stated['label']!r}"
    raise InputError(
        f"{place}: the training rows have {f'the single {found[0]}' if found else 'no label'}. "
        "Give training rows with two different labels or more."
    )


def note_unconnected(data: Dataset) -> None:
    """Say if the graph has no edge, and name the types that no edge joins to the predicted one."""
    graph = data.graph
    start = data.task_types or list(graph.nodes)[:1]
    if not any(relation.adjacency.nnz for relation in graph.relations.values()):
        log.warning("The graph has no edge, so each prediction rests on its own node alone.")
    if apart := sorted(set(graph.nodes) - graph.reachable(start)):
        log.warning(
            "No edges lead from %r to %s, so nothing there is used. Add a relation to join them.",
            *(start[0], ", ".join(map(repr, apart))),
        )
