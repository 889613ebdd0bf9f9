"""What a model must offer, so that any model trains on any task.

1. The task says what is `Visible`, and which node types to embed.
2. For each such type the model prepares `Inputs`. What it fits on the way is their state, which
   is saved, and from which they can be rebuilt. Some rows of the type then give a padded batch.
3. The model's Flax module maps a batch to an `Encoding`.
4. The task turns embeddings into a loss and scores.

To be explained, a model also lays out the `Evidence` that it reads about one node.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import flax.linen as nn
import numpy as np
import scipy.sparse as sp
from jax import Array

from hypergraphs_jax.graph.metapaths import Metapath, choose_metapaths
from hypergraphs_jax.graph.table import Table
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.settings import Settings

# Dicts, lists, numbers, text and arrays: whatever a run can save.
State: TypeAlias = dict[str, Any]

RESIDENT_BYTES = 2**30  # the most that a network's training batches take at once


class Visible(NamedTuple):
    """All that a model may see.

    ``labels`` holds training labels only, ``[N, C]`` by node type. A model that uses them must
    keep each node's own label out of that node's inputs.
    """

    graph: Graph
    labels: Mapping[str, sp.csr_array] = {}
    table: Table | None = None  # of the labelled type


class Encoding(NamedTuple):
    """A module's result. Rows of padding hold finite values that mean nothing."""

    embedding: Array  # [B, d]
    penalty: Array  # [B], added to the task's loss
    attention: dict[str, Array]


def metapaths_for(
    graph: Graph, node_type: str, settings: Settings, *, quietly: bool = False
) -> list[Metapath]:
    """The metapaths that these settings give."""
    return choose_metapaths(
        graph,
        node_type,
        hops=settings.hops,
        budget=settings.max_metapaths,
        given=settings.metapaths,
        prune=settings.prune_metapaths,
        quietly=quietly,
    )


def table_for(visible: Visible, settings: Settings, metapaths: Sequence[Metapath]) -> Table | None:
    """The table that a model reads: none, or its columns within ``hops`` or the listed paths."""
    if not (settings.table_inputs and visible.table):
        return None
    within = {path for path in visible.table.paths if len(path.steps) <= settings.hops}
    table = visible.table.along(metapaths if settings.metapaths else within)
    return table if table.titles else None


class Inputs(Protocol):
    """The prepared inputs of one node type."""

    state: State
    table: Table | None  # if there is one, a batch has its rows in the field ``table``

    def batch(self, rows: np.ndarray, draw: int = 0) -> Any:
        """A batch that obeys the padding contract. Draw 0 predicts; later draws train."""

    def with_labels(self, labels: Mapping[str, sp.csr_array]) -> "Inputs":
        """The same inputs with other labels visible."""


class Source(NamedTuple):
    """A metapath or a channel: one way in which a model learns about a node."""

    name: str
    view: str
    types: tuple[str, ...] = ()  # the node types along its paths
    labels: bool = False  # whether it reads the training labels of the nodes at their ends


class Piece(NamedTuple):
    """The paths of one source, by its index, that lead to one node. With no node, all of them."""

    source: int
    node: int | None = None


Removal: TypeAlias = frozenset[Piece]


def removed_nodes(removal: Removal) -> dict[int, list[int] | None]:
    """For each source that a removal touches, the nodes that it loses, or None if it goes whole."""
    lost: dict[int, list[Any]] = {}
    for source, node in removal:
        lost.setdefault(source, []).append(node)
    return {source: None if None in nodes else nodes for source, nodes in lost.items()}


class Weighed(NamedTuple):
    """The weights that one source has for one node."""

    attention: float | None = None  # its share among the sources
    shares: Callable[[], np.ndarray] = lambda: np.zeros(0)  # each `Piece`'s, by its node's row
    walk: Callable[[int], list[int]] = lambda node: []  # the rows along a piece's heaviest path


class Evidence(Protocol):
    """What a model reads about one node, in pieces that can be removed."""

    sources: list[Source]

    def batch(self, removals: Sequence[Removal]) -> Any:
        """A row of the node for each removal, padded to shapes that are the same for any node."""

    def weigh(self, batch: Any, attention: Mapping[str, np.ndarray]) -> list[Weighed]:
        """Each source's weights, from a batch whose first row lacks nothing and its attention."""


class Model(NamedTuple):
    """A model's parts. Its module is called as ``module(batch, train=...)``."""

    presets: Mapping[str, Settings]
    adjustments: Mapping[str, Mapping[str, Any]]  # to the default preset, by `situations`
    # Bytes by the settings to lower: (visible, metapaths, training rows, settings)
    memory: Callable[[Visible, list[Metapath], np.ndarray, Any], dict[str, float]]
    inputs: Callable[..., Inputs]  # (visible, node type, settings, *, seed, state)
    module: Callable[[Any], nn.Module]  # (settings)
    evidence: Callable[[Any, int], Evidence]  # (inputs, row)
    output_layer: Callable[[Any], nn.Module | None] = lambda settings: None  # after the task's head
