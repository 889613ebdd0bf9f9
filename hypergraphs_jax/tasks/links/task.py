"""The link task. Training links take turns at being hidden and predicted, a fold at a time."""

import logging
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import flax.linen as nn
import numpy as np
import scipy.sparse as sp
from jax import Array

from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION, Links
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.hiding import Hiding
from hypergraphs_jax.graph.matrices import entries_where, without
from hypergraphs_jax.graph.metapaths import Metapath, metapaths_between
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State, Visible
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.contract import Predictor, Request, Stage, Staged, View
from hypergraphs_jax.tasks.links import baselines
from hypergraphs_jax.tasks.links.pairs import PairFeatures, described, linked
from hypergraphs_jax.tasks.links.ranking import Scores, block_rows, link_scores
from hypergraphs_jax.tasks.links.sampling import sample_blocks
from hypergraphs_jax.tasks.links.scorer import LOSSES, LinkScorer
from hypergraphs_jax.tasks.links.splits import places

log = logging.getLogger(__name__)

_PAIR_HOPS, _PAIR_METAPATHS = 3, 6
_FOLD_SHARE = 0.1  # of the training links: as many as a drawn split holds out
_VALIDATION_STEPS = 8


class LinkPrediction:
    """The task for `Links`. With no ``state``, the split must be complete, and one is fitted."""

    def __init__(
        self, graph: Graph, stated: Links, settings: Settings, state: State | None = None
    ) -> None:
        self._graph, self._stated, self._settings = graph, stated, settings
        self._relation, ends = stated.relation, graph.relations[stated.relation]
        self.node_types: tuple[str, ...] = (ends.source, ends.target)
        split = sp.csr_array(ends.adjacency.shape) if stated.split is None else stated.split
        self._links = {p: entries_where(split, split.data == p) for p in (TRAIN, VALIDATION, TEST)}
        self.train_size = self._links[TRAIN].nnz
        self.validation_size = self._links[VALIDATION].nnz
        self._visible: dict[View, Visible] = {}
        self._hiding = Hiding(graph, stated.relation)
        self.state = state or self._fit()
        self.paths = [Metapath.restore(path) for path in self.state["metapaths"]]
        calibrated = settings.link_loss == "logistic"
        self.head: nn.Module = LinkScorer(
            self.state["prior"] if calibrated else 0.0, settings.link_curvature
        )
        self.loss: Callable[..., Array] = LOSSES[settings.link_loss]

    def _fit(self) -> State:
        if not self.validation_size or not any(fold.nnz for fold in self._folds):
            raise InputError(
                f"The relation {self._relation!r} has {self.train_size} training links and "
                f"{self.validation_size} for validation, which is too few to learn from. Add "
                "links, or check the split."
            )
        held = self._hiding.edges(self._links[VALIDATION] + self._links[TEST])
        if others := [name for name in held if name != self._relation]:
            names = ", ".join(map(repr, others))
            log.info("Held-out pairs also show in %s. They are hidden there too.", names)
        graph, (sources, targets) = self.visible().graph, self._links[TRAIN].shape
        links = linked(graph, self._relation)
        paths = metapaths_between(graph, *self.node_types, hops=_PAIR_HOPS, most=_PAIR_METAPATHS)
        ridge, informative = baselines.choose_ridge(links, self._links[VALIDATION], self.known())
        return {
            "metapaths": paths,
            "ridge": ridge,
            "informative": informative,
            "targets": targets,
            "prior": float(np.log(self._folds[0].nnz / (sources * targets))),
        }

    @cached_property
    def _folds(self) -> list[sp.csr_array]:
        links = self._links[TRAIN]
        place = places(self._graph, self._relation, links, "fold")
        pairs = place.max(initial=-1) + 1
        size = max(round(pairs * _FOLD_SHARE), 1)
        count = min(self._settings.folds, (pairs - 1) // size)
        return [entries_where(links, place // size == fold) for fold in range(count)]

    def visible(self, view: View = Stage.VALIDATION) -> Visible:
        """The graph with nothing in it of the links that are to be predicted from it."""
        if view not in self._visible:
            graph, shown = self._graph, self._links[TRAIN]
            if view is Stage.TEST:
                shown = shown + self._links[VALIDATION]
            elif view is Stage.BASIS:
                shown = without(shown, sum(self._folds[1:], self._folds[0]))
            elif isinstance(view, int):
                shown = without(shown, self._folds[view])
            if view is not Stage.FINAL:
                hidden = without(graph.relations[self._relation].adjacency, shown)
                graph = self._hiding.hide(graph.with_edges(self._as_then(view)), hidden)
            self._visible[view] = Visible(graph)
        return self._visible[view]

    def _as_then(self, view: View) -> dict[str, sp.csr_array]:
        """The relations before the held-out rows. For the test, validation links are past."""
        earlier = dict(self._stated.earlier)
        if view is Stage.TEST and self._relation in earlier:
            before = earlier[self._relation]
            usual = np.median(before.data) if before.nnz else np.float32(1)
            earlier[self._relation] = before + without(self._links[VALIDATION], before) * usual
        return earlier

    def known(self, view: View = Stage.VALIDATION) -> sp.csr_array:
        """The pairs that are no candidates: visible links, and each node with itself."""
        links = linked(self.visible(view).graph, self._relation)
        if self.node_types[0] != self.node_types[1]:
            return links
        return links.maximum(sp.eye_array(links.shape[0], dtype=np.float32, format="csr"))

    def pair_features(self, graph: Graph) -> PairFeatures | None:
        """The evidence about pairs in one of the visible graphs, if the settings use it."""
        if not self._settings.pair_features:
            return None
        ridge, scale = self.state["ridge"], self.state["targets"]
        return PairFeatures(
            graph, self._relation, self.paths, ridge, scale, self.state["informative"]
        )

    def _requests(
        self, links: sp.csr_array, view: View, most: int, rng: np.random.Generator
    ) -> list[Request]:
        graph, shape = self.visible(view).graph, (self._settings.batch_size, self._pool)
        features = self.pair_features(graph)
        requests = []
        for sources, targets, weights in sample_blocks(
            links, self.known(view), self._candidates(view), shape, most, rng
        ):
            pairs: tuple[np.ndarray, ...] = ()
            if features:
                found = features.of(sources, targets)
                weights[features.near(found) & (weights < 0)] *= self._settings.near_weight
                pairs = (features.blanked(found, rng).astype(np.float16),)
            requests.append(Request((sources, targets), weights, view, pairs))
        return requests

    def _candidates(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """The sources and targets of which something is known.

        Any other is in the data only because of a hidden link, and a model would learn just that.
        """
        sources, targets = (described(self.visible(view).graph, t) for t in self.node_types)
        return sources, targets

    @cached_property
    def _pool(self) -> int:
        """Targets per step. Every step has equally many."""
        links = self._folds[0]
        per_source = links.nnz / np.count_nonzero(np.diff(links.indptr))
        wanted = np.clip(2 * per_source * self._settings.batch_size, 256, self._settings.pool)
        fewest = min(self._candidates(fold)[1].sum() for fold in range(len(self._folds)))
        return max(int(min(wanted, fewest)), 1)

    def requests(self, rng: np.random.Generator) -> list[Request]:
        """Blocks of pairs for each fold's links, fold after fold."""
        most = -(-self._settings.link_steps // len(self._folds))
        found = [
            r for f, links in enumerate(self._folds) for r in self._requests(links, f, most, rng)
        ]
        if not found:
            raise InputError(
                f"No link of {self._relation!r} joins two nodes that have other edges or features, "
                "so there is nothing to predict a link from. Add relations or feature columns."
            )
        return found

    @cached_property
    def validation_requests(self) -> list[Request]:
        """A fixed sample of the validation pairs. No source is in two of them."""
        rng = np.random.default_rng(0)
        return self._requests(self._links[VALIDATION], Stage.VALIDATION, _VALIDATION_STEPS, rng)

    def validation_loss(self, predictor: Predictor) -> float:
        """The training loss on a fixed sample of the validation pairs."""
        requests = self.validation_requests
        if not requests:
            return 0.0
        embedded = []
        for tower in range(2):
            rows, at = np.unique(
                np.concatenate([r.rows[tower] for r in requests]), return_inverse=True
            )
            bounds = np.cumsum([len(request.rows[tower]) for request in requests])
            embedded.append(np.split(predictor.embed(rows, tower)[at], bounds[:-1]))
        losses = [
            self.loss(
                predictor.decode(sources, targets, *request.extras),
                (np.zeros(len(sources)), np.zeros(len(targets))),
                request.targets,
            )
            for sources, targets, request in zip(*embedded, requests, strict=True)
        ]
        return float(np.mean(losses))

    def scores(self, trained: Staged, view: View, sources: np.ndarray) -> Scores:
        """The log-odds of a link to every target, for any of these sources, from this view."""
        predictor, size = trained.seeing(view), self._links[TRAIN].shape[1]
        features = self.pair_features(self.visible(view).graph)
        sources = np.unique(sources)
        of_sources, of_targets = predictor.embed(sources, 0), predictor.embed(np.arange(size), 1)
        full = min(block_rows(size), len(sources))

        def score(rows: np.ndarray) -> np.ndarray:
            padded = np.resize(rows, full)  # one shape, so one compiled program
            pairs = (features.of(padded),) if features else ()
            embedded = of_sources[np.searchsorted(sources, padded)]
            return predictor.decode(embedded, of_targets, *pairs)[: len(rows)]

        return score

    def offsets(self, rows: np.ndarray) -> float:
        """Nothing is added to the outputs."""
        return 0.0

    def fit_decision(self, predictor: Predictor, held_out: np.ndarray) -> State:
        """Scores are used as they are."""
        return {}

    def _scored(self, method: Callable[[View, np.ndarray], Scores]) -> dict[str, Any]:
        """Both parts' scores for ``method(view, sources)``, which gives `Scores`."""
        keys, results = self._graph.nodes[self.node_types[0]].keys, {}
        for view, part, pairs in (
            (Stage.VALIDATION, VALIDATION, None),
            (Stage.TEST, TEST, self._stated.pairs),
        ):
            truth = self._links[part]
            sources = np.r_[truth.nonzero()[0], [] if pairs is None else pairs.nonzero()[0]]
            scores = method(view, sources.astype(int)) if truth.nnz else np.zeros
            results[view.value] = link_scores(scores, truth, self.known(view), keys, pairs)
        return results

    def metrics(self, predictor: Staged, decision: State, held_out: np.ndarray) -> dict[str, Any]:
        """Validation links are predicted from the training links, and test links from both."""
        return self._scored(partial(self.scores, predictor))

    def baselines(self) -> dict[str, Any]:
        """Popularity and the linear item model, from the same links."""

        def popularity(view: View, _: np.ndarray) -> Scores:
            return baselines.popularity(
                self.visible(view).graph.relations[self._relation].adjacency
            )

        def linear(view: View, _: np.ndarray) -> Scores:
            links = linked(self.visible(view).graph, self._relation)
            return baselines.item_scores(links, self.state["ridge"])

        return {"popularity": self._scored(popularity), "linear_item_model": self._scored(linear)}
