"""The padding contract: zeros may be appended to the first axis of any array of a batch.

Doing so changes no real row's result. This is all that the training loop knows of a batch.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import jax
import numpy as np

Batch = TypeVar("Batch")


def lengths(batch: Any) -> np.ndarray:
    """The length of each array of a batch."""
    return np.array([len(leaf) for leaf in jax.tree.leaves(batch)])


def nbytes(batch: Any) -> int:
    """The memory that a batch takes."""
    return sum(leaf.nbytes for leaf in jax.tree.leaves(batch))


def stack(batches: Sequence[Batch], at_least: np.ndarray | int = 0) -> Batch:
    """Batches padded to common `lengths` and stacked along a new first axis."""
    sizes = np.maximum(np.max([lengths(batch) for batch in batches], axis=0), at_least)
    stacked = []
    for size, *leaves in zip(sizes, *map(jax.tree.leaves, batches), strict=True):
        block = np.zeros((len(leaves), size, *leaves[0].shape[1:]), leaves[0].dtype)
        for slot, leaf in zip(block, leaves, strict=True):
            slot[: len(leaf)] = leaf
        stacked.append(block)
    return jax.tree.unflatten(jax.tree.structure(batches[0]), stacked)


def pad(batch: Batch, sizes: np.ndarray) -> Batch:
    """One batch padded to these `lengths`."""
    return jax.tree.map(lambda leaf: leaf[0], stack([batch], sizes))
