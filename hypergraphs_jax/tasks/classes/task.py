"""Node classification, with one label per node or several."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import flax.linen as nn
import numpy as np
import optax
import pyarrow as pa
import scipy.sparse as sp
from jax import Array

from hypergraphs_jax.data.dataset import NO_LABEL, TEST, TRAIN, VALIDATION, Classes
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.matrices import one_hot, scale_rows
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State, Visible
from hypergraphs_jax.noise import glorot
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.classes import rules
from hypergraphs_jax.tasks.classes.baselines import ClassBaselines, Tuned
from hypergraphs_jax.tasks.classes.decision import Evidence, calibrated, fit_decision
from hypergraphs_jax.tasks.contract import Predictor
from hypergraphs_jax.tasks.metrics import f1_scores
from hypergraphs_jax.tasks.nodes import OnNodes, mean_over_real


class Classification(OnNodes):
    """The task for `Classes`.

    The model knows only the classes of the training rows. A class that appears elsewhere alone
    has no output, and counts against the scores.
    """

    def __init__(
        self, graph: Graph, stated: Classes, settings: Settings, state: State | None = None
    ) -> None:
        super().__init__(graph, stated, settings)
        self._stated = stated
        self.state = state or self._fit()
        self._known = self.state["known"]
        self._labels = stated.labels[:, self._known]
        shown = sp.csr_array(scale_rows(self._labels.copy(), self.split == TRAIN))
        shown.eliminate_zeros()
        self._visible = Visible(graph, {stated.node_type: shown})
        prior = self.state["prior"]
        self._baselines = ClassBaselines(graph, stated.node_type, shown, prior, stated.multilabel)
        self._mixed_in: dict[str, np.ndarray] = {}
        self.classes = [stated.classes[column] for column in self._known]
        self.head: nn.Module = nn.Dense(len(self.classes), use_bias=False, kernel_init=glorot)
        self.loss: Callable[..., Array] = _binary_loss if stated.multilabel else _softmax_loss

    def _fit(self) -> State:
        counts = self._stated.labels[self.rows[TRAIN]].sum(axis=0)
        known = np.flatnonzero(counts)
        if not self.validation_size:
            raise InputError(
                "No class has enough labelled nodes to spare one for validation. Label more "
                "nodes, and check that the label column does not hold ids."
            )
        return {"known": known, "prior": counts[known] / self.train_size}

    def targets(self, rows: np.ndarray) -> Any:
        """``[B, C]`` marks."""
        return self._labels[rows].astype(bool).toarray()

    def probabilities(self, predictor: Predictor, decision: State, rows: np.ndarray) -> np.ndarray:
        """``[rows, C]``: calibrated, and with any baselines mixed in."""
        logits = predictor.outputs(rows) if len(rows) else np.zeros((0, len(self.classes)))
        return self.from_logits(logits, decision, rows)

    def from_logits(self, logits: np.ndarray, decision: State, rows: np.ndarray) -> np.ndarray:
        """The `probabilities` of rows that have these logits."""
        probabilities = calibrated(logits, decision, self._stated.multilabel)
        for name, weight, state in decision["mix"]:
            if name not in self._mixed_in:
                self._mixed_in[name] = self._baselines.scores(
                    name, state, np.arange(len(self.split))
                )
            probabilities = (1 - weight) * probabilities + weight * self._mixed_in[name][rows]
        return probabilities

    def validation_loss(self, predictor: Predictor) -> float:
        """The cross-entropy of the validation rows."""
        logits = predictor.outputs(self.rows[VALIDATION])
        return rules.cross_entropy(logits, self._validation_truth, self._stated.multilabel)

    @cached_property
    def _validation_truth(self) -> np.ndarray:
        return self.targets(self.rows[VALIDATION])

    def fit_decision(self, predictor: Predictor, held_out: np.ndarray) -> State:
        """See `decision.fit_decision`."""
        seen = Evidence(
            predictor.outputs,
            self._labels,
            self._stated.multilabel,
            held_out,
            validation=self.rows[VALIDATION],
            others=np.flatnonzero(~np.isin(self.split, (TRAIN, VALIDATION))),
        )
        return fit_decision(seen, self._tuned, self._settings)

    def _score(self, rows: np.ndarray, chosen: sp.csr_array) -> dict[str, float | None]:
        names = np.array(self._stated.classes)
        real, in_all_classes = np.flatnonzero(names != NO_LABEL), one_hot(self._known, len(names))
        return f1_scores(self._stated.labels[rows][:, real], chosen @ in_all_classes[:, real])

    @cached_property
    def _tuned(self) -> dict[str, Tuned]:
        validation = self.rows[VALIDATION]
        return self._baselines.tuned(validation, self._labels[validation], self.rows[TEST])

    def baselines(self) -> dict[str, Any]:
        """The scores of `ClassBaselines`, from the same training labels."""
        results, cut = {}, self.validation_size
        for name, (_, scores, threshold) in self._tuned.items():
            chosen = rules.choose(scores, threshold)
            results[name] = {
                "validation": self._score(self.rows[VALIDATION], chosen[:cut]),
                "test": self._score(self.rows[TEST], chosen[cut:]),
            }
        return results

    def score(self, predictor: Predictor, decision: State, rows: np.ndarray) -> dict[str, Any]:
        """Macro- and micro-F1."""
        probabilities = self.probabilities(predictor, decision, rows)
        return self._score(rows, rules.choose(probabilities, decision["threshold"]))

    def metrics(
        self, predictor: Predictor, decision: State, held_out: np.ndarray
    ) -> dict[str, Any]:
        """With several labels per node, also the test scores by the benchmarks' customary rule."""
        if decision["mix"]:  # a baseline trained on the rows that later members held out
            held_out = self.rows[VALIDATION]
        metrics, rows = super().metrics(predictor, decision, held_out), self.rows[TEST]
        if self._stated.multilabel:
            chosen = sp.csr_array(self.probabilities(predictor, decision, rows) > 0.5)
            metrics["test_at_logit_0"] = self._score(rows, chosen)
        return metrics

    def predictions(self, predictor: Predictor, decision: State, rows: np.ndarray) -> pa.Table:
        """``prediction``, with several labels joined by ``|``, and ``p_<class>`` for each class."""
        probabilities = self.probabilities(predictor, decision, rows)
        chosen = rules.choose(probabilities, decision["threshold"]).tolil().rows
        joined = ["|".join(c for i in at if (c := self.classes[i]) != NO_LABEL) for at in chosen]
        columns = dict(zip(self.classes, probabilities.T.astype(np.float32), strict=True))
        return pa.table({"prediction": joined, **{f"p_{c}": p for c, p in columns.items()}})


def _softmax_loss(logits: Array, penalties: tuple[Array, ...], targets: Array) -> Array:
    """MSGAT's Eq. 12 and 13, as a mean."""
    losses = optax.softmax_cross_entropy(logits, targets.astype(logits.dtype))
    return mean_over_real(losses, penalties, targets.any(axis=1))


def _binary_loss(logits: Array, penalties: tuple[Array, ...], targets: Array) -> Array:
    losses = optax.sigmoid_binary_cross_entropy(logits, targets).sum(axis=1)
    return mean_over_real(losses, penalties, targets.any(axis=1))
