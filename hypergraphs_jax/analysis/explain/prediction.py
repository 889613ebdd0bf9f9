"""One prediction as a function of the evidence that is removed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import Piece, Removal, Source, Weighed

COLUMN = "column"  # the view of a source that is an input of the table
_MEASURED_PATHS, _MEASURED_NEIGHBOURS = 96, 32


class Prediction(ABC):
    """A probability, a number or a link's score. Rows are in `Nodes.order`."""

    graph: Graph
    sources: list[Source]
    weighed: list[Weighed]  # for each source

    @abstractmethod
    def values(self, removals: Sequence[Removal]) -> np.ndarray:
        """The prediction after each removal."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """What is predicted, and the ``parts`` that add up to it."""

    def strength(self, effects: np.ndarray) -> np.ndarray:
        """What evidence is ranked by. It counts whichever way it moves the prediction."""
        return np.abs(effects)

    def label(self, node_type: str, row: int) -> str | float | None:
        """A node's label, if it is one that trained the model."""
        return None

    def node(self, node_type: str, row: int) -> dict[str, Any]:
        """A node as the user knows it."""
        nodes = self.graph.nodes[node_type]
        name = None if nodes.names is None else nodes.names[row]
        return {"type": node_type, "id": nodes.ids[row], "name": name or None}

    def effects(self, removals: Iterable[Iterable[Piece]]) -> np.ndarray:
        """How much each removal lowers the prediction."""
        values = self.values([frozenset(), *map(frozenset, removals)])
        return values[0] - values[1:]

    @cached_property
    def source_effects(self) -> np.ndarray:
        """The effect of each whole source."""
        return self.effects([Piece(source)] for source in range(len(self.sources)))

    @cached_property
    def shares(self) -> list[np.ndarray]:
        """For each source, the share of each `Piece` by its node. The node itself is no path."""
        pairs = zip(self.sources, self.weighed, strict=True)
        return [each.shares() if len(source.types) > 1 else np.zeros(0) for source, each in pairs]

    def _promising(self, sources: Iterable[int], most: int) -> dict[Piece, float]:
        """Each source's ``most`` heaviest pieces, by their share times the source's effect."""
        promise = {}
        for source in sources:
            shares = np.abs(self.shares[source])
            for node in np.argsort(-shares, kind="stable")[: min(most, np.count_nonzero(shares))]:
                promise[Piece(source, int(node))] = shares[node] * abs(self.source_effects[source])
        return dict(sorted(promise.items(), key=lambda item: -item[1]))

    def _strongest(self, removals: dict[Piece, list[Piece]], top: int) -> dict[Piece, float]:
        pieces, effects = list(removals), self.effects(removals.values())
        best = np.argsort(-self.strength(effects), kind="stable")[:top]
        return {pieces[index]: float(effects[index]) for index in best}

    def strongest_paths(self, top: int) -> dict[Piece, float]:
        """The ``top`` pieces with their effects. Only the most promising are measured."""
        most = max(_MEASURED_PATHS, 2 * top)
        pieces = list(self._promising(range(len(self.sources)), most))[:most]
        return self._strongest({piece: [piece] for piece in pieces}, top)

    def strongest_neighbours(self, top: int) -> dict[Piece, float]:
        """The ``top`` labelled nodes, each as its most promising piece.

        The effect is that of removing the node from every source that brings labels.
        """
        most, removals = max(_MEASURED_NEIGHBOURS, 2 * top), dict[Piece, list[Piece]]()
        routes = [index for index, source in enumerate(self.sources) if source.labels]
        for source, node in self._promising(routes, _MEASURED_PATHS + most):
            assert node is not None
            known = self.label(self.sources[source].types[-1], node) is not None
            if known and all(node != piece.node for piece in removals):
                removals[Piece(source, node)] = [Piece(route, node) for route in routes]
            if len(removals) == most:
                break
        return self._strongest(removals, top)
