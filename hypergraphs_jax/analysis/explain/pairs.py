"""A link's pair features as evidence. A piece is the paths that share their first step."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from hypergraphs_jax.graph.matrices import reciprocal
from hypergraphs_jax.graph.propagation import heaviest_walk
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import Removal, Source, Weighed, removed_nodes
from hypergraphs_jax.tasks.links.pairs import ITEM_MODELS, PairFeatures, feature_names
from hypergraphs_jax.tasks.links.task import LinkPrediction


class PairEvidence:
    """A feature that is removed is zero, as for a pair that nothing joins."""

    def __init__(
        self, task: LinkPrediction, graph: Graph, features: PairFeatures, source: int, target: int
    ) -> None:
        self._graph, self._paths, self._features = graph, task.paths, features
        self._pair = source, target
        self._whole = features.of(np.array([source]), np.array([target]))[0, :, 0]
        types = [(*task.node_types, task.node_types[1])] * len(ITEM_MODELS)
        types += [path.types for path in task.paths]
        names = feature_names(task.paths)
        self.sources = [Source(n, "pair", t) for n, t in zip(names, [*types, (), ()], strict=True)]
        self.weighed = [
            Weighed(None, partial(self._shares, index), partial(self._walk, index))
            for index in range(len(names))
        ]

    @cached_property
    def _terms(self) -> list[np.ndarray]:
        return self._features.terms(*self._pair)

    def _shares(self, index: int) -> np.ndarray:
        return self._terms[index] * reciprocal(np.abs(self._terms[index]).sum())

    def _walk(self, index: int, through: int) -> list[int]:
        source, target = self._pair
        if index < len(ITEM_MODELS):  # an item model joins two targets directly
            return [source, through, target]
        onward = self._paths[index - len(ITEM_MODELS)].steps[1:]
        return [source, *heaviest_walk(self._graph, onward, through, target)]

    def without(self, removals: Sequence[Removal], first: int) -> np.ndarray:
        """The features after each removal, ``[removals, F]``. They are sources ``first`` on."""
        result = np.tile(self._whole, (len(removals), 1))
        for features, removal in zip(result, removals, strict=True):
            for source, lost in removed_nodes(removal).items():
                if (index := source - first) >= 0:
                    kept = np.zeros(0) if lost is None else np.delete(self._terms[index], lost)
                    features[index] = self._features.of_terms(kept)
        return result
