"""The constant and the two linear baselines."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from scipy.optimize import minimize

from hypergraphs_jax.models.contract import State
from hypergraphs_jax.tasks.baselines import ridge
from hypergraphs_jax.tasks.baselines.contract import Candidate, Fold, Inputs

_LINEAR_BUDGET = 1e8  # multiplications in one product of the design with the weights
_MOST_ROWS = 50_000
_PENALTIES, _ROUNDING = (10.0, 3.0), 0.05


class Constant:
    """The same outputs for every row."""

    def __init__(self, value: np.ndarray) -> None:
        self._value = value

    def candidates(
        self, inputs: Inputs, folds: Sequence[Fold], rows: np.ndarray
    ) -> Iterator[Candidate]:
        """There is nothing to fit."""
        yield [({}, self.outputs(inputs, folds[0], {}, rows))]

    def outputs(self, inputs: Inputs, fold: Fold, state: State, rows: np.ndarray) -> np.ndarray:
        """The constant."""
        return np.broadcast_to(self._value, (len(rows), len(self._value)))


class Linear:
    """Ridge regression on a node's features and on its neighbours' ids and mean features."""

    def candidates(
        self, inputs: Inputs, folds: Sequence[Fold], rows: np.ndarray
    ) -> Iterator[Candidate]:
        """The first fold chooses the penalty for all."""
        first, columns = folds[0], ridge.fit_design(inputs.graph, inputs.node_type)
        design = partial(ridge.design, inputs.graph, inputs.node_type, columns)
        sample, outputs = design(first.train[:64]), first.truth(first.train[:1]).shape[1]
        work = (sample.nnz / sample.shape[0] * len(first.train) + 10 * sample.shape[1]) * outputs
        if work > _LINEAR_BUDGET and outputs > 1:
            return
        pool = np.union1d(first.train, first.validation)
        x, y, asked = design(pool), first.truth(pool).astype(np.float32), design(rows)
        train, *others = (np.isin(pool, fold.train) for fold in folds)
        models = [ridge.tuned_ridge(x[train], y[train], x[~train], y[~train])]
        models += ridge.by_fold(x, y, models[0]["penalty"], others) if others else []
        yield [(model | {"columns": columns}, ridge.apply(model, asked)) for model in models]

    def outputs(self, inputs: Inputs, fold: Fold, state: State, rows: np.ndarray) -> np.ndarray:
        """The model's own, which may lie outside zero and one."""
        return ridge.apply(
            state, ridge.design(inputs.graph, inputs.node_type, state["columns"], rows)
        )


class Columns:
    """A generalised linear model of the table alone: ``link`` turns its sums into outputs.

    The link must be the canonical one of ``loss``, so that the gradient is that of least squares.
    """

    def __init__(
        self,
        link: Callable[[np.ndarray], np.ndarray],
        loss: Callable[[np.ndarray, np.ndarray], float],
    ) -> None:
        self._link, self._loss = link, loss

    @staticmethod
    def _design(inputs: Inputs, rows: np.ndarray) -> np.ndarray:
        return np.c_[
            np.nan_to_num(inputs.table.values[rows] - inputs.table.usual), np.ones(len(rows), "f")
        ]

    def _fit(self, x: np.ndarray, y: np.ndarray, penalty: float, start: np.ndarray) -> np.ndarray:
        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights = flat.reshape(start.shape).astype(np.float32)
            sums, free = (x @ weights).astype(float), np.r_[weights[:-1], 0 * weights[-1:]]
            # Like the absolute value away from zero, so that columns that say nothing drop out.
            size = np.sqrt(free**2 + _ROUNDING**2)
            slopes = x.T @ (self._link(sums) - y).astype(np.float32) + penalty * free / size
            return (self._loss(sums, y) + penalty * size.sum(dtype=float)) / len(
                x
            ), slopes.ravel().astype(float) / len(x)

        found = minimize(
            objective, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 40}
        )
        return found.x.reshape(start.shape).astype(np.float32)

    def candidates(
        self, inputs: Inputs, folds: Sequence[Fold], rows: np.ndarray
    ) -> Iterator[Candidate]:
        """One for each penalty."""
        parts = [
            (self._design(inputs, f.train[:_MOST_ROWS]), f.truth(f.train[:_MOST_ROWS]))
            for f in folds
        ]
        (x, y), asked = parts[0], self._design(inputs, rows)
        fitted = [np.zeros((x.shape[1], y.shape[1]), np.float32)] * len(folds)
        for penalty in _PENALTIES if x.size * y.shape[1] * len(folds) < _LINEAR_BUDGET else ():
            fitted = [
                self._fit(*part, penalty, start) for part, start in zip(parts, fitted, strict=True)
            ]
            yield [({"weights": weights}, self._link(asked @ weights)) for weights in fitted]

    def outputs(self, inputs: Inputs, fold: Fold, state: State, rows: np.ndarray) -> np.ndarray:
        """Probabilities, or a number on the task's scale."""
        return self._link(self._design(inputs, rows) @ state["weights"])

    def with_table(
        self, inputs: Inputs, fold: Fold, state: State, row: int, values: np.ndarray
    ) -> np.ndarray:
        """One row's outputs with each of these rows of ``values`` in the place of its table."""
        changed = inputs._replace(table=inputs.table._replace(values=values))
        return self.outputs(changed, fold, state, np.arange(len(values)))
