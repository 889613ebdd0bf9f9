"""The decision of a classifier: all that is fitted on held-out rows after training."""

import logging
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hypergraphs_jax.models.contract import State
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.classes import rules
from hypergraphs_jax.tasks.classes.baselines import Tuned

log = logging.getLogger(__name__)

_MOST_ROWS_FOR_SHARES = 10_000
_PROPAGATION_WEIGHTS = (0.2, 0.4, 0.6, 0.8, 1.0)
_LEAST_LINEAR_WEIGHT = 0.15  # a smaller one is within the noise of a validation set


class Evidence(NamedTuple):
    """What a decision is fitted on."""

    outputs: Callable[[np.ndarray], np.ndarray]  # the model's logits for some rows
    labels: sp.csr_array  # [N, C], of which only held-out rows are read
    multilabel: bool
    held_out: np.ndarray  # the rows that some member held out
    validation: np.ndarray  # those of them that the baselines held out too
    others: np.ndarray  # the rows that neither train nor validate


def calibrated(logits: np.ndarray, decision: State, multilabel: bool) -> np.ndarray:
    """The model's own probabilities."""
    return rules.probabilities(logits / decision["temperature"] + decision["offsets"], multilabel)


def _share_offsets(seen: Evidence, temperature: float) -> np.ndarray:
    """Logit offsets towards the classes' shares among the nodes that neither train nor validate."""
    truth = seen.labels[seen.held_out].toarray()
    if seen.multilabel or not truth.any(axis=0).all() or not len(seen.others):
        log.warning(
            "adapt_shares does nothing here. It needs one label per node, held-out rows of every "
            "class, and nodes outside training and validation."
        )
        return np.zeros(truth.shape[1])
    offsets = rules.fit_balancing(seen.outputs(seen.held_out) / temperature, truth)
    logits = seen.outputs(seen.others[:_MOST_ROWS_FOR_SHARES]) / temperature + offsets
    return offsets + np.log(rules.estimate_shares(rules.probabilities(logits, False)))


def _quality(own: np.ndarray, rival: np.ndarray, seen: Evidence, weight: float) -> float:
    mixed = (1 - weight) * own + weight * rival
    return rules.fit_rule(mixed, seen.labels[seen.validation], seen.multilabel)[0]


def _linear_weight(own: np.ndarray, rival: np.ndarray, seen: Evidence) -> float:
    """Half or more, where the linear model lowers the squared error and raises F1.

    It gets more than its least-squares weight because it needs no labelled neighbours, and so
    holds up better on new data.
    """
    gap, miss = rival - own, seen.labels[seen.validation].toarray() - own
    fitted = float(np.sum(gap * miss) / max(np.sum(gap**2), 1e-12))
    quality, weight = partial(_quality, own, rival, seen), min(max(fitted, 0.5), 1)
    return weight if fitted >= _LEAST_LINEAR_WEIGHT and quality(weight) > quality(0) else 0


def _propagation_weight(own: np.ndarray, rival: np.ndarray, seen: Evidence) -> float:
    """Where label propagation scores above the model, the weight that scores best."""
    quality = partial(_quality, own, rival, seen)
    return max(_PROPAGATION_WEIGHTS, key=quality) if quality(1) > quality(0) else 0


def fit_decision(seen: Evidence, baselines: dict[str, Tuned], settings: Settings) -> State:
    """A temperature, class offsets, the baselines to mix in, and a threshold for several labels."""
    logits, truth = seen.outputs(seen.held_out), seen.labels[seen.held_out]
    temperature = rules.fit_temperature(logits, truth.toarray(), seen.multilabel)
    offsets = _share_offsets(seen, temperature) if settings.adapt_shares else 0.0
    decision: State = {"temperature": temperature, "offsets": offsets, "mix": []}
    scores = calibrated(logits, decision, seen.multilabel)
    own = scores[np.searchsorted(seen.held_out, seen.validation)]
    for name, weigh in ("linear", _linear_weight), ("label_propagation", _propagation_weight):
        if settings.mix_baselines and name in baselines:
            rival = baselines[name].scores[: len(own)]
            if weight := weigh(own, rival, seen):
                decision["mix"].append([name, weight, baselines[name].state])
                own = scores = (1 - weight) * own + weight * rival
                truth = seen.labels[seen.validation]
    return decision | {"threshold": rules.fit_rule(scores, truth, seen.multilabel)[1]}
