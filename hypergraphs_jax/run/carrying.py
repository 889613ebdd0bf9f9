"""Carrying a run's labels over to another graph, by id."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.data.dataset import TEST, UNUSED, Classes, Dataset, Links, NodeTask, Values
from hypergraphs_jax.graph.keys import find
from hypergraphs_jax.graph.matrices import one_hot


def _joined(old: NodeTask, new: NodeTask | None, kept: np.ndarray, fresh: np.ndarray) -> NodeTask:
    """The labels of the old rows ``kept`` (-1 for none), and the new ones where ``fresh``."""
    if isinstance(old, Values):
        values = np.where(kept >= 0, old.values[kept], np.nan)
        values = np.where(fresh, new.values, values) if isinstance(new, Values) else values
        return replace(old, values=values, split=None)
    classes = list(
        dict.fromkeys([*old.classes, *(new.classes if isinstance(new, Classes) else ())])
    )
    column = {name: index for index, name in enumerate(classes)}

    def moved(task: Classes, rows: np.ndarray) -> sp.csr_array:
        columns = one_hot(np.array([column[name] for name in task.classes], int), len(classes))
        return one_hot(rows, task.labels.shape[0]) @ task.labels @ columns

    labels = moved(old, kept)
    if isinstance(new, Classes):
        labels = labels + moved(new, np.where(fresh, np.arange(len(fresh)), -1))
    return replace(old, classes=tuple(classes), labels=labels, split=None)


def carried_over(old: Dataset, splits: list, new: Dataset) -> tuple[Dataset, list]:
    """The new data under the run's task, and each member's split of it.

    A node that trained or validated the run keeps its label and its part. Any other label in the
    new data makes a test row, so it is scored and never an input.
    """
    task = old.task
    assert task is not None
    if isinstance(task, Links):
        return replace(new, task=Links(task.relation)), [None] * len(splits)
    assert not isinstance(new.task, Links) and task.split is not None
    before, after = (data.graph.nodes[task.node_type] for data in (old, new))
    place = find(after.keys, before.keys[before.order])
    rows = before.order[place]
    kept = np.where((place >= 0) & ~np.isin(task.split[rows], (UNUSED, TEST)), rows, -1)
    fresh = (kept < 0) & (new.task.labelled if new.task else False)
    splits = [np.where(kept >= 0, split[kept], fresh * TEST).astype(np.int8) for split in splits]
    joined = replace(_joined(task, new.task, kept, fresh), split=splits[0])
    return replace(new, task=joined), splits
