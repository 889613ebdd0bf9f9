"""Means along metapaths, by products of a sparse matrix and a dense one only."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.graph.typed import Graph, Step


def propagate(
    graph: Graph, paths: Sequence[Metapath], values: Mapping[str, np.ndarray]
) -> Iterator[tuple[int, np.ndarray]]:
    """Each metapath's index with the mean of its end type's values (MV-HGNN, Eq. 4).

    Metapaths that end alike share their products. They are visited in that order, so only one
    chain of intermediate results is alive at a time.
    """
    chain: list[tuple[Step, np.ndarray]] = []
    for index in sorted(range(len(paths)), key=lambda i: paths[i].steps[::-1]):
        result = values[paths[index].end]
        for depth, step in enumerate(reversed(paths[index].steps)):
            if depth == len(chain) or chain[depth][0] != step:
                chain[depth:] = [(step, graph.means(step) @ result)]
            result = chain[depth][1]
        yield index, result


def reach(graph: Graph, steps: Sequence[Step], start: str, row: int) -> list[np.ndarray]:
    """For each position, the chance that a walk from one row of type ``start`` is at each node."""
    chances = [np.float32(1) * (np.arange(len(graph.nodes[start])) == row)]
    for step in steps:
        at = np.flatnonzero(chances[-1])
        chances.append(chances[-1][at] @ graph.means(step)[at])
    return chances


def heaviest_walk(graph: Graph, steps: Sequence[Step], row: int, end: int) -> list[int]:
    """The rows from ``row`` to ``end``, each the one that brings the most to the next."""
    walk, chances = [end], reach(graph, steps[:-1], steps[0].source, row)
    for step, before in zip(steps[::-1], chances[::-1], strict=True):
        walk.append(int(np.argmax(before * graph.means(step)[:, walk[-1:]].toarray()[:, 0])))
    return walk[::-1]
