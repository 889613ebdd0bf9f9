"""From a classifier's outputs to calibrated probabilities and chosen classes."""

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, log_softmax, softmax

from hypergraphs_jax.graph.matrices import Matrix, one_hot
from hypergraphs_jax.tasks.metrics import f1_scores

_TEMPERATURES = np.geomspace(1 / 3, 3, 23)
_EM_ROUNDS = 50
_PRIOR_ROWS = 20  # per class, which keeps the estimate from few rows near equal shares
_THRESHOLDS = np.linspace(0.1, 0.7, 31)
_SLOPES = (0, 0.15, 0.3)  # a threshold goes with this power of its class's frequency


def cross_entropy(logits: np.ndarray, truth: np.ndarray, multilabel: bool) -> float:
    """The mean loss of logits ``[rows, C]``."""
    if multilabel:
        return float(np.mean(np.logaddexp(0, logits) - truth * logits))
    return float(-np.sum(truth * log_softmax(logits, axis=1)) / len(logits))


def fit_temperature(logits: np.ndarray, truth: np.ndarray, multilabel: bool) -> float:
    """The divisor of the logits that gives held-out rows the lowest loss."""
    return float(min(_TEMPERATURES, key=lambda t: cross_entropy(logits / t, truth, multilabel)))


def estimate_shares(balanced: np.ndarray) -> np.ndarray:
    """The classes' shares among rows, from probabilities that assume equal shares.

    This is the EM procedure of Saerens et al. (2002). It reads no label.
    """
    shares = np.full(balanced.shape[1], 1 / balanced.shape[1])
    for _ in range(_EM_ROUNDS):
        counts = shares * (1 / (balanced @ shares) @ balanced) + _PRIOR_ROWS
        shares = counts / counts.sum()
    return shares


def fit_balancing(logits: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Offsets with which equally many rows of each class would get equal mean probabilities.

    `estimate_shares` magnifies any leaning of the model, so held-out rows must remove it first.
    """
    counts, offsets = truth.sum(axis=0), np.zeros(logits.shape[1])
    for _ in range(_EM_ROUNDS):
        offsets -= np.log(truth @ (1 / counts) @ softmax(logits + offsets, axis=1))
    return offsets


def probabilities(logits: np.ndarray, multilabel: bool) -> np.ndarray:
    """One per class: independent with several labels per node, else summing to one."""
    return expit(logits) if multilabel else softmax(logits, axis=1)


def choose(scores: np.ndarray, threshold: np.ndarray | float | None) -> sp.csr_array:
    """The best class of each row, and every other whose score passes the threshold, if any."""
    best = one_hot(scores.argmax(axis=1), scores.shape[1])
    return best if threshold is None else best.maximum(sp.csr_array(scores > threshold))


def quality(truth: Matrix, chosen: Matrix) -> float:
    """What choices on validation maximise: macro- plus micro-F1."""
    return sum(score or 0 for score in f1_scores(truth, chosen).values())


def fit_threshold(scores: np.ndarray, truth: sp.csr_array) -> np.ndarray:
    """The best threshold for each class on held-out rows, from a level and a slope.

    F1 asks for lower thresholds on rarer classes. The curves are smoothed so that noise does not
    pick.
    """
    counts, true = scores.sum(axis=0) + 1, truth.astype(bool).toarray()
    best = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
    found = []
    for slope in _SLOPES:
        thresholds = np.outer(_THRESHOLDS, (counts / counts.max()) ** slope)
        curve = np.array([quality(true, best | (scores > each)) for each in thresholds])
        smooth = np.convolve(np.pad(curve, 2, "edge"), [1, 2, 3, 2, 1], "valid")
        found.append((smooth.max(), thresholds[smooth.argmax()]))
    return max(found, key=lambda each: each[0])[1]


def fit_rule(
    scores: np.ndarray, truth: sp.csr_array, multilabel: bool
) -> tuple[float, np.ndarray | None]:
    """The `quality` that held-out rows' scores reach, and the thresholds that reach it."""
    threshold = fit_threshold(scores, truth) if multilabel else None
    return quality(truth, choose(scores, threshold)), threshold
