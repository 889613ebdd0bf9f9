"""A link's score, as `Run.recommend` gives it."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from hypergraphs_jax.analysis.explain.pairs import PairEvidence
from hypergraphs_jax.analysis.explain.prediction import Prediction
from hypergraphs_jax.analysis.explain.tower import Tower
from hypergraphs_jax.models import model_named
from hypergraphs_jax.models.contract import Piece, Removal
from hypergraphs_jax.run.trained import Run
from hypergraphs_jax.tasks.contract import Stage
from hypergraphs_jax.tasks.links.task import LinkPrediction

_PAIRS = 32  # scored at once
_ENDS = ("source", "target")


class Scorer:
    """What the pairs of one stage share."""

    def __init__(self, run: Run, stage: Stage = Stage.FINAL) -> None:
        self.model, self.ensemble = model_named(run.model), run.ensemble(stage)
        self.task = cast(LinkPrediction, self.ensemble.task)
        self.graph = self.task.visible(stage).graph
        self.features = self.task.pair_features(self.graph)


class LinkScore(Prediction):
    """The sources are those of the source's tower, those of the target's, then the pair's."""

    def __init__(self, scorer: Scorer, source: int, target: int) -> None:
        self._ensemble, self.graph = scorer.ensemble, scorer.graph
        self._rows, self._towers = (source, target), list[tuple[Tower, int]]()
        self.sources, self.weighed = [], []
        for index, (end, row) in enumerate(zip(_ENDS, self._rows, strict=True)):
            tower = Tower(scorer.model, scorer.ensemble.members, index, row)
            self._towers.append((tower, len(self.sources)))
            self.sources += [each._replace(name=f"{end}: {each.name}") for each in tower.sources]
            self.weighed += tower.weighed
        self._embedded, self._pair = len(self.sources), None
        if scorer.features:
            self._pair = PairEvidence(scorer.task, self.graph, scorer.features, source, target)
            self.sources += self._pair.sources
            self.weighed += self._pair.weighed

    def _scored(self, removals: list[Removal]) -> np.ndarray:
        """The head scores every source with every target, so each removal is on the diagonal."""
        inputs = [
            tower.without(removals, first).reshape(_PAIRS, -1) for tower, first in self._towers
        ]
        if self._pair:
            features = self._pair.without(removals, self._embedded)
            inputs.append(np.repeat(features[..., None], _PAIRS, axis=2))
        return self._ensemble.decode(*inputs).diagonal().astype(float)

    def values(self, removals: Sequence[Removal]) -> np.ndarray:
        """The log-odds."""
        padded = [*removals, *[frozenset[Piece]()] * (-len(removals) % _PAIRS)]
        blocks = [self._scored(padded[at : at + _PAIRS]) for at in range(0, len(padded), _PAIRS)]
        return np.concatenate(blocks)[: len(removals)]

    def summary(self) -> dict[str, Any]:
        """The score is a sum of the embeddings' part and the pair features'."""
        pieces = [Piece(source) for source in range(len(self.sources))]
        removals = [frozenset(pieces[first:]) for first in (len(pieces), self._embedded, 0)]
        score, embedded, blank = self.values(removals).tolist()
        parts = {"no evidence": blank, "embeddings": embedded - blank}
        parts |= {"pair features": score - embedded} if self._pair else {}
        source, target = map(self.node, self._ensemble.task.node_types, self._rows)
        return {
            "node": source,
            "target": target,
            "prediction": score,
            "measure": "score",
            "parts": [{"name": name, "value": part} for name, part in parts.items()],
        }
