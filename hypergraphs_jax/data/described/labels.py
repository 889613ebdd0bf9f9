"""Read the classes or the numbers to predict."""

import logging
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.dataset import TRAIN, Classes, Dataset, NodeTask, Values
from hypergraphs_jax.data.described.ids import coded
from hypergraphs_jax.data.described.reader import Reader
from hypergraphs_jax.data.described.spec import LabelSpec
from hypergraphs_jax.data.tables import cells
from hypergraphs_jax.data.tables.reading import Table, flags
from hypergraphs_jax.errors import InputError

log = logging.getLogger(__name__)


def _refuse_respellings(
    table: Table, column: str, rows: np.ndarray, labels: pa.ChunkedArray
) -> None:
    """Two spellings of one class would silently train and score as two classes."""
    seen: dict[str, str] = {}
    for label in labels.unique().to_pylist():
        plain = " ".join(unicodedata.normalize("NFKC", label).casefold().rstrip(".").split())
        if seen.setdefault(plain, label) != label:
            raise table.error(
                rows[pc.index(labels, label).as_py()],
                column,
                f"{label!r} looks like another spelling of {seen[plain]!r}. Write them alike, or "
                "give clearly different names if they are two classes.",
            )


def _classes(table: Table, column: str, separator: str) -> tuple[np.ndarray, list[str]]:
    rows, labels = cells.items(table, column, separator)
    if separator and (joined := flags(pc.match_substring(labels, "|"))).any():
        problem = "a label holds '|', which joins several labels in predictions. Rename it."
        raise table.error(rows[joined.argmax()], column, problem)
    _refuse_respellings(table, column, rows, labels)
    return rows, labels.to_pylist()


def read_labels(reader: Reader, spec: LabelSpec) -> NodeTask:
    """The task. Read it after the edges, since it has a row for every node of its type."""
    table, ids = cells.one_row_per_id(reader.table(spec), spec.id), reader.ids[spec.node]
    nodes = ids.rows(*coded(table.cells[spec.id]), table, spec.id)
    split = None
    if spec.split:
        split = np.zeros(len(ids), np.int8)
        split[nodes] = cells.splits(table, spec.split)
    task: NodeTask
    if spec.kind == "regress":
        task = Values(spec.node, np.full(len(ids), np.nan), split)
        task.values[nodes] = reader.values(cells.numbers, table, "task", spec.label)
    else:
        separator = reader.separator(table, "task", spec.label, spec.separator)
        (rows, names), several = _classes(table, spec.label, separator), bool(separator)
        task = Classes.of(spec.node, len(ids), nodes[rows], names, multilabel=several, split=split)
    if split is not None and (unused := np.count_nonzero(split[task.labelled] == 0)):
        log.warning("%d labelled rows name no split, and are not used.", unused)
    return task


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
        place = f"{entry.get('file') or entry['table']}, column {stated['label']!r}"
    raise InputError(
        f"{place}: the training rows have {f'the single {found[0]}' if found else 'no label'}. "
        "Give training rows with two different labels or more."
    )
