"""What MV-HGNN reads about one node: means of features and of labels, over the nodes reached."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from hypergraphs_jax.graph.propagation import heaviest_walk, reach
from hypergraphs_jax.models.contract import Removal, Source, Weighed, removed_nodes
from hypergraphs_jax.models.mvhgnn.inputs import LABELS, Channel, ChannelBatch, MVHGNNInputs


class _Mean(NamedTuple):
    """The terms of a weighted mean."""

    ends: np.ndarray  # [n] rows
    weights: np.ndarray  # [n]
    values: np.ndarray  # [n, F]


class ChannelEvidence:
    """An `Evidence`. The sources are the channels, then each route that brings labels.

    A mean is taken anew over the nodes that a removal leaves. With none it is zero, as it is for
    a node that reaches nothing and for a channel that training drops.
    """

    def __init__(self, inputs: MVHGNNInputs, row: int) -> None:
        self._inputs, self._row, self._whole = inputs, row, inputs.batch(np.array([row]))
        self._paths = {Channel("original", path.name): path for path in inputs.metapaths}
        channels = [channel for channel in self._whole.channels if channel != LABELS]
        routes = inputs.label_routes if self._whole.label_width else []
        self._routes = channels + routes
        self.sources = [Source(c.name, c.view, self._types(c)) for c in channels]
        for route in routes:
            name = route.name if route in self._paths else route.view
            self.sources.append(Source(name, "labels", self._types(route), labels=True))
        self._means: dict[int, _Mean] = {}

    def _types(self, route: Channel) -> tuple[str, ...]:
        path = self._paths.get(route)
        return path.types if path else (self._inputs.node_type, route.name)

    def _mean(self, source: int) -> _Mean:
        if source not in self._means:
            inputs, route = self._inputs, self._routes[source]
            if path := self._paths.get(route):
                weights = reach(inputs.graph, path.steps, path.start, self._row)[-1]
            else:
                weights = inputs.links[route][[self._row]].toarray()[0]
            if self.sources[source].labels:
                shown, values = inputs.spreader.open_to(inputs.known, self._row)
                weights = weights * shown
            else:
                values = inputs.features(self.sources[source].types[-1])
            ends = np.flatnonzero(weights)
            self._means[source] = _Mean(ends, weights[ends], values[ends])
        return self._means[source]

    def _without(self, source: int, lost: list[int]) -> np.ndarray:
        ends, weights, values = self._mean(source)
        kept = weights * ~np.isin(ends, lost)
        mean = kept @ values / (kept.sum() or 1)
        if self.sources[source].labels:
            return mean
        return self._inputs.standardised(self._routes[source], mean[None] * weights.sum())[0]

    def batch(self, removals: Sequence[Removal]) -> ChannelBatch:
        """A row of the node for each removal."""
        batch = self._inputs.batch(np.full(len(removals), self._row))
        slots = [group[:, i] for group in batch.groups for i in range(group.shape[1])]
        if batch.label_width:
            slots += np.hsplit(slots.pop(), len(self._inputs.label_routes))
        for row, removal in enumerate(removals):
            for source, lost in removed_nodes(removal).items():
                values = np.zeros(0) if lost is None else self._without(source, lost)
                slots[source][row] = np.pad(values, (0, slots[source].shape[1] - len(values)))
        return batch

    def _shares(self, source: int) -> np.ndarray:
        ends, weights, _ = self._mean(source)
        return np.bincount(ends, weights / weights.sum())

    def _walk(self, source: int, end: int) -> list[int]:
        if path := self._paths.get(self._routes[source]):
            return heaviest_walk(self._inputs.graph, path.steps, self._row, end)
        return [self._row, end]

    def weigh(self, batch: ChannelBatch, attention: Mapping[str, np.ndarray]) -> list[Weighed]:
        """Each piece's weight in its mean. With the transformer, each channel's attention."""
        received = attention["channel"][0].mean(axis=0).tolist() if attention else None
        return [
            Weighed(
                received[index] if received and not source.labels else None,
                partial(self._shares, index),
                partial(self._walk, index),
            )
            for index, source in enumerate(self.sources)
        ]
