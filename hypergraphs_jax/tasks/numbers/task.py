"""Regression on nodes."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import flax.linen as nn
import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from jax import Array
from scipy.special import expit

from hypergraphs_jax.data.dataset import TRAIN, VALIDATION, Values
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.baselines import ridge
from hypergraphs_jax.tasks.baselines.contract import Baseline
from hypergraphs_jax.tasks.baselines.simple import Columns, Constant, Linear
from hypergraphs_jax.tasks.baselines.trees import Trees
from hypergraphs_jax.tasks.contract import Predictor
from hypergraphs_jax.tasks.metrics import errors
from hypergraphs_jax.tasks.nodes import OnNodes, Shared, mean_over_real
from hypergraphs_jax.tasks.numbers.scale import Scale, fit_scale

_FOLDS = 8
_IN_UNITS = ("mean", "trees")  # the other parts' outputs are on the `Scale`


class Regression(OnNodes):
    """The task for `Values`. The network's outputs are on a `Scale` that all members share."""

    outputs = 1

    def __init__(
        self,
        graph: Graph,
        stated: Values,
        settings: Settings,
        shared: Shared,
        state: State | None = None,
    ) -> None:
        super().__init__(graph, stated, settings, shared)
        self.values, train = stated.values, self.rows[TRAIN]
        self.state = state or self._fit()
        self.scale = Scale(*self.state["scale"])
        self._standard = self.scale.standard(stated.values)[:, None]
        if settings.linear_start and state is None:
            parts = [(self._design[r], self._standard[r]) for r in (train, self.rows[VALIDATION])]
            self.state["linear"] = ridge.tuned_ridge(*parts[0], *parts[1])
        # As an input, a label is a mix of the two classes low and high.
        high = expit(self._standard[train, 0]).clip(1e-6, 1 - 1e-6)
        entries = np.r_[1 - high, high], (np.tile(train, 2), np.repeat([0, 1], len(train)))
        self.shown = sp.csr_array(entries, shape=(len(stated.values), 2), dtype=np.float32)
        self.head: nn.Module = nn.Dense(1, kernel_init=nn.initializers.zeros)
        self.loss: Callable[..., Array] = _squared_loss

    def _fit(self) -> State:
        if not self.validation_size or not np.ptp(self.values[self.rows[TRAIN]]):
            raise InputError(
                "Too few different labels to spare one for validation. Label more nodes."
            )
        values = self.values[np.isin(self.split, (TRAIN, VALIDATION))]
        state: State = {"scale": fit_scale(values, quietly=self is not self._members[0])}
        if self._settings.linear_start:
            state["columns"] = ridge.fit_design(self._graph, self.node_types[0])
        return state

    @cached_property
    def _design(self) -> sp.csr_array:
        rows = np.arange(len(self.split))
        return ridge.design(self._graph, self.node_types[0], self.state["columns"], rows)

    def offsets(self, rows: np.ndarray) -> np.ndarray | float:
        """With ``linear_start``, the linear model's predictions."""
        if not self._settings.linear_start:
            return 0.0
        return ridge.apply(self.state["linear"], self._design[rows])

    @cached_property
    def _residuals(self) -> np.ndarray:
        """What the network must add. On its own training rows, a linear model looks too good."""
        residuals, rows = self._standard.copy(), self.rows[TRAIN]
        if self._settings.linear_start:
            fitted = self.state["linear"], self._design[rows], self._standard[rows]
            residuals[rows] -= ridge.out_of_fold(*fitted, np.arange(len(rows)) % _FOLDS)
        return residuals.astype(np.float32)

    def targets(self, rows: np.ndarray) -> Any:
        """``[B, 1]`` values, and ``[B]`` marks that tell real rows from padding."""
        return self._residuals[rows], np.ones(len(rows), bool)

    def truth(self, rows: np.ndarray) -> np.ndarray:
        """The labels on the scale."""
        return self._standard[rows]

    def validation_loss(self, predictor: Predictor) -> float:
        """The validation rows' squared error on the scale, as a share of the labels' variance."""
        rows = self.rows[VALIDATION]
        return float(np.mean((predictor.outputs(rows) - self._standard[rows]) ** 2))

    def methods(self) -> dict[str, Baseline]:
        """The training labels' mean, two linear models, and trees in the label's own units."""
        mean = self.scale.tamed(self.values[self.rows[TRAIN]]).mean(keepdims=True)
        amounts = self.scale.unit is not None and self.scale.floor is not None
        objective = "l1" if self.metric == "mae" else "tweedie" if amounts else "l2"
        trees = Trees(objective, lambda truth: self.scale.in_units(truth) / self._size)
        columns = Columns(np.asarray, lambda sums, truth: np.sum((sums - truth) ** 2) / 2)
        return {
            "mean": Constant(mean / self._size),
            "linear": Linear(),
            "table_linear": columns,
            "trees": trees,
        }

    @property
    def _size(self) -> float:
        """The trees learn multiples of this, since they compute in float32."""
        return self.scale.unit or self.scale.deviation

    def calibrated(self, part: str, outputs: np.ndarray, calibration: State) -> np.ndarray:
        """In the label's units."""
        if part not in _IN_UNITS:
            return self.scale.in_units(outputs) * calibration["factor"]
        floor = -np.inf if self.scale.floor is None else self.scale.floor
        return np.maximum(outputs * self._size, floor)

    def fit_calibration(self, part: str, outputs: np.ndarray, rows: np.ndarray) -> State:
        """What is learned as a logarithm comes back too small for a mean, by this ``factor``."""
        if self.metric == "mae" or self.scale.unit is None or part in _IN_UNITS:
            return {"factor": 1.0}
        true, said = self.scale.tamed(self.values[rows]), self.scale.in_units(outputs)
        return {
            "factor": float(np.clip(np.abs(true).sum() / max(np.abs(said).sum(), 1e-300), 1, 100))
        }

    def surprise(self, estimates: np.ndarray, rows: np.ndarray) -> float:
        """Under normal errors, or under Laplace's if the metric is MAE."""
        misses = np.abs(estimates[:, 0] - self.scale.tamed(self.values[rows])) / self._size
        error = misses.mean() if self.metric == "mae" else np.sqrt(np.mean(misses**2))
        return float(len(rows) * np.log(error + 1e-12))

    def fit_rule(self, estimates: np.ndarray, rows: np.ndarray) -> State:
        """Estimates are used as they are."""
        return {}

    def finished(self, estimates: np.ndarray, rule: State) -> np.ndarray:
        """They are finished already."""
        return estimates

    def scored(self, estimates: np.ndarray, rule: State, rows: np.ndarray) -> dict[str, Any]:
        """RMSE and MAE, in the label's units."""
        return errors(self.values[rows], estimates[:, 0])

    def predictions(self, predictor: Predictor, decision: State, rows: np.ndarray) -> pa.Table:
        """``prediction``, in the label's units."""
        return pa.table({"prediction": self.estimates(predictor, decision, rows)[:, 0]})


def _squared_loss(outputs: Array, penalties: tuple[Array, ...], targets: Any) -> Array:
    values, real = targets
    return mean_over_real(((outputs - values) ** 2)[:, 0], penalties, real)
