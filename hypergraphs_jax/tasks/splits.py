"""Seeded, stratified splits that do not depend on the order of rows."""

import numpy as np

from hypergraphs_jax.data.dataset import TEST, TRAIN, UNUSED, VALIDATION, Classes, NodeTask
from hypergraphs_jax.graph.keys import uniform
from hypergraphs_jax.graph.matrices import one_hot

_DRAWN_SHARE = 0.15  # each of validation and test, where the data gives no split
_VALIDATION_SHARE = 0.2  # of the training rows, where the data gives no validation rows
_QUANTILES, _FEWEST_PER_QUANTILE = 10, 20


def _as_classes(task: NodeTask) -> Classes:
    """Numbers are stratified by their quantiles."""
    if isinstance(task, Classes):
        return task
    known = task.values[task.labelled]
    count = int(np.clip(len(known) // _FEWEST_PER_QUANTILE, 1, _QUANTILES))
    bounds = np.quantile(known, np.arange(1, count) / count) if len(known) else []
    bins = np.where(task.labelled, np.searchsorted(bounds, task.values), -1)
    return Classes(task.node_type, (), one_hot(bins, count), split=task.split)


def strata(task: Classes, rows: np.ndarray) -> np.ndarray:
    """For each labelled row, its class that is rarest among these rows."""
    labels = task.labels[rows]
    classes = labels.shape[1]
    rarity = np.bincount(labels.indices, minlength=classes) * classes + np.arange(classes)
    return np.minimum.reduceat(rarity[labels.indices], labels.indptr[:-1]) % classes


def _hold_out(groups: np.ndarray, chance: np.ndarray, share: float) -> np.ndarray:
    """Mark about this share of each group, but never its last member, and at least one in all."""
    order = np.lexsort((chance, groups))
    due = np.diff(np.floor(np.arange(len(order) + 1) * share + 0.5)) > 0
    spare = np.r_[groups[order][1:] == groups[order][:-1], False]
    # A group's last member passes its turn to the one before it.
    due[:-1] |= due[1:] & ~spare[1:]
    due &= spare
    if not due.any():
        due[spare.argmax()] = spare.any()
    held = np.zeros(len(order), bool)
    held[order] = due
    return held


def complete_split(task: NodeTask, keys: np.ndarray, seed: int) -> np.ndarray:
    """The task's split, with whatever it lacks drawn. Unlabelled rows are unused."""
    task = _as_classes(task)
    split = np.where(task.labelled, TRAIN if task.split is None else task.split, UNUSED).astype(
        np.int8
    )
    if task.split is None:
        wanted = {TEST: _DRAWN_SHARE, VALIDATION: _DRAWN_SHARE / (1 - _DRAWN_SHARE)}
    else:
        wanted = {} if VALIDATION in split else {VALIDATION: _VALIDATION_SHARE}
    for part, share in wanted.items():
        rows = np.flatnonzero(split == TRAIN)
        if len(rows):
            held = _hold_out(strata(task, rows), uniform(keys[rows], "split", seed, part), share)
            split[rows[held]] = part
    return split


def member_splits(
    task: NodeTask, split: np.ndarray, keys: np.ndarray, members: int, seed: int
) -> np.ndarray:
    """A split for each member, ``[members, N]``. The first is ``split`` itself.

    Where the validation rows were drawn, each further member holds out as many others in their
    place, so that every label trains some member. Validation rows that the data gives never train.
    """
    task, splits = _as_classes(task), np.tile(split, (members, 1))
    if task.split is not None and VALIDATION in task.split[split != UNUSED]:
        return splits
    pool, count = np.isin(split, (TRAIN, VALIDATION)), np.sum(split == VALIDATION)
    waiting = np.flatnonzero(split == TRAIN)
    for member in range(1, members):
        if len(waiting) < count / 2:
            waiting = np.flatnonzero(pool)
        chance = uniform(keys[waiting], "member", seed, member)
        held = _hold_out(strata(task, waiting), chance, min(count / len(waiting), 1))
        labels = task.labels[waiting[held]].sum(axis=0)
        # Every class must keep a training row, or this member's outputs would not line up.
        if (
            held.any()
            and ((labels < task.labels[np.flatnonzero(pool)].sum(axis=0)) | (labels == 0)).all()
        ):
            splits[member, pool], splits[member, waiting[held]] = TRAIN, VALIDATION
        waiting = waiting[~held]
    return splits
