"""A model, a task and a graph wired together."""

from collections.abc import Sequence
from functools import cache

from hypergraphs_jax.models.contract import Inputs, Model, State
from hypergraphs_jax.settings import Settings
from hypergraphs_jax.tasks.contract import Task
from hypergraphs_jax.training.inference import Inference
from hypergraphs_jax.training.network import Network

# Rows are embedded in batches of the validation set's size, so that validation and prediction
# share one compiled program, but never so few that the cost of a call dominates.
_SMALLEST_INFERENCE_BATCH = 128


class Pipeline:
    """Prepares each fold's inputs once, on demand."""

    def __init__(
        self, model: Model, settings: Settings, task: Task, states: Sequence[State]
    ) -> None:
        @cache
        def inputs(fold: int | None) -> list[Inputs]:
            return [model.prepare(task.visible(fold), state, settings) for state in states]

        self.inputs = inputs
        network = Network(tuple(model.module(settings) for _ in states), task.head)
        rows = min(settings.batch_size, max(task.validation_size, _SMALLEST_INFERENCE_BATCH))
        self.inference = Inference(network, inputs(None), rows)
