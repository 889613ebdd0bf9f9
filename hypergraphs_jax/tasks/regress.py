"""Regression on nodes. The network learns what a linear model leaves unexplained."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import flax.linen as nn
import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from jax import Array
from scipy.special import expit

from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION, Values
from hypergraphs_jax.errors import InputError
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State, Visible
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks import linear
from hypergraphs_jax.tasks.contract import Predictor
from hypergraphs_jax.tasks.metrics import errors
from hypergraphs_jax.tasks.nodes import OnNodes, mean_over_real

_FOLDS = 8


class Regression(OnNodes):
    """The task for `Values`. Outputs are in standard deviations of the training labels."""

    def __init__(
        self, graph: Graph, stated: Values, settings: Settings, state: State | None = None
    ) -> None:
        super().__init__(graph, stated, settings)
        self.values, train = stated.values, self.rows[TRAIN]
        self.state = state or self._fit_scale()
        self._standard = ((stated.values - self.state["mean"]) / self.state["scale"])[:, None]
        self._design = linear.design(
            graph, stated.node_type, self.state["columns"], np.arange(len(self.split))
        )
        if state is None:
            parts = (self._design[train], self._standard[train])
            held = self.rows[VALIDATION]
            self.state["linear"] = linear.tuned_ridge(
                *parts, self._design[held], self._standard[held]
            )
        # As an input, a label is a mix of the two classes low and high.
        high = expit(self._standard[train, 0]).clip(1e-6, 1 - 1e-6)
        entries = np.r_[1 - high, high], (np.tile(train, 2), np.repeat([0, 1], len(train)))
        shown = sp.csr_array(entries, shape=(len(stated.values), 2), dtype=np.float32)
        self._visible = Visible(graph, {stated.node_type: shown})
        self.head: nn.Module = nn.Dense(1, kernel_init=nn.initializers.zeros)
        self.loss: Callable[..., Array] = _squared_loss

    def _fit_scale(self) -> State:
        values = self.values[self.rows[TRAIN]]
        if not self.validation_size or not np.ptp(values):
            raise InputError(
                "Too few different labels to spare one for validation. Label more nodes."
            )
        columns = linear.fit_design(self._graph, self.node_types[0])
        return {"mean": float(values.mean()), "scale": float(values.std()), "columns": columns}

    def _linear(self, rows: np.ndarray) -> np.ndarray:
        return linear.apply(self.state["linear"], self._design[rows])

    def offsets(self, rows: np.ndarray) -> np.ndarray | float:
        """The linear model's predictions."""
        return self._linear(rows) if self._settings.linear_start else 0.0

    @cached_property
    def _residuals(self) -> np.ndarray:
        """What the network must add. On its own training rows, a linear model looks too good."""
        residuals, rows = self._standard.copy(), self.rows[TRAIN]
        if self._settings.linear_start:
            fitted = self.state["linear"], self._design[rows], self._standard[rows]
            residuals[rows] -= linear.out_of_fold(*fitted, np.arange(len(rows)) % _FOLDS)
        return residuals.astype(np.float32)

    def targets(self, rows: np.ndarray) -> Any:
        """``[B, 1]`` values, and ``[B]`` marks that tell real rows from padding."""
        return self._residuals[rows], np.ones(len(rows), bool)

    def validation_loss(self, predictor: Predictor) -> float:
        """The validation rows' squared error, as a share of the training labels' variance."""
        rows = self.rows[VALIDATION]
        return float(np.mean((predictor.outputs(rows) - self._standard[rows]) ** 2))

    def fit_decision(self, predictor: Predictor, held_out: np.ndarray) -> State:
        """Outputs are used as they are."""
        return {}

    def in_units(self, outputs: np.ndarray) -> np.ndarray:
        """Outputs ``[rows, 1]`` in the label's units, ``[rows]``."""
        return self.state["mean"] + self.state["scale"] * outputs[:, 0]

    def score(self, predictor: Predictor, decision: State, rows: np.ndarray) -> dict[str, Any]:
        """RMSE and MAE, in the label's units."""
        outputs = predictor.outputs(rows) if len(rows) else np.zeros((0, 1))
        return errors(self.values[rows], self.in_units(outputs))

    def baselines(self) -> dict[str, Any]:
        """The training labels' mean, and the linear model."""
        methods = {"mean": lambda rows: np.zeros((len(rows), 1)), "linear": self._linear}
        parts = {"validation": self.rows[VALIDATION], "test": self.rows[TEST]}
        return {
            name: {p: errors(self.values[r], self.in_units(method(r))) for p, r in parts.items()}
            for name, method in methods.items()
        }

    def predictions(self, predictor: Predictor, decision: State, rows: np.ndarray) -> pa.Table:
        """``prediction``, in the label's units."""
        return pa.table({"prediction": self.in_units(predictor.outputs(rows))})


def _squared_loss(outputs: Array, penalties: tuple[Array, ...], targets: Any) -> Array:
    values, real = targets
    return mean_over_real(((outputs - values) ** 2)[:, 0], penalties, real)
