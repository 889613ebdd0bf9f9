"""Cheap methods that a model has to beat."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.matrices import reciprocal
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.machine import ahead, cores
from hypergraphs_jax.models.contract import State
from hypergraphs_jax.tasks import linear
from hypergraphs_jax.tasks.classes.rules import fit_rule

_ROUNDS = (2, 4, 8, 16)
_DAMPING = 0.9
_CLASSES_AT_ONCE = 32
_THREADS = 2  # each holds scores for every node
_LINEAR_BUDGET = 1e8  # multiplications in one product of the design with the weights


def label_propagation(
    graph: Graph,
    node_type: str,
    labels: sp.csr_array,
    rows: np.ndarray,
    rounds: Sequence[int] = _ROUNDS,
) -> list[np.ndarray]:
    """Class scores ``[rows, C]`` by label spreading (Zhou et al., 2004) on all types merged.

    Gives one result for each of several numbers of rounds, for validation to choose from.
    """
    adjacency, spans = graph.merged()
    scale = sp.diags_array(reciprocal(np.sqrt(adjacency.sum(axis=1))))
    spread = sp.csr_array(scale @ adjacency @ scale) * np.float32(_DAMPING)
    results = np.zeros((len(rounds), len(rows), labels.shape[1]), np.float32)
    del adjacency

    def fill(start: int) -> None:
        columns = slice(start, start + _CLASSES_AT_ONCE)
        sources = labels[:, columns].toarray()
        scores = np.zeros((graph.size, sources.shape[1]), np.float32)
        for done in range(1, max(rounds) + 1):
            scores[spans[node_type]] += sources
            scores = spread @ scores
            if done in rounds:
                results[rounds.index(done), :, columns] = scores[spans[node_type]][rows]

    list(ahead(fill, range(0, labels.shape[1], _CLASSES_AT_ONCE), min(cores(), _THREADS)))
    return list(results)


class Tuned(NamedTuple):
    """A baseline with its choices made on validation."""

    state: State
    scores: np.ndarray  # of the validation rows, then the test rows
    threshold: np.ndarray | None


class ClassBaselines(NamedTuple):
    """Class scores between zero and one, from the training labels ``shown``, ``[N, C]``."""

    graph: Graph
    node_type: str
    shown: sp.csr_array
    prior: np.ndarray  # [C] each class's share of the training rows
    multilabel: bool

    def _relative(self, scores: np.ndarray, scale: Callable[..., np.ndarray]) -> np.ndarray:
        """A node of which a method says nothing falls back on the prior."""
        scores = np.where(
            scores.any(axis=1, keepdims=True), scores, self.prior.astype(scores.dtype)
        )
        return scores / scale(scores, axis=1, keepdims=True)

    def _propagated(self, rows: np.ndarray, rounds: Sequence[int] = _ROUNDS) -> list[np.ndarray]:
        found = label_propagation(self.graph, self.node_type, self.shown, rows, rounds)
        return [self._relative(scores, np.max if self.multilabel else np.sum) for scores in found]

    def _linear(self, state: State, rows: np.ndarray) -> np.ndarray:
        design = linear.design(self.graph, self.node_type, state["columns"], rows)
        scores = linear.apply(state, design).clip(0, 1)
        return scores if self.multilabel else self._relative(scores, np.sum)

    def scores(self, name: str, state: State, rows: np.ndarray) -> np.ndarray:
        """One tuned baseline's scores ``[rows, C]``."""
        return (
            self._linear(state, rows)
            if name == "linear"
            else self._propagated(rows, [state["rounds"]])[0]
        )

    def _fit_linear(self, validation: np.ndarray, truth: sp.csr_array) -> State | None:
        """Ridge regression on the class indicators, unless that would cost more than training."""
        train, classes = np.flatnonzero(np.diff(self.shown.indptr)), truth.shape[1]
        columns = linear.fit_design(self.graph, self.node_type)
        design = partial(linear.design, self.graph, self.node_type, columns)
        sample = design(train[:64])
        if (
            sample.nnz / sample.shape[0] * len(train) + 10 * sample.shape[1]
        ) * classes > _LINEAR_BUDGET:
            return None
        fitted = design(train), self.shown[train].toarray(), design(validation), truth.toarray()
        return linear.tuned_ridge(*fitted) | {"columns": columns}

    def tuned(
        self, validation: np.ndarray, truth: sp.csr_array, test: np.ndarray
    ) -> dict[str, Tuned]:
        """The majority class, label propagation and a linear model. ``truth`` is validation's."""
        rows = np.r_[validation, test]
        candidates: dict[str, list[tuple[State, np.ndarray]]] = {
            "majority": [({}, np.broadcast_to(self.prior, (len(rows), len(self.prior))))],
            "label_propagation": [
                ({"rounds": n}, s) for n, s in zip(_ROUNDS, self._propagated(rows), strict=True)
            ],
        }
        if state := self._fit_linear(validation, truth):
            candidates["linear"] = [(state, self._linear(state, rows))]
        best = {}
        for name, each in candidates.items():
            found = [
                fit_rule(scores[: len(validation)], truth, self.multilabel) for _, scores in each
            ]
            index = int(np.argmax([quality for quality, _ in found]))
            best[name] = Tuned(*each[index], found[index][1])
        return best
