"""Which folds predict a row, and the weights with which a network and baselines are mixed."""

from collections.abc import Callable, Sequence
from itertools import permutations

import numpy as np

_STEPS = (0.2, 0.05)
_ENTRY, _PULL = 1.0, 1.0  # in nats: the price of using a baseline at all, and of its whole weight


def voters(trained: np.ndarray) -> np.ndarray:
    """``[folds, rows]``: the folds that never trained on a row, or all where every fold did."""
    return ~trained | trained.all(axis=0)


def fit_weights(parts: Sequence[np.ndarray], surprise: Callable[[np.ndarray], float]) -> np.ndarray:
    """Weights that sum to one, for held-out predictions of which the first are the network's.

    ``surprise`` is a mixture's negative log-likelihood over all rows. Weight leaves the network
    only at a fixed price, which few rows cannot pay and many hardly feel.
    """

    def cost(weights: np.ndarray) -> float:
        mixed = sum(weight * part for weight, part in zip(weights, parts, strict=True) if weight)
        price = _ENTRY * np.count_nonzero(weights[1:]) + _PULL * (1 - weights[0])
        return surprise(np.asarray(mixed)) + price

    units = np.eye(len(parts))
    weights, lowest = units[0], cost(units[0])
    for step in _STEPS if len(parts) > 1 else ():
        while True:
            pairs = permutations(range(len(parts)), 2)
            moves = [(weights + step * (units[a] - units[b])).round(2) for a, b in pairs]
            moves = [move for move in moves if move.min() >= 0]
            if min(costs := [*map(cost, moves)]) >= lowest:
                break
            weights, lowest = moves[np.argmin(costs)], min(costs)
    return weights
