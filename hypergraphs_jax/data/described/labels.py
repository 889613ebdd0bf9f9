"""Read the classes or the numbers to predict."""

import logging
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hypergraphs_jax.data.dataset import Classes, NodeTask, Values
from hypergraphs_jax.data.described.ids import coded
from hypergraphs_jax.data.described.reader import Reader
from hypergraphs_jax.data.described.spec import LabelSpec
from hypergraphs_jax.data.tables import cells
from hypergraphs_jax.data.tables.reading import Table, flags
from hypergraphs_jax.data.tables.spelling import respelled

log = logging.getLogger(__name__)


def _refuse_respellings(table: Table, column: str, rows: np.ndarray, labels: pa.Array) -> None:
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
    labels = respelled(labels.combine_chunks(), pa.array([], pa.string()))
    _refuse_respellings(table, column, rows, labels)
    if not separator and (mark := cells.joining_mark(labels.unique())):
        log.warning(
            "%s, column %r: a cell such as %r is read as one class. If it is several labels, set "
            'separator = "%s" in [task].',
            *(table.source.file.name, column),
            *(labels.filter(pc.match_substring(labels, mark))[0].as_py(), mark),
        )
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
