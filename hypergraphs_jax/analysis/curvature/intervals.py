"""Paired 95% intervals, and the words for them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from jax import Array
from scipy.special import stdtrit

from hypergraphs_jax.analysis.curvature.probing import Probe

# A change below this share of the loss may be float32's rounding, which need not average to zero.
ROUNDING = 1e-5


def pooled(members: Sequence[Probe], function: Callable[[Probe], Array]) -> np.ndarray:
    """Each node's mean over the members that validate on it, so that it counts once."""
    _, node, counts = np.unique(
        np.concatenate([probe.nodes for probe in members]), return_inverse=True, return_counts=True
    )
    values = np.concatenate([function(probe) for probe in members], dtype=np.float64)
    totals = np.zeros((len(counts), *values.shape[1:]))
    np.add.at(totals, node, values)
    return (totals.T / counts).T


def standard_error(values: np.ndarray) -> np.ndarray:
    """Of the mean over the first axis."""
    return values.std(axis=0, ddof=1) / np.sqrt(len(values))


def margin(values: np.ndarray, comparisons: int = 1) -> np.ndarray:
    """Half of Student's 95% interval for that mean, with Bonferroni's correction."""
    return stdtrit(len(values) - 1, 1 - 0.025 / comparisons) * standard_error(values)


def interval(change: np.ndarray, half: np.ndarray) -> dict:
    """``change``, ``low`` and ``high``, as plain numbers or lists."""
    bounds = {"change": change, "low": change - half, "high": change + half}
    return {name: value.tolist() for name, value in bounds.items()}


def direction(found: Mapping[str, float], loss: float) -> int:
    """1 or -1 where the whole interval lies on that side of zero, else 0."""
    return (found["low"] > ROUNDING * loss) - (found["high"] < -ROUNDING * loss)


def in_words(found: Mapping[str, float], loss: float) -> str:
    """A change in the loss, as what follows a sentence's subject."""
    span = f"95% interval {found['low']:+.2g} to {found['high']:+.2g}"
    if not (sign := direction(found, loss)):
        return f"makes no clear difference to the validation loss ({found['change']:+.2g}, {span})"
    size = f"{abs(found['change']):.2g} ({100 * abs(found['change']) / loss:.2g}%; {span})"
    return f"{'raises' if sign > 0 else 'lowers'} the validation loss by {size}"
