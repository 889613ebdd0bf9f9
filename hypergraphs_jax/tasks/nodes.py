"""What the tasks on the nodes of one type share."""

from abc import ABC, abstractmethod
from typing import Any

import jax.numpy as jnp
import numpy as np
import pyarrow as pa
from jax import Array

from hypergraphs_jax.data.dataset import TEST, TRAIN, VALIDATION, NodeTask
from hypergraphs_jax.graph.typed import Graph
from hypergraphs_jax.models.contract import State, Visible
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.contract import Predictor, Request, Stage, View


def mean_over_real(losses: Array, penalties: tuple[Array, ...], real: Array) -> Array:
    """The mean of each row's loss and penalty, without the padding."""
    return jnp.sum(losses + penalties[0], where=real) / jnp.maximum(real.sum(), 1)


class OnNodes(ABC):
    """A `Task` on labelled nodes whose split is complete."""

    _visible: Visible

    def __init__(self, graph: Graph, stated: NodeTask, settings: Settings) -> None:
        assert stated.split is not None
        self._graph, self._settings, self.split = graph, settings, stated.split
        self.node_types: tuple[str, ...] = (stated.node_type,)
        self.rows = {
            part: np.flatnonzero(stated.split == part) for part in (TRAIN, VALIDATION, TEST)
        }
        self.train_size, self.validation_size = len(self.rows[TRAIN]), len(self.rows[VALIDATION])

    @abstractmethod
    def targets(self, rows: np.ndarray) -> Any:
        """What the loss compares these rows' outputs with."""

    @abstractmethod
    def score(self, predictor: Predictor, decision: State, rows: np.ndarray) -> dict[str, Any]:
        """The scores of these labelled rows."""

    @abstractmethod
    def predictions(self, predictor: Predictor, decision: State, rows: np.ndarray) -> pa.Table:
        """The columns that `Run.predict` gives for these rows."""

    def visible(self, view: View = Stage.VALIDATION) -> Visible:
        """The whole graph, and the training labels."""
        return self._visible

    def offsets(self, rows: np.ndarray) -> np.ndarray | float:
        """Nothing is added to the outputs."""
        return 0.0

    def requests(self, rng: np.random.Generator) -> list[Request]:
        """The training rows, shuffled and cut into equal batches."""
        rows = rng.permutation(self.rows[TRAIN])
        parts = map(np.sort, np.array_split(rows, -(-len(rows) // self._settings.batch_size)))
        return [Request((part,), self.targets(part)) for part in parts]

    def metrics(
        self, predictor: Predictor, decision: State, held_out: np.ndarray
    ) -> dict[str, Any]:
        """Scores of the validation rows, the test rows and all held-out rows."""
        parts = {"validation": self.rows[VALIDATION], "test": self.rows[TEST]}
        if len(held_out) > self.validation_size:
            parts["cross_validation"] = held_out
        return {name: self.score(predictor, decision, rows) for name, rows in parts.items()}
