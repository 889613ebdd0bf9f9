"""Blocks of pairs that stand for all pairs, for the loss."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp


class Block(NamedTuple):
    """Some sources against some targets."""

    sources: np.ndarray  # [B]
    targets: np.ndarray  # [C]
    weights: np.ndarray  # [B, C] the pairs that each stands for; below zero if it is no link


def _stratified(
    wanted: np.ndarray, others: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """``count`` rows, up to three quarters of them wanted ones, and how many each stands for."""
    first = min(len(wanted), max(count * 3 // 4, count - len(others), 1))
    drawn = [(wanted, first), (others, count - first)]
    rows = np.concatenate([rng.choice(pool, n, replace=False) for pool, n in drawn])
    weights = np.concatenate([np.full(n, len(pool) / max(n, 1)) for pool, n in drawn])
    return rows, weights.astype(np.float32)


def sample_blocks(
    links: sp.csr_array,
    known: sp.csr_array,
    candidates: tuple[np.ndarray, np.ndarray],
    shape: tuple[int, int],
    most: int,
    rng: np.random.Generator,
) -> Iterator[Block]:
    """Up to ``most`` blocks, each of at most ``shape[0]`` sources and exactly ``shape[1]`` targets.

    ``links`` are to be predicted, ``known`` pairs count for nothing, and only the sources and
    targets that ``candidates`` marks are drawn. A block's targets are those that its sources
    link to, and a sample of the rest.
    """
    has_link = links @ candidates[1] > 0
    wanted, others = (np.flatnonzero(candidates[0] & side) for side in (has_link, ~has_link))
    count = min(len(wanted) + len(others), -(-len(wanted) * 4 // 3), most * shape[0])
    if not count:
        return
    sources, stands_for = _stratified(wanted, others, count, rng)
    for part in np.array_split(rng.permutation(count), -(-count // shape[0])):
        rows = links[sources[part]]
        is_linked = rows.sum(axis=0) > 0
        near, far = (np.flatnonzero(candidates[1] & side) for side in (is_linked, ~is_linked))
        targets, weights = _stratified(near, far, shape[1], rng)
        signs = np.where(
            rows[:, targets].toarray(), 1, known[sources[part]][:, targets].toarray() - 1
        )
        yield Block(sources[part], targets, signs * stands_for[part, None] * weights)
