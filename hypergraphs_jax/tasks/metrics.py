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
