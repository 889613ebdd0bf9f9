"""From a graph to MV-HGNN's channels: everything that involves edges happens here, once."""

import copy
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

import flax.struct
import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph import views
from hypergraphs_jax.graph.label_spreading import LabelSpreader
from hypergraphs_jax.graph.matrices import unit_rows
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.graph.propagation import propagate
from hypergraphs_jax.graph.table import TableBatch
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State, Visible, metapaths_for, table_for
from hypergraphs_jax.models.mvhgnn.features import encode, fit_encoding
from hypergraphs_jax.models.mvhgnn.settings import MVHGNNSettings


class Channel(NamedTuple):
    """One vector per target node: a metapath's mean, or a view's mean over one node type."""

    view: str  # original, similarity or diffusion
    name: str


_ROWS_AT_ONCE = 2**13
LABELS = Channel("original", "(labels)")  # what every route brings, side by side


@flax.struct.dataclass
class ChannelBatch:
    """The channels of B rows. Those of equal width share an array, and so one product."""

    groups: tuple[np.ndarray, ...]  # [B, channels, F] each
    channels: tuple[Channel, ...] = flax.struct.field(pytree_node=False)  # group after group
    label_width: int = flax.struct.field(pytree_node=False, default=0)  # of one label's code
    table: TableBatch | None = None


def _auxiliary_views(
    graph: Graph, target: str, features: Mapping[str, np.ndarray], settings: MVHGNNSettings
) -> Iterator[tuple[Channel, sp.csr_array]]:
    """The matrix from the targets to each type, in each auxiliary view."""
    everything = settings.view_types == "all"
    if settings.similarity:
        own = {target: features[target]}
        compared = views.borrowed_features(graph, target, own[target]) if everything else own
        found = views.similarity_view(
            graph, target, compared, settings.neighbours, settings.candidates
        )
        yield from ((Channel("similarity", t), found[t]) for t in sorted(found))
    if settings.diffusion != "none":
        ppr = settings.diffusion == "ppr"
        weights = (
            views.ppr_weights(settings.restart) if ppr else views.heat_weights(settings.heat_time)
        )
        types = sorted(features) if everything else [target]
        found = views.diffusion_view(
            graph, target, types, weights, settings.neighbours, settings.tolerance
        )
        yield from ((Channel("diffusion", t), found[t]) for t in types)


class MVHGNNInputs:
    """The channels of every target node. With no ``state``, one is fitted."""

    def __init__(
        self,
        visible: Visible,
        node_type: str,
        settings: MVHGNNSettings,
        *,
        seed: int = 0,
        state: State | None = None,
    ) -> None:
        graph = visible.graph
        self.state = state or self._fit(visible, node_type, settings)
        self.metapaths = [Metapath.restore(path) for path in self.state["metapaths"]]
        self.graph, self.node_type, self._settings = graph, node_type, settings
        self.table = table_for(visible, settings, self.metapaths)
        self._encoded: dict[str, np.ndarray] = {}
        features = {t: encode(graph, t, how) for t, how in self.state["encodings"].items()}
        links = self.links = self._views(features, keep=state is None)

        ends = {Channel("original", path.name): path.end for path in self.metapaths}
        ends |= {channel: channel.name for channel in links}
        widths = {channel: features[end].shape[1] for channel, end in ends.items()}
        if settings.rank:  # compressed channels are padded to one width
            widths = dict.fromkeys(widths, max(widths.values()))
        groups = {width: [c for c in ends if widths[c] == width] for width in widths.values()}
        size = len(graph.nodes[node_type])
        self._groups = [
            np.zeros((size, len(group), w), settings.storage) for w, group in groups.items()
        ]
        self._channels = tuple(channel for group in groups.values() for channel in group)
        slots = [array[:, i] for array in self._groups for i in range(array.shape[1])]

        def store(channel: Channel, values: np.ndarray) -> None:
            slot = slots[self._channels.index(channel)]
            self._fit_mean(channel, values)
            for start in range(0, size, _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                slot[rows, : values.shape[1]] = self.standardised(channel, values[rows])

        for index, values in propagate(graph, self.metapaths, features):
            store(Channel("original", self.metapaths[index].name), values)
        for channel, matrix in links.items():
            store(channel, matrix @ features[channel.name])  # Eq. 5
        del features, values

        closed = [path for path in self.metapaths[1:] if path.end == node_type]
        direct = [channel for channel in links if channel.name == node_type]
        self.label_routes = [Channel("original", path.name) for path in closed] + direct
        self.spreader = LabelSpreader(graph, node_type, closed, [links[c] for c in direct])
        self._show(visible.labels)

    @staticmethod
    def _fit(visible: Visible, node_type: str, settings: MVHGNNSettings) -> State:
        paths, graph = metapaths_for(visible.graph, node_type, settings), visible.graph
        types = graph.nodes if settings.view_types == "all" else {path.end for path in paths}
        encodings = {t: fit_encoding(graph, t, node_type, settings.rank) for t in sorted(types)}
        return {"metapaths": paths, "encodings": encodings, "means": {}}

    def _views(self, features: Mapping[str, np.ndarray], keep: bool) -> dict[Channel, sp.csr_array]:
        """They cost the most, so the state keeps those of the graph that it was fitted on."""
        graph, settings = self.graph, self._settings
        if not settings.similarity and settings.diffusion == "none":
            return {}
        source = repr((graph.fingerprint, *(getattr(settings, name) for name in settings.OF_VIEWS)))
        if kept := self.state.get("views", {}).get(source):
            return {Channel(*channel): matrix for channel, matrix in kept}
        found = list(_auxiliary_views(graph, self.node_type, features, settings))
        if keep:
            self.state["views"] = {source: found}
        return dict(found)

    def features(self, node_type: str) -> np.ndarray:
        """What channels take means of, ``[N, F]``. Training does not keep it."""
        if node_type not in self._encoded:
            how = self.state["encodings"][node_type]
            self._encoded[node_type] = encode(self.graph, node_type, how)
        return self._encoded[node_type]

    def _fit_mean(self, channel: Channel, values: np.ndarray) -> None:
        means, name = self.state["means"], ": ".join(channel)
        if self._settings.rank and name not in means:
            reached = np.asarray(values.any(axis=1))
            means[name] = reached.astype(np.float32) @ values / np.float32(max(reached.sum(), 1))

    def standardised(self, channel: Channel, values: np.ndarray) -> np.ndarray:
        """Centred rows of length one: long metapaths differ only a little from their mean."""
        if not self._settings.rank:
            return values
        centred = values - self.state["means"][": ".join(channel)]
        # Rows that differ from the mean by rounding alone must not be blown up.
        return unit_rows(centred, shortest=1e-4) * values.any(axis=1, keepdims=True)

    def _show(self, labels: Mapping[str, sp.csr_array]) -> None:
        self.known = labels.get(self.node_type) if self._settings.label_inputs else None
        self._labels = (
            None if self.known is None else self.spreader.spread(self.known, self._settings.storage)
        )

    def with_labels(self, labels: Mapping[str, sp.csr_array]) -> Self:
        """The same inputs with other labels visible."""
        other = copy.copy(self)
        other._show(labels)
        return other

    def batch(self, rows: np.ndarray, draw: int = 0) -> ChannelBatch:
        """The batch for these rows. Nothing is sampled, so ``draw`` changes nothing."""
        groups = tuple(group[rows] for group in self._groups)
        table = self.table and self.table.batch(rows)
        if self._labels is None or not self._labels.size:
            return ChannelBatch(groups, self._channels, table=table)
        labels = self._labels[rows].reshape(len(rows), 1, -1)
        return ChannelBatch(
            (*groups, labels), (*self._channels, LABELS), self._labels.shape[-1], table
        )
