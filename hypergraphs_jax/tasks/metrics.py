"""Scores, or None where there is nothing to score."""

import numpy as np

from hypergraphs_jax.graph.matrices import Matrix


def f1_scores(truth: Matrix, predicted: Matrix) -> dict[str, float | None]:
    """Macro- and micro-F1 of two indicator matrices ``[rows, C]``.

    The macro mean is over the classes that are true or predicted at least once.
    """
    hits = (truth * predicted).sum(axis=0, dtype=float)
    totals = truth.sum(axis=0, dtype=float) + predicted.sum(axis=0, dtype=float)
    if not totals.any():
        return {"macro_f1": None, "micro_f1": None}
    return {
        "macro_f1": float(np.mean(2 * hits[totals > 0] / totals[totals > 0])),
        "micro_f1": float(2 * hits.sum() / totals.sum()),
    }


def errors(truth: np.ndarray, predicted: np.ndarray) -> dict[str, float | None]:
    """The root mean squared error and the mean absolute error."""
    if not len(truth):
        return {"rmse": None, "mae": None}
    misses = np.abs(truth - predicted)
    return {"rmse": float(np.sqrt(np.mean(misses**2))), "mae": float(misses.mean())}


def log_loss(truth: np.ndarray, probabilities: np.ndarray, multilabel: bool) -> float:
    """The mean negative logarithm of the chance of a row's class, or of each label's outcome."""
    right = (
        np.where(truth, probabilities, 1 - probabilities) if multilabel else probabilities[truth]
    )
    return float(-np.log(np.maximum(right, 1e-15)).mean())


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float | None:
    """The precision at each positive's score, ties included, as a mean over the positives."""
    if not truth.any():
        return None
    level = np.unique(-scores, return_inverse=True)[1]
    hits = np.bincount(level, truth)
    return float(hits @ (hits.cumsum() / np.bincount(level).cumsum()) / hits.sum())


def mean_auc(truth: np.ndarray, probabilities: np.ndarray) -> float | None:
    """The AUC of each class against the rest, as a mean over the classes that have one."""
    each = [roc_auc(own, 2 * true - 1) for true, own in zip(truth.T, probabilities.T, strict=True)]
    return float(np.mean(known)) if (known := [a for a in each if a is not None]) else None


def roc_auc(scores: np.ndarray, counts: np.ndarray) -> float | None:
    """The chance that a positive outscores a negative, with ties as half.

    Each score stands for ``counts`` positives, or for as many negatives where that is below zero.
    """
    level = np.unique(scores, return_inverse=True)[1]
    positives, negatives = (np.bincount(level, np.maximum(side, 0)) for side in (counts, -counts))
    if not (positives.any() and negatives.any()):
        return None
    beaten = np.cumsum(negatives) - negatives / 2
    return float(positives @ beaten / (positives.sum() * negatives.sum()))
