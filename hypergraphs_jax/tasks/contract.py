"""What a task must offer, so that any model trains on it. See `models.contract`."""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple, Protocol, TypeAlias

import flax.linen as nn
import numpy as np
from jax import Array

from hypergraphs_jax.models.contract import State, Visible


class Stage(Enum):
    """When a model looks at the graph. A task on nodes shows the same at every stage."""

    BASIS = "basis"  # to fit its input state, which every fold shares
    VALIDATION = "validation"
    TEST = "test"
    FINAL = "final"  # to predict for the user


# A stage, or the number of the fold that is being trained on.
View: TypeAlias = Stage | int


class Request(NamedTuple):
    """One training step, before any model has made batches of it."""

    rows: tuple[np.ndarray, ...]  # for each of the task's node types
    targets: Any  # arrays for the loss, which obey the padding contract
    view: View = Stage.VALIDATION  # what the model may see while it embeds these rows
    extras: tuple[np.ndarray, ...] = ()  # what the head reads beside the embeddings


class Predictor(Protocol):
    """A network with its weights, as a task uses it."""

    def embed(self, rows: np.ndarray, tower: int = 0) -> np.ndarray:
        """Embeddings ``[rows, d]`` of one of the task's node types."""

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """The head's outputs, for a task on one node type."""

    def decode(self, *inputs: np.ndarray) -> np.ndarray:
        """The head's outputs, from each tower's embeddings and any extras."""


class Staged(Predictor, Protocol):
    """A trained predictor, which can read the graph of any stage."""

    def seeing(self, view: View) -> Predictor:
        """The same weights on what the task shows in this view."""


class Task(Protocol):
    """A task with its split settled. Each node type gets a tower: a module of its own.

    It is built as ``Task(graph, stated, settings, state)``. With no state it fits one, or refuses
    labels from which nothing can be learned. A run saves the state.
    """

    node_types: tuple[str, ...]
    state: State
    head: nn.Module
    # A step's mean loss, from the head's outputs, each tower's penalties and the targets.
    loss: Callable[[Array, tuple[Array, ...], Any], Array]
    train_size: int
    validation_size: int

    def visible(self, view: View = Stage.VALIDATION) -> Visible:
        """What a model may see. Views that show the same give the same object."""

    def offsets(self, rows: np.ndarray) -> np.ndarray | float:
        """What is added to the head's outputs for these rows."""

    def requests(self, rng: np.random.Generator) -> list[Request]:
        """One epoch of steps."""

    def validation_loss(self, predictor: Predictor) -> float:
        """What early stopping lowers."""

    def fit_decision(self, predictor: Predictor, held_out: np.ndarray) -> State:
        """Fit on held-out rows whatever turns outputs into predictions. A run saves the result."""

    def metrics(self, predictor: Staged, decision: State, held_out: np.ndarray) -> dict[str, Any]:
        """Scores for ``validation`` and ``test``."""

    def baselines(self) -> dict[str, Any]:
        """Those scores for each of some simple methods."""
