"""Label spreading (Zhou et al., 2004) on all types merged."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.graph.matrices import reciprocal, scale_rows
from hypergraphs_jax.machine import ahead, cores
from hypergraphs_jax.models.contract import State
from hypergraphs_jax.tasks.baselines.contract import Candidate, Fold, Inputs

_ROUNDS = 16
_DAMPINGS = (0.5, 0.7, 0.85, 0.95)
_DEGREE_POWERS = (0, -0.5, 0.5)  # of a label's weight: the symmetric form, and the two walks
_BUDGET = 1.5e9  # multiplications, beyond which only the first of those is tried
_COLUMNS_AT_ONCE = 32
_THREADS = 2  # each holds scores for every node


class _Spreading:
    def __init__(self, inputs: Inputs) -> None:
        adjacency, spans = inputs.graph.merged()
        degrees, self._span = adjacency.sum(axis=1), spans[inputs.node_type]
        scale = sp.diags_array(reciprocal(np.sqrt(degrees)))
        self.matrix = sp.csr_array(scale @ adjacency @ scale)
        self._degrees = np.where(degrees > 0, degrees, 1)[self._span]

    def spread(
        self,
        labels: sp.csr_array,
        rows: np.ndarray,
        power: float,
        dampings: Sequence[float],
        rounds: int,
    ) -> np.ndarray:
        """``[dampings, rows, C]``: the sum of dampingᵏ·Sᵏ·D^power·labels, for k up to rounds."""
        labels = scale_rows(labels, self._degrees**power)
        results = np.zeros((len(dampings), len(rows), labels.shape[1]), np.float32)

        def fill(start: int) -> None:
            columns = slice(start, start + _COLUMNS_AT_ONCE)
            scores = np.zeros((self.matrix.shape[0], labels[:, columns].shape[1]), np.float32)
            scores[self._span] = labels[:, columns].toarray()
            for done in range(1, rounds + 1):
                scores = self.matrix @ scores
                results[:, :, columns] += np.multiply.outer(
                    np.array(dampings, np.float32) ** done, scores[self._span][rows]
                )

        list(ahead(fill, range(0, labels.shape[1], _COLUMNS_AT_ONCE), min(cores(), _THREADS)))
        return results


class Propagation:
    """Scores relative to a row's sum or, with several labels per node, to its largest."""

    def __init__(self, prior: np.ndarray, multilabel: bool) -> None:
        self._prior, self._scale = prior.astype(np.float32), np.max if multilabel else np.sum

    def _relative(self, scores: np.ndarray) -> np.ndarray:
        """A node that no label reaches falls back on the prior."""
        scores = np.where(scores.any(axis=1, keepdims=True), scores, self._prior)
        return scores / self._scale(scores, axis=1, keepdims=True)

    def candidates(
        self, inputs: Inputs, folds: Sequence[Fold], rows: np.ndarray
    ) -> Iterator[Candidate]:
        """One for each damping and normalisation. All folds spread side by side."""
        spreading, labels = _Spreading(inputs), sp.hstack([f.shown for f in folds], format="csr")
        work = spreading.matrix.nnz * labels.shape[1] * _ROUNDS * len(_DEGREE_POWERS)
        for power in _DEGREE_POWERS[: None if work < _BUDGET else 1]:
            found = spreading.spread(labels, rows, power, _DAMPINGS, _ROUNDS)
            for damping, scores in zip(_DAMPINGS, found, strict=True):
                state = {"degree_power": power, "damping": damping, "rounds": _ROUNDS}
                yield [(state, self._relative(own)) for own in np.hsplit(scores, len(folds))]

    def outputs(self, inputs: Inputs, fold: Fold, state: State, rows: np.ndarray) -> np.ndarray:
        """A training row's include its own label, which comes back along its edges."""
        options = state["degree_power"], [state["damping"]], state["rounds"]
        return self._relative(_Spreading(inputs).spread(fold.shown, rows, *options)[0])
