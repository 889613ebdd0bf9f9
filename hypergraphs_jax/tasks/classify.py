"""Node classification, with one label per node or several."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax
import pyarrow as pa
import scipy.sparse as sp
from jax import Array
from scipy.special import expit, log_softmax, softmax

from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION, Classes
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.matrices import one_hot, scale_rows
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State, Visible
from hypergraphs_jax.noise import glorot
from hypergraphs_jax.tasks.contract import Predictor, Request
from hypergraphs_jax.tasks.metrics import f1_scores

_THRESHOLDS = np.linspace(0.1, 0.7, 25)


class Classification:
    """The task for `Classes` whose split is complete.

    The model knows only the classes of the training rows. A class that appears elsewhere alone
    has no output, and counts against the scores.
    """

    def __init__(self, graph: Graph, stated: Classes) -> None:
        assert stated.split is not None
        self._graph, self._stated = graph, stated
        self._rows = {
            part: np.flatnonzero(stated.split == part) for part in (TRAIN, VALIDATION, TEST)
        }
        self._known = np.unique(stated.labels[self._rows[TRAIN]].indices)
        self._labels = stated.labels[:, self._known]
        self._shown = sp.csr_array(scale_rows(self._labels.copy(), stated.split == TRAIN))
        self._shown.eliminate_zeros()
        self.classes = [stated.classes[column] for column in self._known]
        self.node_types: tuple[str, ...] = (stated.node_type,)
        self.head: nn.Module = nn.Dense(len(self.classes), use_bias=False, kernel_init=glorot)
        self.loss: Callable[..., Array] = _binary_loss if stated.multilabel else _softmax_loss
        self.validation_size = len(self._rows[VALIDATION])

    def check(self) -> None:
        """Refuse labels from which nothing can be learned."""
        if len(self.classes) < 2:
            found = f"the single class {self.classes[0]!r}" if self.classes else "no label"
            raise InputError(f"The training rows have {found}. Label nodes of two classes or more.")
        if not len(self._rows[VALIDATION]):
            raise InputError(
                "No class has enough labelled nodes to spare one for validation. Label more "
                "nodes, and check that the label column does not hold ids."
            )

    def visible(self, fold: int | None = None) -> Visible:
        """The whole graph, and the training labels."""
        return Visible(self._graph, {self._stated.node_type: self._shown})

    def requests(self, batch_size: int, rng: np.random.Generator) -> list[Request]:
        """The training rows, shuffled and cut into equal batches."""
        rows = rng.permutation(self._rows[TRAIN])
        parts = map(np.sort, np.array_split(rows, -(-len(rows) // batch_size)))
        return [Request((part,), self._labels[part].toarray()) for part in parts]

    def _logits(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        if not len(rows):
            return np.zeros((0, len(self.classes)))
        embeddings = predictor.embed(rows, keep=rows is self._rows[VALIDATION])
        return predictor.head(embeddings).astype(np.float64)

    def _probabilities(self, predictor: Predictor, rows: np.ndarray) -> np.ndarray:
        logits = self._logits(predictor, rows)
        return expit(logits) if self._stated.multilabel else softmax(logits, axis=1)

    def validation_loss(self, predictor: Predictor) -> float:
        """The cross-entropy of the validation rows."""
        rows = self._rows[VALIDATION]
        logits, truth = self._logits(predictor, rows), self._labels[rows].toarray()
        if self._stated.multilabel:
            return float(np.mean(np.logaddexp(0, logits) - truth * logits))
        return float(-np.sum(truth * log_softmax(logits, axis=1)) / len(rows))

    def _decide(self, probabilities: np.ndarray, decision: State) -> sp.csr_array:
        """The likeliest class, and every other that passes the threshold if there is one."""
        best = one_hot(probabilities.argmax(axis=1), len(self.classes))
        if "threshold" not in decision:
            return best
        return best.maximum(sp.csr_array(probabilities > decision["threshold"]))

    def _score(self, part: int, predicted: sp.csr_array) -> dict[str, float | None]:
        in_all_classes = predicted @ one_hot(self._known, len(self._stated.classes))
        return f1_scores(self._stated.labels[self._rows[part]], in_all_classes)

    def fit_decision(self, predictor: Predictor) -> State:
        """With several labels per node, the threshold with the best validation scores."""
        if not self._stated.multilabel:
            return {}
        probabilities = self._probabilities(predictor, self._rows[VALIDATION])

        def quality(decision: State) -> float:
            scores = self._score(VALIDATION, self._decide(probabilities, decision))
            return sum(score or 0 for score in scores.values())

        return max(({"threshold": float(value)} for value in _THRESHOLDS), key=quality)

    def metrics(self, predictor: Predictor, decision: State) -> dict[str, Any]:
        """Macro- and micro-F1."""
        return {
            name: self._score(
                part, self._decide(self._probabilities(predictor, self._rows[part]), decision)
            )
            for name, part in (("validation", VALIDATION), ("test", TEST))
        } | {"baselines": {}}

    def predictions(self, predictor: Predictor, decision: State, rows: np.ndarray) -> pa.Table:
        """``prediction``, with several labels joined by ``|``, and ``p_<class>`` for each class."""
        probabilities = self._probabilities(predictor, rows)
        chosen = self._decide(probabilities, decision).tolil().rows
        joined = ["|".join(self.classes[column] for column in columns) for columns in chosen]
        columns = dict(zip(self.classes, probabilities.T.astype(np.float32), strict=True))
        return pa.table({"prediction": joined, **{f"p_{c}": p for c, p in columns.items()}})


def _mean_over_real(losses: Array, penalties: tuple[Array, ...], targets: Array) -> Array:
    real = targets.any(axis=1)
    return jnp.sum(losses + penalties[0], where=real) / jnp.maximum(real.sum(), 1)


def _softmax_loss(logits: Array, penalties: tuple[Array, ...], targets: Array) -> Array:
    """MSGAT's Eq. 12 and 13, as a mean."""
    return _mean_over_real(optax.softmax_cross_entropy(logits, targets), penalties, targets)


def _binary_loss(logits: Array, penalties: tuple[Array, ...], targets: Array) -> Array:
    losses = optax.sigmoid_binary_cross_entropy(logits, targets).mean(axis=1)
    return _mean_over_real(losses, penalties, targets)
