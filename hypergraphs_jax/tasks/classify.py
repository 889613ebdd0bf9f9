"""Node classification, with one label per node or several."""

import logging
from collections.abc import Callable
from functools import cached_property
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import optax
import pyarrow as pa
import scipy.sparse as sp
from jax import Array

from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION, Classes
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.matrices import one_hot, scale_rows
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State, Visible
from hypergraphs_jax.noise import glorot
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks import decisions
from hypergraphs_jax.tasks.baselines import class_baselines
from hypergraphs_jax.tasks.contract import Predictor, Request
from hypergraphs_jax.tasks.metrics import f1_scores

log = logging.getLogger(__name__)

_MOST_ROWS_FOR_SHARES = 10_000
_BLEND_WEIGHTS = (0.2, 0.4, 0.6, 0.8, 1.0)


class Classification:
    """The task for `Classes` whose split is complete.

    The model knows only the classes of the training rows. A class that appears elsewhere alone
    has no output, and counts against the scores.
    """

    def __init__(self, graph: Graph, stated: Classes, settings: Settings) -> None:
        assert stated.split is not None
        self._graph, self._stated, self._settings = graph, stated, settings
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
        self.train_size = len(self._rows[TRAIN])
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

    def _probabilities(self, predictor: Predictor, decision: State, rows: np.ndarray) -> np.ndarray:
        logits = predictor.outputs(rows) if len(rows) else np.zeros((0, len(self.classes)))
        logits = logits / decision["temperature"] + decision["offsets"]
        probabilities = decisions.probabilities(logits, self._stated.multilabel)
        if not decision["blend"]:
            return probabilities
        candidate, weight = decision["blend"]
        propagated = self._baseline_scores(rows)["label_propagation"][candidate]
        return (1 - weight) * probabilities + weight * propagated

    def _baseline_scores(self, rows: np.ndarray) -> dict[str, list[np.ndarray]]:
        node_type, several = self._stated.node_type, self._stated.multilabel
        return class_baselines(self._graph, node_type, self._shown, rows, several)

    def validation_loss(self, predictor: Predictor) -> float:
        """The cross-entropy of the validation rows."""
        rows = self._rows[VALIDATION]
        truth = self._labels[rows].toarray()
        return decisions.cross_entropy(predictor.outputs(rows), truth, self._stated.multilabel)

    def _share_offsets(
        self, predictor: Predictor, temperature: float, held_out: np.ndarray
    ) -> np.ndarray:
        """Logit offsets towards the classes' shares among the other nodes.

        They are zero unless every class has equally many training rows. Such a sample was drawn
        by quota, and says nothing about how common each class is.
        """
        counts = self._shown.sum(axis=0)
        others = np.flatnonzero(~np.isin(np.asarray(self._stated.split), (TRAIN, VALIDATION)))
        by_quota = not self._stated.multilabel and not np.ptp(counts)
        if not (self._settings.adapt_shares and by_quota and len(others)):
            return np.zeros(len(counts))
        truth = self._labels[held_out].toarray()
        offsets = decisions.fit_balancing(predictor.outputs(held_out) / temperature, truth)
        logits = predictor.outputs(others[:_MOST_ROWS_FOR_SHARES]) / temperature + offsets
        return offsets + np.log(decisions.estimate_shares(decisions.probabilities(logits, False)))

    def _rule(self, scores: np.ndarray, rows: np.ndarray) -> tuple[float, float | None]:
        """The quality that these held-out rows' scores reach, and the threshold that reaches it."""
        truth = self._labels[rows]
        threshold = decisions.fit_threshold(scores, truth) if self._stated.multilabel else None
        return decisions.quality(truth, decisions.choose(scores, threshold)), threshold

    def _blended(self, predictor: Predictor, decision: State) -> State:
        """Where label propagation beats the model on validation, the best mix of the two."""
        rows = self._rows[VALIDATION]
        own = self._probabilities(predictor, decision, rows)
        candidate, rival, _ = self._best_candidates["label_propagation"]
        rival = rival[: len(rows)]
        if self._rule(rival, rows)[0] <= self._rule(own, rows)[0]:
            return decision
        rules = {w: self._rule((1 - w) * own + w * rival, rows) for w in _BLEND_WEIGHTS}
        weight = max(rules, key=lambda w: rules[w][0])
        log.info("Label propagation beat the model on validation, and is mixed in at %g.", weight)
        return decision | {"blend": [candidate, weight], "threshold": rules[weight][1]}

    def fit_decision(self, predictor: Predictor, held_out: np.ndarray) -> State:
        """A temperature that calibrates, and with several labels per node, a threshold."""
        logits, several = predictor.outputs(held_out), self._stated.multilabel
        temperature = decisions.fit_temperature(logits, self._labels[held_out].toarray(), several)
        decision = {
            "temperature": temperature,
            "offsets": self._share_offsets(predictor, temperature, held_out),
            "threshold": self._rule(
                decisions.probabilities(logits / temperature, several), held_out
            )[1],
            "blend": None,
        }
        return self._blended(predictor, decision) if self._settings.blend_propagation else decision

    def _score(self, rows: np.ndarray, chosen: sp.csr_array) -> dict[str, float | None]:
        in_all_classes = chosen @ one_hot(self._known, len(self._stated.classes))
        return f1_scores(self._stated.labels[rows], in_all_classes)

    @cached_property
    def _best_candidates(self) -> dict[str, tuple[int, np.ndarray, float | None]]:
        """Each baseline's best on validation: its index, validation then test scores, threshold."""
        validation, best = self._rows[VALIDATION], {}
        for name, candidates in self._baseline_scores(np.r_[validation, self._rows[TEST]]).items():
            rules = [self._rule(scores[: len(validation)], validation) for scores in candidates]
            index = int(np.argmax([quality for quality, _ in rules]))
            best[name] = index, candidates[index], rules[index][1]
        return best

    def baselines(self) -> dict[str, Any]:
        """The majority class and label propagation, from the same training labels."""
        results, cut = {}, self.validation_size
        for name, (_, scores, threshold) in self._best_candidates.items():
            chosen = decisions.choose(scores, threshold)
            results[name] = {
                "validation": self._score(self._rows[VALIDATION], chosen[:cut]),
                "test": self._score(self._rows[TEST], chosen[cut:]),
            }
        return results

    def metrics(
        self, predictor: Predictor, decision: State, held_out: np.ndarray
    ) -> dict[str, Any]:
        """Macro- and micro-F1 of the validation rows, the test rows and all held-out rows."""
        parts = {"validation": self._rows[VALIDATION], "test": self._rows[TEST]}
        if len(held_out) > self.validation_size:
            parts["cross_validation"] = held_out
        metrics: dict[str, Any] = {}
        for name, rows in parts.items():
            probabilities = self._probabilities(predictor, decision, rows)
            metrics[name] = self._score(
                rows, decisions.choose(probabilities, decision["threshold"])
            )
            if name == "test" and self._stated.multilabel:
                metrics["test_at_logit_0"] = self._score(rows, sp.csr_array(probabilities > 0.5))
        return metrics

    def predictions(self, predictor: Predictor, decision: State, rows: np.ndarray) -> pa.Table:
        """``prediction``, with several labels joined by ``|``, and ``p_<class>`` for each class."""
        probabilities = self._probabilities(predictor, decision, rows)
        chosen = decisions.choose(probabilities, decision["threshold"]).tolil().rows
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
    losses = optax.sigmoid_binary_cross_entropy(logits, targets).sum(axis=1)
    return _mean_over_real(losses, penalties, targets)
