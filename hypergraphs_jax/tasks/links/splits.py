"""Seeded splits of links that do not depend on the order of rows."""

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION, Links
from hypergraphs_jax.graph.keys import mix
from hypergraphs_jax.graph.matrices import entries_where, without
from hypergraphs_jax.graph.typed import Graph

_DRAWN_SHARE = 0.1  # each of validation and test


def places(graph: Graph, relation: str, links: sp.csr_array, *salts: int | str) -> np.ndarray:
    """Each link's place in a seeded order of the distinct pairs. It depends on the ids alone."""
    ends, edges = graph.relations[relation], links.tocoo()
    a, b = graph.nodes[ends.source].keys[edges.row], graph.nodes[ends.target].keys[edges.col]
    if ends.source == ends.target:
        a, b = np.minimum(a, b), np.maximum(a, b)
    return np.unique(mix(a, *salts, b), return_inverse=True)[1]


def complete_link_split(graph: Graph, task: Links, seed: int) -> sp.csr_array:
    """The task's split, with whatever it lacks drawn. A link from a node to itself is unused."""
    ends = graph.relations[task.relation]
    links = ends.adjacency.astype(bool).astype(np.int8)
    split = links * np.int8(TRAIN) if task.split is None else task.split.astype(np.int8)
    if ends.source == ends.target:
        # A pair that is held out in one direction is held out in the other.
        split = without(split.maximum(split.T), sp.eye_array(split.shape[0], format="csr"))
    split = sp.csr_array(split.multiply(links))
    wanted = [TEST] * (task.split is None) + [VALIDATION] * (VALIDATION not in split.data)
    open_ = np.flatnonzero(split.data == TRAIN)
    if wanted and len(open_):
        place = places(graph, task.relation, entries_where(split, open_), "split", seed)
        count = max(round((place.max() + 1) * _DRAWN_SHARE), 1)
        for turn, part in enumerate(wanted):
            split.data[open_[place // count == turn]] = part
    return split
