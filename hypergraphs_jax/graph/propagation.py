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
