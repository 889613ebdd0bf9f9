"""From a classifier's outputs to calibrated probabilities and chosen classes."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, softmax

from hypergraphs_jax.graph.matrices import Matrix, dense, one_hot
from hypergraphs_jax.tasks.metrics import f1_scores

_FACTOR_PRIOR, _OFFSET_PRIOR = 2.0, 4.0  # precisions of the factor's logarithm and of an offset
_POWERS = np.linspace(0, 1, 21)
_EM_ROUNDS = 50
_PRIOR_ROWS = 20  # per class, which keeps the estimate from few rows near equal shares
_THRESHOLDS = np.linspace(0.1, 0.7, 31)
_SLOPES = (0, 0.15, 0.3)  # a threshold goes with this power of its class's frequency


def cross_entropy(logits: np.ndarray, truth: np.ndarray, multilabel: bool) -> float:
    """The mean loss of logits ``[rows, C]``."""
    if multilabel:
        return float(np.mean(np.logaddexp(0, logits) - truth * logits))
    return float(-np.sum(truth * log_softmax(logits, axis=1)) / len(logits))


def summed_loss(logits: np.ndarray, truth: np.ndarray, multilabel: bool) -> float:
    """The negative log-likelihood of all rows and labels."""
    return cross_entropy(logits, truth, multilabel) * (truth.size if multilabel else len(truth))


def fit_calibration(
    logits: np.ndarray, truth: np.ndarray, multilabel: bool
) -> tuple[float, np.ndarray]:
    """The factor and the class offsets that give held-out rows' logits the lowest loss.

    Few rows move neither far: both have a normal prior. The offsets stay zero unless they gain
    a nat for each that is free, which is twice what fitting noise would gain.
    """

    def loss(both: np.ndarray) -> tuple[float, np.ndarray]:
        scaled = np.exp(both[0]) * logits
        misses = probabilities(scaled + both[1:], multilabel) - truth
        value = summed_loss(scaled + both[1:], truth, multilabel)
        slopes = np.r_[np.sum(misses * scaled), misses.sum(axis=0)]
        return (value + both @ (priors * both) / 2) / len(truth), (slopes + priors * both) / len(
            truth
        )

    priors = np.r_[_FACTOR_PRIOR, np.full(logits.shape[1], _OFFSET_PRIOR)]
    options = {"maxiter": 30, "ftol": 1e-6}
    both = minimize(loss, 0 * priors, jac=True, method="L-BFGS-B", options=options).x
    gain = len(truth) * (loss(both * (np.arange(len(both)) == 0))[0] - loss(both)[0])
    return float(np.exp(both[0])), both[1:] * (gain > logits.shape[1] - (not multilabel))


def as_logits(scores: np.ndarray, multilabel: bool, floor: float) -> np.ndarray:
    """The logits whose `probabilities` are these scores, each raised by the floor."""
    with np.errstate(divide="ignore"):
        logs = np.log(scores.clip(0, 1) + floor)
        return logs - np.log(1 - scores.clip(0, 1) + floor) if multilabel else logs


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


def _quality(truth: Matrix, chosen: Matrix, metric: str) -> float:
    """F1 as ``metric`` names it. The other kind counts too, since it steadies the choice."""
    scores = f1_scores(truth, chosen)
    return sum((3 if name == metric else 1) * (score or 0) for name, score in scores.items())


def _smoothed(curve: Sequence[float]) -> np.ndarray:
    return np.convolve(np.pad(curve, 2, "edge"), [1, 2, 3, 2, 1], "valid")


def fit_threshold(scores: np.ndarray, truth: Matrix, metric: str = "") -> np.ndarray:
    """The best threshold for each class on held-out rows, from a level and a slope.

    F1 asks for lower thresholds on rarer classes. The curves are smoothed so that noise does not
    pick.
    """
    counts, true = scores.sum(axis=0) + 1, dense(truth).astype(bool)
    best = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
    found = []
    for slope in _SLOPES:
        thresholds = np.outer(_THRESHOLDS, (counts / counts.max()) ** slope)
        smooth = _smoothed([_quality(true, best | (scores > each), metric) for each in thresholds])
        found.append((smooth.max(), thresholds[smooth.argmax()]))
    return max(found, key=lambda each: each[0])[1]


def fit_boost(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """A factor for each class's probability, with which the likeliest has the best macro-F1.

    It is a power of the class's rarity. A rare class has few held-out rows, so the score that the
    probabilities themselves expect counts as much as the one that is observed.
    """
    rarity, both = 1 / (probabilities.mean(axis=0) + 1e-12), (truth + probabilities) / 2
    rows, totals, curve = np.arange(len(both)), both.sum(axis=0), []
    for power in _POWERS:
        best = np.argmax(probabilities * rarity**power, axis=1)
        hits, said = (np.bincount(best, each, len(rarity)) for each in (both[rows, best], None))
        curve.append(np.mean(2 * hits / (totals + said + 1e-12)))
    return rarity ** _POWERS[_smoothed(curve).argmax()]
