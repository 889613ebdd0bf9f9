"""Find and remove every edge that shows some links of a relation.

An edge *states* a pair if one of its ends belongs to the pair's source and the other to its
target. A node belongs to itself, so a link is stated by any edge between its two nodes. An order
belongs to its one user and a line to its order, so the edge from a line to its item states that
user and that item. A paper belongs to all its authors, if the links only repeat who shares one.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.matrices import entries_where, without
from hypergraphs_jax.graph.typed import Graph, Step

_NEARLY_ALL = 0.9  # real tables have a few orders with two users
_WALKS = 2000  # that tell whether a route only repeats the links


class _Statements(NamedTuple):
    """Which pairs a relation's edges state. An edge may state none, or several."""

    edges: np.ndarray  # places among the adjacency's entries
    sources: np.ndarray
    targets: np.ndarray

    def of(self, pairs: sp.csr_array) -> np.ndarray:
        """Whether each statement is of one of these pairs."""
        return pairs[self.sources, self.targets] != 0 if len(self.edges) else np.zeros(0, bool)


def _entries(matrix: sp.csr_array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column of each entry in these rows, with its place among the rows."""
    chosen = matrix[rows].tocoo()
    return chosen.row, chosen.col


class Hiding:
    """What shows the links of one relation, as found in the whole graph."""

    def __init__(self, graph: Graph, relation: str) -> None:
        self._graph, self._links = graph, graph.relations[relation]
        self._ends = self._links.source, self._links.target
        self._outward = [step for step in graph.steps if step.source not in self._ends]

    def _single(self, step: Step) -> bool:
        """Whether nearly all of a step's edges are the only one at their node."""
        degrees = np.diff(self._graph.adjacency(step).indptr)
        return bool(np.sum(degrees == 1) >= _NEARLY_ALL * degrees.sum())

    def _only_repeats(self, steps: tuple[Step, Step]) -> bool:
        """Whether nearly all pairs that these two steps reach from one node are links."""
        matrices, rng = [*map(self._graph.adjacency, steps)], np.random.default_rng(0)
        degrees = [np.diff(matrix.indptr) for matrix in matrices]
        walks = degrees[0] * (degrees[1] - (steps[0] == steps[1])).astype(float)
        if not walks.any():
            return False
        rows = rng.choice(len(walks), _WALKS, p=walks / walks.sum())
        sources, targets = (
            m.indices[m.indptr[rows] + rng.integers(d[rows])]
            for m, d in zip(matrices, degrees, strict=True)
        )
        linked = self._links.adjacency[sources, targets] != 0
        if self._ends[0] == self._ends[1]:
            linked = (linked | (self._links.adjacency[targets, sources] != 0))[sources != targets]
        return bool(len(linked) and linked.mean() >= _NEARLY_ALL)

    @cached_property
    def _repeating(self) -> set[Step]:
        """The steps of the routes through one third type that only repeat the links."""
        toward = [[s for s in self._outward if s.target == end] for end in self._ends]
        routes = [(a, b) for a, b in product(*toward) if a.source == b.source]
        routes = [r for r in routes if r[0] == r[1] or not any(map(self._single, r))]
        return {step for route in routes if self._only_repeats(route) for step in route}

    def _owners(self, end: str) -> dict[str, dict[Step | None, sp.csr_array]]:
        """For each type that belongs to an end: ``[its nodes, the end's]`` by its first step."""
        itself = sp.eye_array(len(self._graph.nodes[end]), dtype=np.float32, format="csr")
        owners: dict[str, dict[Step | None, sp.csr_array]] = {end: {None: itself}}
        steps = [step for step in self._outward if step in self._repeating or self._single(step)]
        while found := [s for s in steps if s.target in owners and s.source not in owners]:
            for step in found:
                onward = sum(owners[step.target].values())
                owners.setdefault(step.source, {})[step] = self._graph.adjacency(step) @ onward
        return owners

    @cached_property
    def _statements(self) -> dict[str, _Statements]:
        owners, found = [self._owners(end) for end in self._ends], {}

        def through(end: int, node_type: str, name: str) -> list[sp.csr_array]:
            """The rare second user of an order is no link to its first, so leave that step out."""
            return [
                matrix
                for step, matrix in owners[end].get(node_type, {}).items()
                if step is None or step.relation != name or step in self._repeating
            ]

        for name, relation in self._graph.relations.items():
            edges, parts = relation.adjacency.tocoo(), []
            sides = (relation.source, edges.row), (relation.target, edges.col)
            for (near, a), (far, b) in sides, sides[::-1]:
                for left, right in product(through(0, near, name), through(1, far, name)):
                    places, sources = _entries(left, a)
                    again, targets = _entries(right, b[places])
                    parts.append((places[again], sources[again], targets))
            if parts:
                found[name] = _Statements(*map(np.concatenate, zip(*parts, strict=True)))
        return found

    def _third_ends(self, name: str) -> Iterator[tuple[str, np.ndarray]]:
        """The type and each edge's node, for those ends of a relation that are of a third type."""
        relation = self._graph.relations[name]
        for side, node_type in enumerate((relation.source, relation.target)):
            if node_type not in self._ends:
                yield node_type, relation.adjacency.tocoo().coords[side]

    def _both_ways(self, pairs: sp.csr_array) -> sp.csr_array:
        return pairs.maximum(pairs.T) if self._ends[0] == self._ends[1] else pairs

    def edges(
        self, pairs: sp.csr_array, later: sp.csr_array | None = None
    ) -> dict[str, sp.csr_array]:
        """Ones at the edges that show these pairs, for each relation that has some.

        A node of a third type that states nothing else is a record of them, as a review is, and
        all its edges show them. The same holds if all else that it states is in ``later``.
        """
        pairs = self._both_ways(pairs)
        later = pairs if later is None else pairs + self._both_ways(later)
        thirds = {t: len(nodes) for t, nodes in self._graph.nodes.items() if t not in self._ends}
        touched, needed = ({t: np.zeros(n, bool) for t, n in thirds.items()} for _ in range(2))
        cut = {n: np.zeros(r.adjacency.nnz, bool) for n, r in self._graph.relations.items()}
        for name, stated in self._statements.items():
            cut[name][stated.edges[stated.of(pairs)]] = True
            for node_type, nodes in self._third_ends(name):
                touched[node_type][nodes[cut[name]]] = True
                needed[node_type][nodes[stated.edges[~stated.of(later)]]] = True
        for name, chosen in cut.items():
            for node_type, nodes in self._third_ends(name):
                chosen |= (touched[node_type] & ~needed[node_type])[nodes]
        relations = self._graph.relations
        return {n: entries_where(relations[n].adjacency, at) for n, at in cut.items() if at.any()}

    def hide(self, graph: Graph, pairs: sp.csr_array) -> Graph:
        """A graph on the same nodes, with no edge that shows one of these pairs."""
        shown = self.edges(pairs).items()
        return graph.with_edges({n: without(graph.relations[n].adjacency, m) for n, m in shown})
