"""Node classification, with one label per node or several."""

import logging
from collections.abc import Callable
from functools import cached_property, partial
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
from hypergraphs_jax.models.contract import State
from hypergraphs_jax.noise import glorot
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.baselines.contract import Baseline
from hypergraphs_jax.tasks.baselines.propagation import Propagation
from hypergraphs_jax.tasks.baselines.simple import Columns, Constant, Linear
from hypergraphs_jax.tasks.baselines.trees import Trees
from hypergraphs_jax.tasks.classes import rules
from hypergraphs_jax.tasks.contract import Predictor
from hypergraphs_jax.tasks.metrics import average_precision, f1_scores, log_loss, mean_auc
from hypergraphs_jax.tasks.nodes import NETWORK, OnNodes, Shared, mean_over_real

log = logging.getLogger(__name__)

_MOST_ROWS_FOR_SHARES = 10_000
_FLOORS = {"linear": 0.02, "label_propagation": 1e-3}  # a score of zero is no certainty


class Classification(OnNodes):
    """The task for `Classes`.

    The model knows only the classes of the training rows. A class that appears elsewhere alone
    has no output, and counts against the scores.
    """

    def __init__(
        self,
        graph: Graph,
        stated: Classes,
        settings: Settings,
        shared: Shared,
        state: State | None = None,
    ) -> None:
        super().__init__(graph, stated, settings, shared)
        self._stated, self._several = stated, stated.multilabel
        self.state = state or self._fit()
        self._known = self.state["known"]
        self._labels, self.outputs = stated.labels[:, self._known], len(self._known)
        self.shown = sp.csr_array(scale_rows(self._labels.copy(), self.split == TRAIN))
        self.shown.eliminate_zeros()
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
        if self.metric == "average_precision" and (self._several or len(known) != 2):
            raise InputError("average_precision needs two classes. Choose roc_auc or macro_f1.")
        return {"known": known, "prior": counts[known] / self.train_size}

    def targets(self, rows: np.ndarray) -> Any:
        """``[B, C]`` marks."""
        return self._labels[rows].astype(bool).toarray()

    truth = targets

    def validation_loss(self, predictor: Predictor) -> float:
        """The cross-entropy of the validation rows."""
        logits = predictor.outputs(self.rows[VALIDATION])
        return rules.cross_entropy(logits, self._validation_truth, self._several)

    @cached_property
    def _validation_truth(self) -> np.ndarray:
        return self.targets(self.rows[VALIDATION])

    def methods(self) -> dict[str, Baseline]:
        """The classes' shares, label propagation, two linear models and trees."""
        trees = Trees("binary" if self._several else "multiclass")
        if not self._several and self.outputs == 2:  # one model serves both
            trees = Trees("binary", lambda truth: truth[:, 1:], lambda p: np.c_[1 - p, p])
        return {
            "majority": Constant(self.state["prior"]),
            "label_propagation": Propagation(self.state["prior"], self._several),
            "linear": Linear(),
            "table_linear": Columns(
                partial(rules.probabilities, multilabel=self._several), self._summed
            ),
            "trees": trees,
        }

    def _summed(self, logits: np.ndarray, truth: np.ndarray) -> float:
        return rules.summed_loss(logits, truth, self._several)

    def _logits(self, part: str, outputs: np.ndarray, floor: float) -> np.ndarray:
        if part == NETWORK:
            return outputs
        if not self._several:  # a row of which a method says nothing falls back on the prior
            outputs = np.where(
                (outputs > 0).any(axis=1, keepdims=True), outputs, self.state["prior"]
            )
        return rules.as_logits(outputs.astype(float), self._several, floor)

    def fit_calibration(self, part: str, outputs: np.ndarray, rows: np.ndarray) -> State:
        """A factor and class offsets for the logits. A row of an unknown class says nothing."""
        floor, truth = (
            _FLOORS.get(part, 1e-6) / (1 if self._several else self.outputs),
            self.truth(rows),
        )
        factor, offsets, usable = 1.0, np.zeros(self.outputs), truth.any(axis=1)
        if part != "majority" and usable.any():
            logits = self._logits(part, outputs[usable], floor)
            factor, offsets = rules.fit_calibration(logits, truth[usable], self._several)
        return {"floor": floor, "factor": factor, "offsets": offsets}

    def calibrated(self, part: str, outputs: np.ndarray, calibration: State) -> np.ndarray:
        """Probabilities."""
        logits = self._logits(part, outputs, calibration["floor"])
        return rules.probabilities(
            logits * calibration["factor"] + calibration["offsets"], self._several
        )

    def surprise(self, estimates: np.ndarray, rows: np.ndarray) -> float:
        """The summed log loss."""
        if self._several:
            return log_loss(self.truth(rows), estimates, True) * estimates.size
        return float(-np.log(np.maximum(estimates[self._labels[rows].nonzero()], 1e-15)).sum())

    def finished(self, estimates: np.ndarray, rule: State) -> np.ndarray:
        """The mixture, calibrated once more: a mean of opinions is less sure than it should be."""
        return self.calibrated("stack", estimates, rule)

    def fit_rule(self, estimates: np.ndarray, rows: np.ndarray) -> State:
        """That calibration, and a ``threshold`` for several labels or a ``boost`` for one."""
        constant = not np.ptp(estimates, axis=0).any()
        rule = self.fit_calibration("majority" if constant else "stack", estimates, rows)
        chances, truth = self.finished(estimates, rule), self.truth(rows)
        rule |= {"threshold": None, "boost": 1.0}
        if self._several:
            rule["threshold"] = rules.fit_threshold(chances, truth, self.metric)
        elif self.metric != "micro_f1" and not constant:
            rule["boost"] = rules.fit_boost(chances, truth)
        return rule

    def fit_decision(self, predictor: Predictor, held_out: np.ndarray) -> State:
        """With ``adapt_shares``, the rule leans to the classes' shares among the other nodes."""
        decision = super().fit_decision(predictor, held_out)
        if not self._settings.adapt_shares:
            return decision
        others = np.flatnonzero(~np.isin(self.split, (TRAIN, VALIDATION)))[:_MOST_ROWS_FOR_SHARES]
        if (
            self._several
            or not (truth := self.truth(held_out)).any(axis=0).all()
            or not len(others)
        ):
            log.warning(
                "adapt_shares does nothing here. It needs one label per node, held-out rows of "
                "every class, and nodes outside training and validation."
            )
            return decision
        held, rest = (np.log(self.estimates(predictor, decision, r)) for r in (held_out, others))
        offsets = rules.fit_balancing(held, truth)
        offsets += np.log(rules.estimate_shares(rules.probabilities(rest + offsets, False)))
        decision["rule"] |= {"offsets": decision["rule"]["offsets"] + offsets, "boost": 1.0}
        return decision

    def chosen(self, chances: np.ndarray, rule: State) -> sp.csr_array:
        """Ones at each row's predicted classes."""
        return rules.choose(chances * rule["boost"], rule["threshold"])

    def _f1(self, rows: np.ndarray, chosen: sp.csr_array) -> dict[str, float | None]:
        names = np.array(self._stated.classes)
        real, in_all_classes = np.flatnonzero(names != NO_LABEL), one_hot(self._known, len(names))
        return f1_scores(self._stated.labels[rows][:, real], chosen @ in_all_classes[:, real])

    @property
    def rare_class(self) -> int | None:
        """The rarer one's output, if there are two classes."""
        return (
            None
            if self._several or self.outputs != 2
            else int(self.state["prior"][::-1].argmin() == 0)
        )

    def scored(self, estimates: np.ndarray, rule: State, rows: np.ndarray) -> dict[str, Any]:
        """F1, log loss and AUC. With two classes, also the average precision of the rarer."""
        scores, truth = self._f1(rows, self.chosen(estimates, rule)), self.truth(rows)
        loss = truth, estimates
        if not self._several:  # a class that training never saw had no chance
            loss = np.c_[truth, ~truth.any(axis=1)], np.c_[estimates, np.zeros(len(rows))]
        scores["log_loss"] = log_loss(*loss, self._several) if len(rows) else None
        scores["roc_auc"] = mean_auc(truth, estimates) if len(rows) else None
        if (rare := self.rare_class) is not None:
            scores["average_precision"] = average_precision(truth[:, rare], estimates[:, rare])
        return scores

    def metrics(
        self, predictor: Predictor, decision: State, held_out: np.ndarray
    ) -> dict[str, Any]:
        """With several labels per node, also the test F1 by the benchmarks' customary rule."""
        found, rows = super().metrics(predictor, decision, held_out), self.rows[TEST]
        if self._several:
            chosen = sp.csr_array(self.estimates(predictor, decision, rows) > 0.5)
            found["test_at_logit_0"] = self._f1(rows, chosen)
        return found

    def predictions(self, predictor: Predictor, decision: State, rows: np.ndarray) -> pa.Table:
        """``prediction``, with several labels joined by ``|``, and ``p_<class>`` for each class."""
        chances = self.estimates(predictor, decision, rows)
        chosen = self.chosen(chances, decision["rule"]).tolil().rows
        joined = ["|".join(c for i in at if (c := self.classes[i]) != NO_LABEL) for at in chosen]
        columns = dict(zip(self.classes, chances.T.astype(np.float32), strict=True))
        return pa.table({"prediction": joined, **{f"p_{c}": p for c, p in columns.items()}})


def _softmax_loss(logits: Array, penalties: tuple[Array, ...], targets: Array) -> Array:
    """MSGAT's Eq. 12 and 13, as a mean."""
    losses = optax.softmax_cross_entropy(logits, targets.astype(logits.dtype))
    return mean_over_real(losses, penalties, targets.any(axis=1))


def _binary_loss(logits: Array, penalties: tuple[Array, ...], targets: Array) -> Array:
    losses = optax.sigmoid_binary_cross_entropy(logits, targets).sum(axis=1)
    return mean_over_real(losses, penalties, targets.any(axis=1))
