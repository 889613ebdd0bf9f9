"""Carry a run's labels over to another graph, and choose which of that graph's to score."""

import logging
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.data.dataset import (
    TEST,
    TRAIN,
    UNUSED,
    Classes,
    Dataset,
    Links,
    NodeTask,
    Values,
)
from hypergraphs_jax.graph.matrices import Matrix, one_hot

log = logging.getLogger(__name__)

# Labels are those of a new period if they differ from the old by this share of what unrelated
# ones would, in so many rows. Less than that is corrections or rounding.
_NEW_FROM, _FEWEST_CHANGED = 0.05, 5


class Scored(NamedTuple):
    """The labels of new data, which are scored where their split is `TEST`."""

    task: NodeTask
    counts: dict[str, int]  # of the labelled rows


class Carried(NamedTuple):
    """New data under a run's task, by the names of `Run`'s fields."""

    data: Dataset  # the labels that trained the run, as inputs, and the new ones of other nodes
    splits: list
    scored: Scored | None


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


def _are_new(before: NodeTask, after: NodeTask, rows: np.ndarray) -> bool:
    """Whether these rows were labelled anew, and do not just repeat their labels.

    That is decided for all of them at once: the rows that changed are no fair sample.
    """

    def labels(task: NodeTask, rows: np.ndarray) -> Matrix:
        return task.labels[rows] if isinstance(task, Classes) else task.values[rows, None]

    shuffled = np.random.default_rng(0).permutation(rows)
    change, chance = (abs(labels(after, rows) - labels(before, r)).sum(1) for r in (rows, shuffled))
    enough = np.count_nonzero(change) >= _FEWEST_CHANGED
    return bool(enough and change.sum() > _NEW_FROM * chance.sum())


def carried_over(old: Dataset, splits: list, new: Dataset, *, echoes: bool) -> Carried:
    """The new data under the run's task, each member's split of it, and the labels to score.

    A node that trained or validated the run keeps that label as an input to others. A label in the
    new data is never an input. It is scored if its node has no such label, or if those nodes were
    labelled anew, unless the run ``echoes`` a training label back to its own node.
    """
    task = old.task
    assert task is not None
    if isinstance(task, Links):
        return Carried(replace(new, task=Links(task.relation)), [None] * len(splits), None)
    assert not isinstance(new.task, Links) and task.split is not None
    nodes = new.graph.nodes[task.node_type]
    rows = nodes.rows_in(old.graph.nodes[task.node_type])
    kept = np.where(np.isin(task.split[rows], (UNUSED, TEST)), -1, rows)
    labelled = new.task.labelled if new.task else np.zeros(len(rows), bool)
    fresh, again = labelled & (kept < 0), labelled & (kept >= 0)
    splits = [np.where(kept >= 0, split[kept], fresh * TEST).astype(np.int8) for split in splits]
    inputs = replace(_joined(task, new.task, kept, fresh), split=splits[0])

    stated = _joined(task, new.task, np.where(labelled, -1, kept), labelled)
    anew = _are_new(inputs, stated, nodes.order[again[nodes.order]])
    renewed = again & anew & ~(echoes & (splits[0] == TRAIN))
    truth = _joined(task, new.task, np.where(renewed, -1, kept), fresh | renewed)
    marks = {
        "new_ids": labelled & (rows < 0),
        "held_out_ids": fresh & (rows >= 0),
        "labelled_anew": renewed,
        "echoed": again & anew & ~renewed,
        "repeated": again & (not anew),
    }
    split = np.where(renewed, TEST, splits[0]).astype(np.int8)
    scored = Scored(replace(truth, split=split), {k: int(v.sum()) for k, v in marks.items()})
    return Carried(replace(new, task=inputs), splits, scored)


def note_scored(counts: dict[str, int]) -> None:
    """Say which labelled rows of new data are scored."""
    scored = {
        "new_ids": "are new",
        "held_out_ids": "neither trained nor validated the run",
        "labelled_anew": "did train or validate it, and are labelled anew",
    }
    unscored = {
        "repeated": "trained or validated the run, and all or nearly all repeat their label",
        "echoed": "trained the run, whose mixed-in label propagation reads their old label",
    }
    for title, reasons in ("Scored, with the split 'test'", scored), ("Not scored", unscored):
        if found := [
            f"{counts[key]:,} that {text}" for key, text in reasons.items() if counts[key]
        ]:
            log.warning("%s: of the labelled rows, %s.", title, "; ".join(found))
