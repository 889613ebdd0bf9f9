"""What a task must offer, so that any model trains on it. See `models.contract`."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import flax.linen as nn
import numpy as np
import pyarrow as pa
from jax import Array

from hypergraphs_jax.models.contract import State, Visible


class Request(NamedTuple):
    """One training step, before any model has made batches of it."""

    rows: tuple[np.ndarray, ...]  # for each of the task's node types
    targets: Any  # arrays for the loss, which obey the padding contract
    fold: int | None = None  # what the model may see while it embeds these rows


class Predictor(Protocol):
    """A network with its weights, as a task uses it."""

    def embed(self, rows: np.ndarray, tower: int = 0) -> np.ndarray:
        """Embeddings ``[rows, d]`` of one of the task's node types."""

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """The head's outputs, for a task on one node type."""


class Task(Protocol):
    """A task with its split settled. Each node type gets a tower: a module of its own."""

    node_types: tuple[str, ...]
    head: nn.Module
    # A step's mean loss, from the head's outputs, each tower's penalties and the targets.
    loss: Callable[[Array, tuple[Array, ...], Any], Array]
    train_size: int
    validation_size: int

    def visible(self, fold: int | None = None) -> Visible:
        """What a model may see while it trains on a fold, or with no fold, while it predicts."""

    def requests(self, batch_size: int, rng: np.random.Generator) -> list[Request]:
        """One epoch of steps."""

    def validation_loss(self, predictor: Predictor) -> float:
        """What early stopping lowers."""

    def fit_decision(self, predictor: Predictor, held_out: np.ndarray) -> State:
        """Fit on held-out rows whatever turns outputs into predictions. A run saves the result."""

    def metrics(
        self, predictor: Predictor, decision: State, held_out: np.ndarray
    ) -> dict[str, Any]:
        """Scores for ``validation`` and ``test``."""

    def baselines(self) -> dict[str, Any]:
        """Those scores for each of some simple methods."""

    def predictions(self, predictor: Predictor, decision: State, rows: np.ndarray) -> pa.Table:
        """The columns that `Run.predict` gives for these rows."""
