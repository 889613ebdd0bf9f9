"""Scores, as fractions, or None where there is nothing to score."""

import numpy as np
import scipy.sparse as sp


def f1_scores(truth: sp.csr_array, predicted: sp.csr_array) -> dict[str, float | None]:
    """Macro- and micro-F1 of two indicator matrices ``[rows, C]``.

    The macro mean is over the classes that are true or predicted at least once.
    """
    hits = truth.multiply(predicted).sum(axis=0, dtype=float)
    totals = truth.sum(axis=0, dtype=float) + predicted.sum(axis=0, dtype=float)
    if not totals.any():
        return {"macro_f1": None, "micro_f1": None}
    return {
        "macro_f1": float(np.mean(2 * hits[totals > 0] / totals[totals > 0])),
        "micro_f1": float(2 * hits.sum() / totals.sum()),
    }
