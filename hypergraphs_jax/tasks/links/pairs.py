"""What a graph says about a pair of nodes, in numbers that no embedding can hold."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.matrices import row_blocks
from hypergraphs_jax.graph.metapaths import Metapath
from hypergraphs_jax.graph.propagation import propagate
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.tasks.links.item_model import ItemModel

_BLOCK = 2**23  # entries of a dense intermediate
_UNKNOWN = -1  # in place of the links of a target of which nothing is known
_BLANKED_SHARE = 0.25
# Each one's penalty, as a share of the baseline's. A low one favours rare targets that fit closely.
ITEM_MODELS = {"item model": 1.0, "sharp item model": 0.1}
_ITEM_SCALE = 500  # an item model's scores are small


def linked(graph: Graph, relation: str) -> sp.csr_array:
    """Ones where a pair is linked. Within one type, a link counts for both of its ends."""
    ends = graph.relations[relation]
    links = ends.adjacency.astype(bool).astype(np.float32)
    return links.maximum(links.T) if ends.source == ends.target else links


def described(graph: Graph, node_type: str) -> np.ndarray:
    """Whether anything is known of each node: an edge, or features."""
    return (graph.degrees(node_type) > 0) | (graph.nodes[node_type].features is not None)


def feature_names(paths: Sequence[Metapath]) -> list[str]:
    """What each of `PairFeatures` is."""
    return [*ITEM_MODELS, *(path.name for path in paths), "source's links", "target's links"]


def _squashed(values: np.ndarray) -> np.ndarray:
    return np.copysign(np.log(1 + np.abs(values)), values)


class PairFeatures:
    """The item models' scores, the chance that a walk along each metapath leads from source to
    target, and the number of links at both ends, all on a logarithmic scale.

    ``scale`` is the number of targets at training time: an even walk has the chance 1 / scale.
    Where links are not ``informative`` of each other, a target of which nothing is known is no
    different from any other, and is not marked: the mark would only tell that it has a hidden link.
    """

    def __init__(
        self,
        graph: Graph,
        relation: str,
        paths: Sequence[Metapath],
        ridge: float,
        scale: float,
        informative: bool = True,
    ) -> None:
        self._graph, self._paths, self._scale = graph, paths, np.float32(scale)
        self._items = [ItemModel(linked(graph, relation), ridge * r) for r in ITEM_MODELS.values()]
        self._last = {path.steps[-1]: graph.means(path.steps[-1]).T.tocsr() for path in paths}
        # A node may be in the data only because of a held-out link, so having none counts as
        # having one, lest the model learn that such nodes get links.
        links = graph.relations[relation].adjacency.astype(bool)
        self._degrees = [np.log(np.maximum(links.sum(axis=a), 1), dtype="f") for a in (1, 0)]
        self._blanked_share = _BLANKED_SHARE * informative
        if informative:
            self._degrees[1][~described(graph, graph.relations[relation].target)] = _UNKNOWN
        self._widest = max([links.shape[1], *(m.shape[1] for m in self._last.values())])

    def _walks(self, path: Metapath, sources: np.ndarray, last: sp.csr_array) -> np.ndarray:
        mass = self._graph.means(path.steps[0])[sources]
        for step in path.steps[1:-1]:
            mass = mass @ self._graph.means(step)
        return last @ (mass * self._scale).T.toarray(order="C")

    def of(self, sources: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray:
        """``[sources, features, targets]``, for all targets unless some are given."""
        last = {step: m if targets is None else m[targets] for step, m in self._last.items()}
        of_targets = self._degrees[1] if targets is None else self._degrees[1][targets]
        result = np.empty(
            (len(sources), len(feature_names(self._paths)), len(of_targets)), np.float32
        )
        for at in row_blocks(np.arange(len(sources)), self._widest, _BLOCK):
            block, rows = result[at[0] : at[-1] + 1], sources[at]
            for index, model in enumerate(self._items):
                block[:, index] = _squashed(model.scores(rows, targets) * _ITEM_SCALE).T
            for index, path in enumerate(self._paths, len(ITEM_MODELS)):
                block[:, index] = np.log(1 + self._walks(path, rows, last[path.steps[-1]])).T
        result[:, -2], result[:, -1] = self._degrees[0][sources, None], of_targets
        return result

    def near(self, features: np.ndarray) -> np.ndarray:
        """Whether two steps join each pair, ``[sources, targets]``."""
        short = [
            index
            for index, path in enumerate(self._paths, len(ITEM_MODELS))
            if len(path.steps) == 2
        ]
        return np.asarray(features[:, short].any(axis=1))

    def blanked(self, features: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The features, as if nothing were known of some of the targets with at most one link.

        From these a model learns how to score an unknown target: like the least linked ones on
        average, and not like those of them that are known to be unrelated to the source.
        """
        chosen = (features[0, -1] == 0) & (rng.random(features.shape[2]) < self._blanked_share)
        features = features.copy()
        features[:, :-2, chosen], features[:, -1, chosen] = 0, _UNKNOWN
        return features

    def terms(self, source: int, target: int) -> list[np.ndarray]:
        """All features of a pair but the last two, as sums over the source's neighbours."""
        terms = [model.terms(source, target) * _ITEM_SCALE for model in self._items]
        for path in self._paths:
            arrived = self._scale * (np.arange(len(self._degrees[1])) == target)
            onward = path._replace(steps=path.steps[1:])
            [(_, chances)] = propagate(self._graph, [onward], {path.end: arrived})
            terms.append(self._graph.means(path.steps[0])[[source]].toarray()[0] * chances)
        return terms

    @staticmethod
    def of_terms(terms: np.ndarray) -> np.ndarray:
        """The feature that these `terms` add up to."""
        return _squashed(terms.sum())
